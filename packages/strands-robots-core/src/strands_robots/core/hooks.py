"""The hooks through which another distribution adds to strands-robots.

Mark functions with `hookimpl` and name their module in the `strands_robots` entry-point group.
Backends have a group of their own, `strands_robots.backends`.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from strands_robots.policies import Policy
    from strands_robots.rendering import VideoWriter
    from strands_robots.simulation import BenchmarkProtocol
    from strands_robots.simulation.datasets import DatasetFormat
    from strands_robots.simulation.model_registry import RobotEntry
    from strands_robots.simulation.viewing import Look, Viewer

PROJECT = "strands_robots"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def strands_robots_policies() -> Mapping[str, Callable[[], type[Policy]]] | None:
    """Policy providers by name. Each loader returns the class, and is called on first use."""


@_hookspec
def strands_robots_predicates() -> Mapping[str, Callable[..., Any]] | None:
    """Predicate factories by name, as for `register_predicate`."""


@_hookspec
def strands_robots_benchmarks() -> Mapping[str, Callable[[], BenchmarkProtocol]] | None:
    """Benchmarks by name. Each loader returns an instance, and is called on first use."""


@_hookspec
def strands_robots_robots() -> Mapping[str, RobotEntry] | None:
    """Robot models by name."""


@_hookspec(firstresult=True)
def strands_robots_video_writer(path: Path, fps: float, width: int, height: int) -> VideoWriter | None:
    """Open a video file for writing, or return None to leave it to another plugin."""


@_hookspec(firstresult=True)
def strands_robots_dataset_format() -> DatasetFormat | None:
    """What records and reads datasets."""


@_hookspec(firstresult=True)
def strands_robots_viewer(options: Mapping[str, Any], look: Look) -> Viewer | None:
    """Start the viewer that an engine's `foxglove` option asks for."""
