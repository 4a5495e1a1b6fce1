"""Tells a constraint that is meant to be rigid from one that is meant to give.

All of MuJoCo's constraints are soft. The formulas are those of "Solver parameters" in its modelling guide.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

RIGID_WITHIN_M = 0.002
RIGID_WITHIN_RAD = 0.03

_LOAD = 9.81  # m/s^2 or rad/s^2
_LONGEST_TIME_CONSTANT_S = 0.05
_LEAST_DAMPING_RATIO = 0.5
_IMPEDANCE_RANGE = (1e-4, 0.9999)


def _spring(solref: Any) -> tuple[float, float]:
    """Its stiffness and its damping, for each unit of mass."""
    first, second = solref.tolist()
    if first <= 0:
        return -first, -second
    return 1 / max(first * second, 1e-15) ** 2, 2 / first


def _impedance(solimp: Any, depth: float) -> float:
    at_surface, deep = np.clip(solimp[:2], *_IMPEDANCE_RANGE).tolist()
    width, midpoint, power = solimp[2:].tolist()
    if depth >= width:
        return float(deep)
    x = depth / width
    if x <= midpoint:
        share = x**power / midpoint ** (power - 1)
    else:
        share = 1 - (1 - x) ** power / (1 - midpoint) ** (power - 1)
    return float(at_surface + share * (deep - at_surface))


def bounces(solref: Any) -> bool:
    """Whether it is damped so little that an impact rebounds."""
    stiffness, damping = _spring(solref)
    return damping < 2 * _LEAST_DAMPING_RATIO * math.sqrt(stiffness)


def is_soft(solref: Any, solimp: Any, depth: float) -> bool:
    """Whether it bounces, reacts slowly, or gives by more than `depth` under a body's own weight."""
    stiffness, damping = _spring(solref)
    impedance = _impedance(solimp, depth)
    deepest = _impedance(solimp, math.inf)
    holds = (impedance / deepest) ** 2 * stiffness * depth >= (1 - impedance) * _LOAD
    is_quick = damping * _LONGEST_TIME_CONSTANT_S >= 2
    return bounces(solref) or not holds or not is_quick
