"""Imports SAPIEN for its physics alone, and makes scenes."""

from __future__ import annotations

import os
import threading
import warnings
from typing import Any

from strands_robots.engine.translation import SolverSettings

_GRAPHICS_VARIABLES = {"VK_ICD_FILENAMES", "__EGL_VENDOR_LIBRARY_FILENAMES"}

# On import it looks for Vulkan, warns, and may point the process's EGL at a driver of its own choice.
_unset = _GRAPHICS_VARIABLES - os.environ.keys()
with warnings.catch_warnings():
    warnings.filterwarnings("ignore", module="sapien")
    import sapien
    from sapien import physx
for _name in _unset:
    os.environ.pop(_name, None)

__all__ = ["new_scene", "physx", "pose", "sapien"]

_lock = threading.Lock()


def pose(frame: Any) -> Any:
    """SAPIEN's form of a position and a wxyz quaternion."""
    return sapien.Pose(*frame)


def new_scene(settings: SolverSettings, gravity: Any, timestep: float) -> tuple[Any, Any]:
    """An empty scene with no renderer, and its physics system. Their settings are the process's while they are made."""
    config = physx.PhysxSceneConfig()
    config.gravity = gravity
    config.enable_tgs = settings.solver == "tgs"
    with _lock:
        before = physx.get_scene_config()
        physx.set_scene_config(config)
        try:
            system = physx.PhysxCpuSystem()
        finally:
            physx.set_scene_config(before)
    system.timestep = timestep
    return sapien.pysapien.Scene([system]), system
