"""What bench adds to core. Nothing heavy is imported until it is used."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from strands_robots.core.hooks import hookimpl
from strands_robots.core.robots import Gripper, Roles
from strands_robots.providers import servers
from strands_robots.rendering import VideoWriter
from strands_robots.simulation import BenchmarkProtocol, load_benchmark
from strands_robots.simulation.datasets import DatasetFormat
from strands_robots.simulation.model_registry import RobotEntry
from strands_robots.simulation.viewer import TakeSnapshot, Viewer

_HERE = Path(__file__).parent


@hookimpl
def strands_robots_benchmarks() -> dict[str, Callable[[], BenchmarkProtocol]]:
    return {path.stem: functools.partial(load_benchmark, path) for path in sorted(_HERE.glob("specs/*.yaml"))}


@hookimpl
def strands_robots_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_HERE.glob("suites/*.yaml"))}


@hookimpl
def strands_robots_robots() -> dict[str, RobotEntry]:
    gripper = Gripper(body="palm", tool_position=(0.0, 0.0, 0.07), action_key="gripper", open=0.035, closed=0.0)
    return {
        "demo_arm": RobotEntry(_HERE / "robots/demo_arm.xml", Roles(gripper=gripper, workspace=(0.3, 0.0, 0.0))),
        "demo_car": RobotEntry(_HERE / "robots/demo_car.xml"),
        "demo_quadruped": RobotEntry(_HERE / "robots/demo_quadruped.xml"),
    }


@hookimpl
def strands_robots_policies() -> dict[str, Callable[[], Any]]:
    classes = {
        "lerobot": "providers.lerobot:LeRobotPolicy",
        "lerobot_local": "providers.lerobot.local:LeRobotLocalPolicy",
        "onnx": "providers.onnx:OnnxPolicy",
        "playback": "providers.playback:PlaybackPolicy",
        "scripted": "providers.scripted:ScriptedPolicy",
        "shield": "safety:ShieldPolicy",
        "straight_to_goal": "providers.straight:StraightToGoal",
        "trained": "safety:TrainedPolicy",
    }
    loaders = {name: functools.partial(pkgutil.resolve_name, f"strands_robots.{c}") for name, c in classes.items()}
    return {**loaders, **dict.fromkeys(servers.SCHEMES, servers.policy_class)}


@hookimpl(trylast=True)
def strands_robots_video_writer(path: Path, fps: float, width: int, height: int) -> VideoWriter:
    from strands_robots.providers.mp4 import Mp4Writer

    return Mp4Writer(path, fps, width, height)


@hookimpl(trylast=True)
def strands_robots_dataset_format() -> DatasetFormat:
    from strands_robots.recording import LeRobotFormat

    return LeRobotFormat()


@hookimpl(trylast=True)
def strands_robots_viewer(options: Mapping[str, Any], look: TakeSnapshot) -> Viewer:
    from strands_robots.foxglove import FoxgloveViewer

    return FoxgloveViewer(options, look)
