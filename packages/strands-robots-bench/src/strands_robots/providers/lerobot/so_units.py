"""The units that a checkpoint of an SO-100 or SO-101 can be in. LeRobot does not record them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.providers.lerobot.training import Vector

DEGREES = "degrees"
M100 = "m100"
OLD_DEGREES = "old_degrees"
RADIANS = "radians"
MEANINGS = {
    DEGREES: "if it was recorded with use_degrees=true, which is LeRobot's default today",
    M100: "if with use_degrees=false, from -100 to 100, which was the default before",
    OLD_DEGREES: "for the first calibration, whose zero is the outstretched arm",
    RADIANS: "if its values are a simulated robot's own",
}
JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")
"""They share their units. The gripper is always 0 to 100."""

_HALF_TICK = 180 / 4095
"""In degrees. A reading is a whole number of the encoder's ticks from the middle of two others."""
_ROUNDING = 2e-5
"""Of a reading in float32."""
_MOST_LIFT = 140
"""In degrees. The shoulder turns about 105 either way from its middle."""


def possible_units(readings: Vector, motors: Sequence[str]) -> set[str]:
    """Those that its statistics do not rule out. `motors` names the vector's values."""
    joints = [motors.index(joint) for joint in JOINTS]
    magnitudes = readings.magnitudes()
    if magnitudes[motors.index("shoulder_lift")] > _MOST_LIFT:
        return {OLD_DEGREES}
    if magnitudes[joints].max() > 100 + _ROUNDING:
        return {DEGREES, OLD_DEGREES}
    if "min" in readings.statistics and "max" in readings.statistics:
        extremes = np.concatenate([readings.statistics[end][joints] for end in ("min", "max")]).astype(float)
        if _are_ticks(extremes):
            return {DEGREES}
        if (abs(abs(extremes) - 100) < _ROUNDING).any():  # -100 to 100 stops there
            return {M100}
    return set(MEANINGS) - ({RADIANS} if magnitudes.max() > 2 * np.pi else set())


def _are_ticks(extremes: Any) -> bool:
    """Whether all are angles that the encoder can give. By chance one value in 1,000 is, but many a whole number."""
    misses = abs(extremes - np.round(extremes / _HALF_TICK) * _HALF_TICK)
    telling = np.unique(abs(extremes[extremes != np.round(extremes)]))
    return len(telling) >= 3 and bool((misses < _ROUNDING).all())
