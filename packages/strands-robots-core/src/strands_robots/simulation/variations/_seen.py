"""The factors of what is seen and said."""

from __future__ import annotations

from strands_robots.simulation.variations._factor import Rule

RULES: list[Rule] = []
