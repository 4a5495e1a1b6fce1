"""The benchmark's cases for Gymnasium's environments, as `gymnasium.make` and `make_vec` give them."""

from __future__ import annotations

import functools
from typing import Any

import gymnasium
import mujoco
import numpy as np

from benchmark_parts import Case, StockRenderer, Timed, replay_of, timed

_REACH = "strands_robots.gym:strands_robots/reach-v2"
_CAMERAS = {"front": (128, 128), "wrist": (128, 128)}
_STEPS = 40
"""No episode ends within so few."""


def _run(env: Any, steps: int = _STEPS) -> tuple[Timed, Any]:
    """Small random steps from the start of seed 0: timed with their reset left out, and by themselves."""
    actions = np.random.default_rng(0).uniform(-0.1, 0.1, (steps, *env.action_space.shape)).astype(np.float32)

    def loop() -> None:
        for action in actions:
            env.step(action)

    def ours() -> float:
        env.reset(seed=0)
        return timed(loop)

    return ours, loop


def gymnasium_vector(num_envs: int = 64, **options: Any) -> Case:
    env = gymnasium.make_vec(_REACH, num_envs, **options)
    ours, loop = _run(env)
    env.reset(seed=0)
    job = f"make_vec, {num_envs} of reach{' through libero' * bool(options)} / bare mujoco.batch"
    return Case(job, replay_of(loop), ours, 1.75 if options else 1.5)


def gymnasium_vector_libero() -> Case:
    return gymnasium_vector(interface="libero", cameras=[])


def gymnasium_against_sync(num_envs: int = 64, steps: int = _STEPS, bar: float = 0.8, **options: Any) -> Case:
    ours, _ = _run(gymnasium.make_vec(_REACH, num_envs, **options), steps)
    singles, _ = _run(gymnasium.make_vec(_REACH, num_envs, "sync", **options), steps)
    job = f"make_vec, {num_envs} of reach{' with two cameras' * bool(options)} / SyncVectorEnv"
    return Case(job, singles, ours, bar, rounds=9)


def gymnasium_images_against_sync() -> Case:
    return gymnasium_against_sync(16, 10, 1, cameras=_CAMERAS)


def _step_and_draw(steps: int) -> Timed:
    """`mj_step` and `mjr_render` through the controls and the cameras' poses of one environment's steps."""
    env = gymnasium.make(_REACH, cameras=_CAMERAS).unwrapped
    built = env.sim._world.built()
    stock = StockRenderer(built.layout.model)
    substeps = round(1 / env.metadata["render_fps"] / stock.model.opt.timestep)
    env.reset(seed=0)
    start = built.env_state(0).state
    moments = []
    for action in np.random.default_rng(0).uniform(-0.1, 0.1, (steps, *env.action_space.shape)):
        env.step(action)
        views = [env.sim.get_camera_params(camera) for camera in env.sim.describe_robot("demo_arm").cameras]
        moments.append((built.controls[0].copy(), views))
    end = built.state().qpos[0].copy()

    def loop() -> None:
        for controls, views in moments:
            stock.data.ctrl[:] = controls
            mujoco.mj_step(stock.model, stock.data, substeps)
            for view in views:
                stock.draw(view)

    def bare() -> float:
        mujoco.mj_resetData(stock.model, stock.data)
        stock.pose(type(start)(*(part[None] for part in start)))
        seconds = timed(loop)
        np.testing.assert_allclose(stock.data.qpos, end, atol=1e-6, err_msg="the two did different physics")
        return seconds

    return bare


def gymnasium_images() -> Case:
    ours, _ = _run(gymnasium.make(_REACH, cameras=_CAMERAS))
    return Case("make, reach with two cameras / mj_step and mjr_render", _step_and_draw(_STEPS), ours, 1.25)


def gymnasium_vector_images(num_envs: int = 16, steps: int = 10) -> Case:
    ours, _ = _run(gymnasium.make_vec(_REACH, num_envs, cameras=_CAMERAS), steps)
    one = _step_and_draw(steps)
    job = f"make_vec, {num_envs} of reach with two cameras / mj_step and mjr_render"
    return Case(job, functools.partial(_repeated, one, num_envs), ours, 1, rounds=9)


def _repeated(work: Timed, times: int) -> float:
    return sum(work() for _ in range(times))


CASES = (
    gymnasium_vector,
    gymnasium_vector_libero,
    gymnasium_against_sync,
    gymnasium_images,
    gymnasium_vector_images,
    gymnasium_images_against_sync,
)
