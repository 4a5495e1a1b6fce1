"""Sensor noise. It is added to observations only, so predicates read the true state."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.core.rotations import Floats


class Noise:
    """Gaussian on joints; uniform on where a camera points."""

    def __init__(self, position_std: float, velocity_std: float, jitter_px: float, seed: int | None) -> None:
        self._stds = position_std, velocity_std
        self._jitter_px = jitter_px
        self._seed = seed
        self._rng = np.random.default_rng(seed)

    def for_episode(self, seed: int | None) -> Noise:
        """A seeded episode has noise of its own, whatever ran before it."""
        if seed is None:
            return self
        own = copy.copy(self)
        own._rng = np.random.default_rng([seed, self._seed or 0])
        return own

    def disturb_joints(self, observation: dict[str, Any], joint_keys: Sequence[tuple[str, str]]) -> None:
        """Change each joint's position and velocity in place. The values may have an environment axis."""
        for keys, std in zip(zip(*joint_keys, strict=True), self._stds, strict=False):
            if std:
                values = np.array([observation[key] for key in keys])
                noisy = values + self._rng.normal(0, std, values.shape)
                observation.update(zip(keys, noisy.tolist() if noisy.ndim == 1 else noisy, strict=True))

    def draw_jitter(self) -> Floats | None:
        """How far one image is shifted, in pixels."""
        return self._rng.uniform(-self._jitter_px, self._jitter_px, 2) if self._jitter_px else None
