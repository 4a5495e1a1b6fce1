"""Sensor noise. It is added to observations only, so predicates read the true state."""

from __future__ import annotations

from typing import Any

import numpy as np

from strands_robots.rendering import CameraParams


class Noise:
    """Gaussian on joints; uniform on where a camera points."""

    def __init__(self, position_std: float, velocity_std: float, jitter_px: float, seed: int | None) -> None:
        self._stds, self._jitter, self._seed = (position_std, velocity_std), jitter_px, seed
        self._rng = np.random.default_rng(seed)

    def begin_episode(self, seed: int) -> None:
        """A seeded episode has noise of its own, whatever ran before it."""
        self._rng = np.random.default_rng([seed, self._seed or 0])

    def disturb_joints(self, observation: dict[str, Any], joints: list[str]) -> None:
        """Change the observation in place. Its values may have an environment axis."""
        for suffix, std in zip(("", ".vel"), self._stds, strict=True):
            for key in (joint + suffix for joint in joints) if std else ():
                observation[key] = observation[key] + self._rng.normal(0, std, np.shape(observation[key]) or None)

    def disturb_camera(self, camera: CameraParams) -> None:
        """Shift its principal point in place, which shifts the picture and leaves no border."""
        if self._jitter:
            camera.K[:2, 2] += self._rng.uniform(-self._jitter, self._jitter, 2)
