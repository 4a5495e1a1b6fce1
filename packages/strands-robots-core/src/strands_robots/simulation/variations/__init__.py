"""Variations: what may differ from the nominal in each episode, such as a mass, a latency or the light."""

from strands_robots.simulation.variations._factor import Factor, NotApplicableError, Reach, Subject
from strands_robots.simulation.variations._parsing import Vary, check_variations, parse_variations
from strands_robots.simulation.variations._variations import applied, factors_of, why_not

__all__ = [
    "Factor",
    "NotApplicableError",
    "Reach",
    "Subject",
    "Vary",
    "applied",
    "check_variations",
    "factors_of",
    "parse_variations",
    "why_not",
]
