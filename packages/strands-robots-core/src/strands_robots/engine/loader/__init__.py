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
from strands_robots.engine.loader._files import model_files
from strands_robots.engine.loader._model import FileModel
from strands_robots.engine.loader._model_objects import load_object
from strands_robots.engine.loader._objects import load_object_files
from strands_robots.engine.loader._options import settle_options
from strands_robots.engine.loader._penetration import PenetrationFinder, surface_below
from strands_robots.engine.loader._rays import RayCaster
from strands_robots.engine.loader._robot import load_robot, load_scene, scene_name

__all__ = [
    "FileModel",
    "ModelCameras",
    "PenetrationFinder",
    "RayCaster",
    "compose",
    "load_object",
    "load_object_files",
    "load_robot",
    "load_scene",
    "model_files",
    "scene_name",
    "settle_options",
    "surface_below",
]
