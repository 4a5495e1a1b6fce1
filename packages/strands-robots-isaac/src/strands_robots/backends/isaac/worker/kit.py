"""Starts Kit, with telemetry, crash upload and the extension registry off."""

from __future__ import annotations

import isaacsim  # noqa: F401 (it boots the kernel, and must come before the rest and before pxr)
from isaacsim.simulation_app import SimulationApp

LAUNCH = {
    "headless": True,
    "renderer": "RaytracedLighting",
    "anti_aliasing": 0,  # the others blend a frame with those before it
    "multi_gpu": False,
    "disable_viewport_updates": True,
    "enable_crashreporter": False,
    "extra_args": [
        "--/crashreporter/enabled=false",
        "--/structuredLog/enable=false",
        "--/telemetry/enableAnonymousData=false",
        "--/telemetry/enableAnonymousAppName=false",
        "--/app/extensions/registryEnabled=false",
        "--/app/hydraEngine/waitIdle=true",
    ],
}


def start() -> object:
    """Isaac Sim's other modules can be imported only once the application runs."""
    app = SimulationApp(LAUNCH)
    from .kit_driver import KitDriver

    return KitDriver(app)
