"""The members that draw. A step comes before each picture, and a change of look is timed with the next picture."""

from __future__ import annotations

import functools
from typing import Any

import mujoco
import numpy as np

from features import bare
from features.bare_files import png
from features.rows import row
from features.stage import CAMERA, Stage
from features.timing import Pair, Side, Work, each


def _drawer(stage: Stage, *, depth: bool = False) -> Work:
    depths = np.empty((stage.input.height, stage.input.width), np.float32) if depth else None
    return functools.partial(stage.add_cameras().draw, stage.twin.data, depths)


@row("get_observation", detail="with a camera that is read", floor="`mjr_render`")
def observed_image(stage: Stage) -> Pair:
    observe = stage.call("get_observation")
    return stage.after_step(lambda: dict(observe()), _drawer(stage))


@row(floor="`mjr_render`, with depth")
def get_frame(stage: Stage) -> Pair:
    return stage.after_step(stage.call("get_frame", camera_name=CAMERA), _drawer(stage, depth=True))


@row(floor="`mjr_render`, and Pillow's PNG")
def render(stage: Stage) -> Pair:
    draw = _drawer(stage)
    return stage.after_step(stage.call("render", camera_name=CAMERA), lambda: len(png(draw())))


@row(floor="`mjr_render`, with depth, and Pillow's PNG")
def render_depth(stage: Stage) -> Pair:
    depths = np.empty((stage.input.height, stage.input.width), np.float32)
    camera = stage.add_cameras()

    def floor() -> int:
        camera.draw(stage.twin.data, depths)
        return len(png((255 * (depths - depths.min()) / np.ptp(depths)).astype(np.uint8)))

    return stage.after_step(stage.call("render_depth", camera_name=CAMERA), floor)


@row(floor="`mjr_render`, with depth")
def get_world_point(stage: Stage) -> Pair:
    draw = _drawer(stage, depth=True)
    pixel = [stage.input.width // 2, stage.input.height - 1]
    return stage.after_step(stage.call("get_world_point", camera_name=CAMERA, pixels=[pixel]), lambda: draw()[0, 0])


@row(floor="`mj_kinematics`, `mj_camlight`")
def get_camera_params(stage: Stage) -> Pair:
    stage.add_cameras()
    twin = stage.twin
    floor = each(*(functools.partial(f, twin.model, twin.data) for f in (mujoco.mj_kinematics, mujoco.mj_camlight)))
    return stage.after_step(stage.call("get_camera_params", camera_name=CAMERA), floor)


@row("add_camera", "remove_camera", detail="with one picture between", floor="`mjr_render`, and Pillow's PNG")
def passing_camera(stage: Stage) -> Pair:
    draw = _drawer(stage)
    add = stage.call("add_camera", name="added", **stage.camera_arguments())
    ours = each(add, stage.call("render", camera_name="added"), stage.call("remove_camera", name="added"))
    return stage.after_step(ours, lambda: len(png(draw())))


@row(detail="and a picture", floor="`mjr_render`, and Pillow's PNG")
def set_lights(stage: Stage) -> Pair:
    draw = _drawer(stage)
    look = stage.call("render", camera_name=CAMERA)
    ours = each(stage.call("set_lights", lights={"sun": {"color": 0.5}}), look)
    return Pair(Side(ours, after=each(stage.sim.set_lights, look)), Side(lambda: len(png(draw()))))


@row("render", detail="a new world's first", floor="`MjrContext`, `mjr_render`, and Pillow's PNG")
def first_picture(stage: Stage) -> Pair:
    size = {"width": stage.input.width, "height": stage.input.height}
    twin = stage.restart()
    call = stage.caller(stage.new_engine())
    cameras: list[bare.Camera] = []

    def floor() -> Any:
        cameras.append(bare.Camera(twin.model, **size))
        return len(png(cameras[-1].draw(twin.data)))

    ours = Side(call("render", **size), lambda: stage.furnish(call.sim), call.sim.destroy)
    return Pair(ours, Side(floor, after=lambda: cameras.pop().close()))
