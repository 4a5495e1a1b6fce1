"""A table's inputs, and their scenes and pictures in MuJoCo alone. It imports nothing of ours."""

from __future__ import annotations

import copy
import functools
import os
from typing import Any, NamedTuple

import mujoco
import numpy as np

CONTROL_FREQUENCY = 50
CORES = len(os.sched_getaffinity(0))
BOX_SIDE = 0.05
EYE = (-2.0, -1.5, 1.5)
TARGET = (0.3, 0.0, 0.6)


class Input(NamedTuple):
    """A robot among furniture and loose boxes, and how much of each job is done with it."""

    name: str
    robot: str
    furniture: list[str]
    boxes: int
    width: int
    height: int
    episodes: int
    """Of an evaluation. A batch has as many environments."""
    steps: int
    """The control steps of an episode."""
    filmed_steps: int
    """Those of an episode whose pictures are used."""

    def furniture_positions(self) -> list[list[float]]:
        return [[2.5, 1.5 * (i - 1), 0.3] for i in range(len(self.furniture))]

    def box_positions(self) -> list[list[float]]:
        return [[1.4 + 0.1 * (i % 5), 0.1 * (i // 5), BOX_SIDE / 2] for i in range(self.boxes)]


def add_box(spec: mujoco.MjSpec, position: list[float]) -> Any:
    body = spec.worldbody.add_body(pos=position)
    body.add_freejoint()
    body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=[BOX_SIDE / 2] * 3, mass=0.1)
    return body


def attach(spec: mujoco.MjSpec, path: str, prefix: str, position: list[float]) -> None:
    spec.attach(mujoco.MjSpec.from_file(path), frame=spec.worldbody.add_frame(pos=position), prefix=prefix)


def add_ground(spec: mujoco.MjSpec) -> None:
    """A chequered floor under a sky, as our worlds have."""
    sky = {"type": mujoco.mjtTexture.mjTEXTURE_SKYBOX, "builtin": mujoco.mjtBuiltin.mjBUILTIN_GRADIENT}
    tiles = {"type": mujoco.mjtTexture.mjTEXTURE_2D, "builtin": mujoco.mjtBuiltin.mjBUILTIN_CHECKER}
    spec.add_texture(name="sky", width=64, height=64, **sky)
    spec.add_texture(name="tiles", width=64, height=64, **tiles)
    material = spec.add_material(name="tiles", texuniform=True)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], material="tiles")


def scene_spec(given: Input, *, with_robot: bool = True) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_file(given.robot) if with_robot else mujoco.MjSpec()
    if not any(geom.type == mujoco.mjtGeom.mjGEOM_PLANE for geom in spec.geoms):
        add_ground(spec)
    for i, (path, position) in enumerate(zip(given.furniture, given.furniture_positions(), strict=True)):
        attach(spec, path, f"furniture{i}/", position)
    for position in given.box_positions():
        add_box(spec, position)
    return spec


def substeps(model: mujoco.MjModel) -> int:
    """The physics steps in a control step."""
    return round(1 / CONTROL_FREQUENCY / model.opt.timestep)


@functools.cache
def _gl_context() -> Any:
    from mujoco.egl import GLContext

    return GLContext(1, 1)


class Camera:
    """`mjr_render` from `EYE`, with no shadows or multisampling, as at our default quality."""

    def __init__(self, model: mujoco.MjModel, width: int, height: int) -> None:
        self._model = model = copy.copy(model)
        model.vis.quality.shadowsize = 0
        model.vis.quality.offsamples = 0
        model.vis.global_.offwidth = width
        model.vis.global_.offheight = height
        model.vis.global_.fovy = 45
        x, y, z = np.subtract(TARGET, EYE)
        self._view = mujoco.MjvCamera()
        self._view.lookat = TARGET
        self._view.distance = np.linalg.norm([x, y, z])
        self._view.azimuth = np.degrees(np.arctan2(y, x))
        self._view.elevation = np.degrees(np.arctan2(z, np.hypot(x, y)))
        self._scene = mujoco.MjvScene(model, 1000)
        self._options = mujoco.MjvOption()
        self._frame = mujoco.MjrRect(0, 0, width, height)
        _gl_context().make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def draw(self, data: mujoco.MjData, depth: np.ndarray | None = None) -> np.ndarray:
        """The colours. It also fills `depth`, if that is given."""
        _gl_context().make_current()
        rgb = np.empty((self._frame.height, self._frame.width, 3), np.uint8)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(self._model, data, self._options, None, self._view, everything, self._scene)
        mujoco.mjr_render(self._frame, self._scene, self._context)
        mujoco.mjr_readPixels(rgb, depth, self._frame, self._context)
        return rgb[::-1]

    def close(self) -> None:
        _gl_context().make_current()
        self._context.free()
