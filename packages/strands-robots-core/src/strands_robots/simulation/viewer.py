"""What a live viewer gets from an engine, and what it is to the engine. A plugin brings the viewer."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from strands_robots.rendering import CameraParams


class WorldSnapshot(NamedTuple):
    """A copy of environment 0 at one instant."""

    model: Any
    """The compiled `MjModel`. It is another object after each rebuild."""
    rgba: Any
    """(ngeom, 4)"""
    positions: Any
    orientations: Any
    """Of the bodies."""
    joints: Mapping[str, Mapping[str, tuple[float, float]]]
    """For each robot, each scalar joint's position and velocity."""
    images: Mapping[str, tuple[CameraParams, Any]]


TakeSnapshot = Callable[[Callable[[str], bool]], WorldSnapshot | None]
"""Takes which cameras to render. Gives None if there is no world. Any thread may call it."""


class Viewer(Protocol):
    """It lives as long as its engine."""

    url: str | None
    link: str | None
    follows_steps: bool
    """Whether it needs `stepped`."""

    def offer(self, robots: list[str], cameras: list[str]) -> None:
        """The world has these now, so that a client finds them when it connects."""

    def stepped(self, seconds: float) -> None:
        """The world is that much older. It is called on the stepping thread."""

    def close(self) -> None:
        """Stop, and finish any file."""
