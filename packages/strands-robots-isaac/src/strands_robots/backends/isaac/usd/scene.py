"""The physics scene: gravity, the timestep, the solver, and the sizes of PhysX's buffers."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from pxr import UsdPhysics

from strands_robots.backends.isaac.usd.prims import assign, extend
from strands_robots.engine.translation import SolverSettings

_GPU_BUFFERS = {
    # PhysX's default, and how much each contact adds
    "gpuMaxRigidContactCount": (2**19, 1),
    "gpuMaxRigidPatchCount": (80 * 2**10, 1 / 4),
    "gpuFoundLostPairsCapacity": (2**18, 1),
    "gpuFoundLostAggregatePairsCapacity": (2**10, 4),
    "gpuTotalAggregatePairsCapacity": (2**10, 1),
    "gpuCollisionStackSize": (2**26, 64),
}
_LARGEST_BUFFER = 2**31 - 1


def gravity_attributes(gravity: Any) -> dict[str, Any]:
    """A physics scene's. USD would take a direction of zero length for its default."""
    size = math.hypot(*gravity)
    direction = tuple(np.divide(gravity, size).tolist()) if size else (0.0, 0.0, -1.0)
    return {"physics:gravityDirection": direction, "physics:gravityMagnitude": size}


def write_physics_scene(stage: Any, path: str, options: Any, solver: SolverSettings) -> Any:
    """Returns its prim. A scene clamps every body's iterations, so both of its bounds are the settings' own."""
    prim = UsdPhysics.Scene.Define(stage, path).GetPrim()
    assign(prim, gravity_attributes(options.gravity))
    position_iterations = np.uint32(solver.position_iterations_at(options.timestep))
    extend(
        prim,
        "PhysxSceneAPI",
        "physxScene",
        timeStepsPerSecond=np.uint32(max(round(1 / options.timestep), 1)),
        solverType=solver.solver.upper(),
        minPositionIterationCount=position_iterations,
        maxPositionIterationCount=position_iterations,
        minVelocityIterationCount=np.uint32(solver.velocity_iterations),
        maxVelocityIterationCount=np.uint32(solver.velocity_iterations),
        enableStabilization=False,
    )
    return prim


def make_room(scene: Any, contacts: int) -> None:
    """Size a scene's GPU buffers for this many contacts, in all environments together. They never grow later."""
    sizes = {name: np.clip(share * contacts, least, _LARGEST_BUFFER) for name, (least, share) in _GPU_BUFFERS.items()}
    extend(scene, "PhysxSceneAPI", "physxScene", **{name: np.uint32(size) for name, size in sizes.items()})
