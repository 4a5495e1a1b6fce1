"""Turns robot files and a world's record into one normalized model, so that engines cannot disagree.

This is the only part of core that uses MuJoCo, as a compiler. It is imported on first use.
"""

from strands_robots.core.errors import missing_package

try:
    import mujoco  # noqa: F401
except ImportError as error:
    raise missing_package("Loading models", "strands-robots-core[models]") from error

from strands_robots.engine.loader._cameras import ModelCameras
from strands_robots.engine.loader._compose import compose
from strands_robots.engine.loader._objects import load_object_files
from strands_robots.engine.loader._options import settle_options
from strands_robots.engine.loader._penetration import PenetrationFinder
from strands_robots.engine.loader._robot import RobotModel, load_robot, model_files

__all__ = [
    "ModelCameras",
    "PenetrationFinder",
    "RobotModel",
    "compose",
    "load_object_files",
    "load_robot",
    "model_files",
    "settle_options",
]
