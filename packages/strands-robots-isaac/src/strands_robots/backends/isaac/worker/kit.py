"""Starts Kit, with telemetry, crash upload and the extension registry off."""

from __future__ import annotations

import isaacsim  # noqa: F401 (it boots the kernel, and must come before the rest and before pxr)
from isaacsim.simulation_app import SimulationApp

SETTINGS = [
    "--/crashreporter/enabled=false",
    "--/structuredLog/enable=false",
    "--/telemetry/enableAnonymousData=false",
    "--/telemetry/enableAnonymousAppName=false",
    "--/app/extensions/registryEnabled=false",
    "--/app/hydraEngine/waitIdle=true",
    "--/exts/isaacsim.core.throttling/enable_async=false",  # or it renders asynchronously whenever play stops
    "--/persistent/rtx/modes/rt/enabled=true",  # or RaytracedLighting is not among the renderer's modes
]


def start(gpu: int) -> object:
    """Isaac Sim's other modules can be imported only once the application runs. `gpu` is a CUDA index."""
    launch = {
        "headless": True,
        "renderer": "RaytracedLighting",
        "anti_aliasing": 0,  # the others blend a frame with those before it
        "multi_gpu": False,
        "active_cuda_gpus": [gpu],  # `active_gpu` would ignore CUDA_VISIBLE_DEVICES
        "physics_gpu": gpu,
        "disable_viewport_updates": True,
        "enable_crashreporter": False,
        "extra_args": SETTINGS,
    }
    app = SimulationApp(launch)
    from .kit_driver import KitDriver

    return KitDriver(app)
