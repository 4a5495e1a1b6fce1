"""The table of factors."""

from __future__ import annotations

import dataclasses

from strands_robots.core.errors import unknown_name
from strands_robots.simulation.env.keys import MASS_SUFFIX
from strands_robots.simulation.variations import _dynamics, _seen, _signals
from strands_robots.simulation.variations._factor import Rule

RULES: dict[str, Rule] = {rule.factor.key: rule for module in (_dynamics, _signals, _seen) for rule in module.RULES}
"""All but the masses, of which there is one for each object."""


def rule_for(key: str) -> Rule:
    """Raises for a key that no scene could have."""
    if key in RULES:
        return RULES[key]
    if key.endswith(MASS_SUFFIX) and key != MASS_SUFFIX:
        return _dynamics.MASS._replace(factor=dataclasses.replace(_dynamics.MASS.factor, key=key))
    owner, dot, _ = key.rpartition(".")
    raise unknown_name("variation", key, [f"{owner if dot else '<object>'}{MASS_SUFFIX}", *RULES])
