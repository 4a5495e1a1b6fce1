"""The benchmark's cases for drawing a frame. The floor is `mjr_render` on the same model, with its full meshes."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmark_parts import Case, StockRenderer, psnr, timed
from strands_robots.core.machine import usable_cores
from strands_robots.engine.renderer import gl
from strands_robots.simulation import Robot, SimEngine, create_simulation, resolve_model, unwrap
from strands_robots.simulation.physics import View

SIZE = {"width": 224, "height": 224}
POSES = 20
FIXED = {
    "so101": {"position": [0.55, -0.45, 0.4], "target": [0.15, 0, 0.12]},
    "aloha": {"position": [0, -1, 0.8], "target": [0, 0, 0.15]},
    "panda": {"position": [1.2, -0.9, 1], "target": [0.2, 0, 0.4]},
    "unitree_g1": {"position": [1.7, -1.2, 1.4], "target": [0, 0, 0.7]},
}
"""Each robot about fills the picture."""
WRIST = {
    "so101": "wrist_cam",
    "aloha": "wrist_cam_left",
    "panda": {"position": [0.07, 0, 0], "target": [0, 0, 0.2], "up": [1, 0, 0], "parent_body": "hand", "fov": 75},
}
"""The robot's own camera, or one to add."""
KEYFRAMES = {"aloha": "neutral_pose", "panda": "home"}


def _with_cube(robot: str) -> SimEngine:
    sim = Robot(robot, keyframe=KEYFRAMES.get(robot))
    unwrap(sim.add_object("cube", position=[0.3, 0, 0.025]))
    return sim


def _frames_case(sim: SimEngine, camera: str, job: str, gain: float, least_psnr: float) -> Case:
    """Both draw the same poses, in each of which every joint is up to 0.3 rad from its start.

    Each round has new poses, or else a wrist camera would reuse its backdrops.
    """
    robot = sim.list_robots()[0]
    start = sim.get_observation(skip_images=True)
    random = np.random.default_rng(0)
    limits = {item.joint: item.control_range for item in sim.describe_robot(robot).actuators if item.joint}
    poses: list[dict[str, float]] = []
    built = sim._world.built()
    stock = StockRenderer(built.layout.model)

    def draw_poses() -> None:
        poses[:] = [
            {key: float(np.clip(start[key] + random.uniform(-0.3, 0.3), *limit)) for key, limit in limits.items()}
            for _ in range(POSES)
        ]

    def our_frame() -> Any:
        return sim.get_observation()[camera]

    def stock_frame() -> Callable[[], Any]:
        stock.pose(built.state())
        return functools.partial(stock.draw, sim.get_camera_params(camera))

    def each_pose(measure: Callable[[], float]) -> list[float]:
        measures = []
        for pose in poses:
            unwrap(sim.set_joint_positions(pose))
            measures.append(measure())
        return measures

    def bare() -> float:
        draw_poses()
        return sum(each_pose(lambda: timed(stock_frame()))) / POSES

    draw_poses()
    lowest = min(each_pose(lambda: psnr(our_frame(), stock_frame()())))
    np.testing.assert_array_less(least_psnr, lowest, "the two drew different pictures")
    return Case(
        f"{job} (lowest PSNR {lowest:.1f} dB) / mjr_render",
        bare,
        lambda: sum(each_pose(lambda: timed(our_frame))) / POSES,
        1 / gain if gain else math.inf,
        rounds=7,
    )


def _fixed(robot: str, gain: float) -> Case:
    sim = _with_cube(robot)
    unwrap(sim.add_camera("front", **FIXED[robot], fov=45, **SIZE))
    return _frames_case(sim, "front", f"a fixed camera on {robot}", gain, 45)


def _wrist(robot: str) -> Case:
    sim = _with_cube(robot)
    camera = WRIST[robot]
    unwrap(sim.add_camera("wrist", **(camera if isinstance(camera, dict) else _placed_as(sim, camera)), **SIZE))
    return _frames_case(sim, "wrist", f"a wrist camera on {robot}", 2, 38)


def _placed_as(sim: SimEngine, name: str) -> dict[str, Any]:
    """The arguments for a camera where one of the robot's own is."""
    model = sim._world.built().layout.model
    camera = model.camera(f"{sim.list_robots()[0]}/{name}")
    body = model.body(camera.bodyid.item()).name
    return {"position": camera.pos, "orientation": camera.quat, "parent_body": body, "fov": camera.fovy.item()}


def fixed_so101() -> Case:
    return _fixed("so101", 7)


def fixed_aloha() -> Case:
    return _fixed("aloha", 5)


def fixed_panda() -> Case:
    return _fixed("panda", 2.5)


def wrist_so101() -> Case:
    return _wrist("so101")


def wrist_aloha() -> Case:
    return _wrist("aloha")


def wrist_panda() -> Case:
    return _wrist("panda")


def fixed_g1_scene() -> Case:
    """Its own scene, whose floor reflects it."""
    sim = create_simulation("mujoco")
    unwrap(sim.load_scene(resolve_model("unitree_g1", prefer_scene=True)))
    unwrap(sim.add_camera("front", **FIXED["unitree_g1"], fov=45, **SIZE))
    return _frames_case(sim, "front", "a fixed camera in the G1's scene", 0, 38)


def camera_batch() -> Case:
    count = 16
    sim = Robot("so101", num_envs=count)
    unwrap(sim.add_camera("front", **FIXED["so101"], fov=45, **SIZE))
    front = sim.get_camera_params("front")
    wrist = sim.get_camera_params("wrist_cam", **SIZE)
    random = np.random.default_rng(0)
    physics = sim._world.built().physics

    def new_views() -> list[View]:
        """Each environment's wrist camera is a hair from where it ever was, so that it has no backdrop."""
        views = []
        for env in range(count):
            pose = wrist.T_world_cam.copy()
            pose[:3, 3] += random.normal(0, 1e-6, 3)
            views += [View(env, front), View(env, dataclasses.replace(wrist, T_world_cam=pose))]
        return views

    def apart(views: list[View]) -> list[Any]:
        return [physics.render(env, camera, depth=False)[0] for env, camera in views]

    def together(views: list[View]) -> list[Any]:
        return [rgb for rgb, _ in physics.render_batch(views, depth=False)]

    def timing(draw: Callable[[list[View]], object]) -> Callable[[], float]:
        return lambda: timed(functools.partial(draw, new_views()))

    views = new_views()
    np.testing.assert_array_equal(together(views), apart(views))
    threads = gl.useful_contexts()
    job = f"{len(views)} frames in one call, on {threads} of {usable_cores()} cores / one at a time"
    return Case(job, timing(apart), timing(together), 1 if threads > 1 else math.inf)


CASES = (fixed_so101, fixed_aloha, fixed_panda, wrist_so101, wrist_aloha, wrist_panda, fixed_g1_scene, camera_batch)
