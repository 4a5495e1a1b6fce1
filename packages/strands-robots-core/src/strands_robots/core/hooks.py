"""The hooks through which another distribution adds to strands-robots.

Mark functions with `hookimpl` and name their module in the `strands_robots` entry-point group.
Backends have a group of their own, `strands_robots.backends`. The types that the hooks return belong to the layers
above this module, so their docstrings name them.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pluggy

PROJECT = "strands_robots"

hookimpl = pluggy.HookimplMarker(PROJECT)
_hookspec = pluggy.HookspecMarker(PROJECT)


@_hookspec
def strands_robots_policies() -> Mapping[str, Callable[[], type[Any]]] | None:
    """Policy providers by name. Each loader returns the class, and is called on first use."""


@_hookspec
def strands_robots_predicates() -> Mapping[str, Callable[..., Any]] | None:
    """Predicate factories by name, as for `register_predicate`."""


@_hookspec
def strands_robots_benchmarks() -> Mapping[str, Callable[[], Any]] | None:
    """Benchmarks by name. Each loader returns a `BenchmarkProtocol`, and is called on first use."""


@_hookspec
def strands_robots_suites() -> Mapping[str, Path] | None:
    """Suites of benchmarks by name, each the path of its YAML file."""


@_hookspec
def strands_robots_robots() -> Mapping[str, Any] | None:
    """Robot models by name, each a `simulation.model_registry.RobotEntry`."""


@_hookspec(firstresult=True)
def strands_robots_video_writer(path: Path, fps: float, width: int, height: int) -> Any:
    """Open a video file as a `rendering.VideoWriter`, or return None to leave it to another plugin."""


@_hookspec(firstresult=True)
def strands_robots_dataset_format() -> Any:
    """The `simulation.datasets.DatasetFormat` that records and reads datasets."""


@_hookspec(firstresult=True)
def strands_robots_viewer(options: Mapping[str, Any], look: Callable[..., Any]) -> Any:
    """Start the `simulation.viewer.Viewer` that an engine's `foxglove` option asks for. `look` is a `TakeSnapshot`."""
