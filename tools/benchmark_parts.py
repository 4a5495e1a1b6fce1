"""What the benchmark's cases share."""

from __future__ import annotations

import copy
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.engine.renderer import gl
from strands_robots.policies import MockPolicy
from strands_robots.simulation import SimEngine, resolve_model

Timed = Callable[[], float]
"""Does the work once, and returns the seconds that count."""


class Case(NamedTuple):
    """Two ways to do one job, and the most that ours may cost."""

    job: str
    bare: Timed
    ours: Timed
    bar: float
    rounds: int = 15
    unit: str = "ms"
    """Of a thousandth of what `bare` and `ours` return."""


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def bare_scene(cubes: list[list[float]]) -> mujoco.MjSpec:
    """The SO-100, a floor and 5 cm cubes, made with MuJoCo alone."""
    spec = mujoco.MjSpec.from_file(resolve_model("so100", prefer_scene=False))
    for key in list(spec.keys):
        spec.delete(key)
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for position in cubes:
        body = spec.worldbody.add_body(pos=position)
        body.add_freejoint()
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.025] * 3, mass=0.1)
    return spec


def mock_controls(sim: SimEngine, steps: int) -> np.ndarray:
    """What MockPolicy will command, worked out beforehand so that the bare loop pays nothing for it."""
    policy = MockPolicy()
    rows = []
    policy.set_robot_state_keys(sim.robot_action_keys("so100"))
    policy.bind_robot(sim.describe_robot("so100"))
    while len(rows) < steps:
        rows += [list(action.values()) for action in policy.get_actions({}, "")]
    return np.array(rows[:steps])


def bare_camera(sim: SimEngine, eye: np.ndarray, target: np.ndarray) -> tuple[Any, Any, Callable[[], np.ndarray]]:
    """A model, its data, and what draws that at 224 by 224 inside `gl.current()`."""
    model = copy.copy(sim._world.built().layout.model)
    model.vis.quality.shadowsize = 0  # as at our default quality
    model.vis.quality.offsamples = 0
    data = mujoco.MjData(model)
    view = mujoco.MjvCamera()
    (x, y, z) = target - eye
    view.lookat = target
    view.distance = np.linalg.norm([x, y, z])
    view.azimuth, view.elevation = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
    mujoco.mj_forward(model, data)
    scene = mujoco.MjvScene(model, 1000)
    options = mujoco.MjvOption()
    frame = mujoco.MjrRect(0, 0, 224, 224)
    rgb = np.empty((224, 224, 3), np.uint8)
    with gl.current():
        context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)

    def draw() -> np.ndarray:
        mujoco.mjv_updateScene(model, data, options, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        mujoco.mjr_render(frame, scene, context)
        mujoco.mjr_readPixels(rgb, None, frame, context)
        return rgb[::-1]

    return model, data, draw
