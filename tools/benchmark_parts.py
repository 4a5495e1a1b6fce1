"""What the benchmark's cases share."""

from __future__ import annotations

import copy
import math
import time
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import mujoco
import numpy as np
from mujoco.batch import Batch

from strands_robots.backends.mujoco.physics import _DRIVE_FIELDS, MuJoCoPhysics
from strands_robots.core.machine import usable_cores
from strands_robots.engine.loader.appearance import clip_planes, has_scenes_look
from strands_robots.engine.loader.inspection import set_coordinates
from strands_robots.engine.renderer import gl
from strands_robots.engine.renderer._shots import aim
from strands_robots.engine.renderer._stage import BEYOND
from strands_robots.policies import MockPolicy
from strands_robots.rendering import CameraParams
from strands_robots.simulation import SimEngine, resolve_model
from strands_robots.simulation.physics import State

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


def model_with_drives(physics: MuJoCoPhysics) -> Any:
    """A copy of its model, with its joint drives put in."""
    model = copy.copy(physics.scene.model)
    for field in _DRIVE_FIELDS:
        getattr(model, f"actuator_{field}")[...] = physics._batch.expand(f"actuator_{field}")[0]
    return model


def replay_of(work: Callable[[], object]) -> Timed:
    """Bare `mujoco.batch` through the steps that `work` takes. An environment whose episode is over takes no more."""
    step = MuJoCoPhysics.step
    starts = []
    steps = []
    ends = []

    def note(physics: MuJoCoPhysics, n_steps: int) -> Any:
        if not starts:
            starts.extend([physics, physics._batch.state.copy()])
        steps.append((physics._awake, physics._controls.copy(), n_steps))
        diverged = step(physics, n_steps)
        ends[:] = [physics.read_state().qpos.copy()]
        return diverged

    with mock.patch.object(MuJoCoPhysics, "step", note):
        work()
    physics, start = starts
    batch = Batch(model_with_drives(physics), len(start), usable_cores(), persistent=True)
    ctrl = batch.ctrl

    def loop() -> None:
        for running, controls, substeps in steps:
            ctrl[:] = controls
            batch.step(running, substeps)

    def bare() -> float:
        batch.reset()
        batch.state[:] = start
        seconds = timed(loop)
        np.testing.assert_allclose(batch.qpos, ends[0], atol=1e-6, err_msg="the two did different physics")
        return seconds

    return bare


def psnr(first: np.ndarray, second: np.ndarray) -> float:
    """Between two 8-bit images, in dB. It is infinite for equal ones."""
    error = np.mean(np.square(first.astype(float) - second))
    return 10 * math.log10(255**2 / error) if error else math.inf


class StockRenderer:
    """`mjr_render` on a copy of a model, with no shadows or multisampling, as at our default quality."""

    def __init__(self, model: Any) -> None:
        self.model = copy.copy(model)
        self.model.vis.quality.shadowsize = 0
        self.model.vis.quality.offsamples = 0
        self.data = mujoco.MjData(self.model)
        self._scene = mujoco.MjvScene(self.model, 1000)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_HAZE] = model.vis.map.haze > 0
        self._options = mujoco.MjvOption()
        self._view = mujoco.MjvCamera()
        self._view.type = mujoco.mjtCamera.mjCAMERA_USER
        with gl.current():
            self._context = mujoco.MjrContext(self.model, mujoco.mjtFontScale.mjFONTSCALE_50)
        weakref.finalize(self, gl.when_idle, 0, self._context.free).atexit = False

    def pose(self, state: State) -> None:
        """Take environment 0's."""
        set_coordinates(self.data, state.qpos[0], state.mocap[0])
        mujoco.mj_forward(self.model, self.data)

    def draw(self, camera: CameraParams) -> np.ndarray:
        """`data` as it is."""
        frame = mujoco.MjrRect(0, 0, camera.width, camera.height)
        rgb = np.empty((camera.height, camera.width, 3), np.uint8)
        aim(self._scene, camera, clip_planes(self.model)[1] if has_scenes_look(self.model) else BEYOND * camera.zfar)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self.model, self.data, self._options, None, self._view, everything, self._scene)
        with gl.current():
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
            mujoco.mjr_render(frame, self._scene, self._context)
            mujoco.mjr_readPixels(rgb, None, frame, self._context)
        return rgb[::-1]
