"""The Gymnasium environments, and the vector environments for Stable-Baselines3."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

import mujoco
import numpy as np

from features import bare, rows
from features.rollouts import PHYSICS, against_physics
from features.stage import Stage, Twin
from features.timing import Pair, Side, each
from strands_robots import gym, safety

row = functools.partial(rows.row, section=rows.ENVIRONMENTS)

_BUILD = "Loading and compiling the scene, and `mj_forward`"
_RESETS = "`mj_resetData` and `mj_forward` for each environment"
_ENDLESS = 10**6
_VECTOR_STEPS = 10


def _build(stage: Stage) -> None:
    model = bare.scene_spec(stage.input).compile()
    mujoco.mj_forward(model, mujoco.MjData(model))


def _open(stage: Stage) -> Any:
    env = gym.BenchmarkEnv(str(stage.write_benchmark(_ENDLESS)), render_mode="rgb_array")
    stage.cleanups.enter_context(env)
    env.reset(seed=0)
    return env


@row("BenchmarkEnv", "BenchmarkEnv.close", floor=_BUILD)
def make_env(stage: Stage) -> Pair:
    spec = str(stage.write_benchmark(_ENDLESS))
    return Pair(Side(lambda: gym.BenchmarkEnv(spec).close()), Side(functools.partial(_build, stage)))


@row("BenchmarkEnv.reset", floor="`mj_resetData`, `mj_forward`")
def reset_env(stage: Stage) -> Pair:
    env = _open(stage)
    twin = Twin(env.sim)
    return Pair(Side(env.reset), Side(each(twin.reset, functools.partial(mujoco.mj_forward, twin.model, twin.data))))


@row("BenchmarkEnv.step", floor="`ctrl` and `mj_step`")
def step_env(stage: Stage) -> Pair:
    env = _open(stage)
    twin = Twin(env.sim)
    stage.cleanups.callback(twin.require_same_state, env.sim)
    return Pair(
        Side(functools.partial(env.step, np.zeros(env.action_space.shape, np.float32))), Side(twin.control_step)
    )


@row("BenchmarkEnv.render", floor="`mjr_render`")
def render_env(stage: Stage) -> Pair:
    env = _open(stage)
    twin = Twin(env.sim)
    height, width, _ = env.render().shape
    draw = functools.partial(stage.bare_camera(twin.model, width, height).draw, twin.data)
    return Pair(Side(env.render, env.sim.step), Side(draw, twin.step))


def _gym_maker(stage: Stage) -> Any:
    spec = stage.write_benchmark(_ENDLESS)
    return functools.partial(gym.BenchmarkVectorEnv, spec, 2 * stage.input.episodes, render_mode="rgb_array")


def _open_gym_vector(stage: Stage) -> Any:
    env = stage.cleanups.enter_context(contextlib.closing(_gym_maker(stage)()))
    env.reset(seed=0)
    return env


def _bare_resets(stage: Stage, count: int) -> Side:
    twin = stage.twin
    one = each(twin.reset, functools.partial(mujoco.mj_forward, twin.model, twin.data))
    return Side(each(*[one] * count))


@row("BenchmarkVectorEnv", "BenchmarkVectorEnv.close_extras", floor=_BUILD)
def make_gym_vector(stage: Stage) -> Pair:
    make = _gym_maker(stage)
    return Pair(Side(lambda: make().close()), Side(functools.partial(_build, stage)))


@row("BenchmarkVectorEnv.reset", floor=_RESETS)
def reset_gym_vector(stage: Stage) -> Pair:
    env = _open_gym_vector(stage)
    return Pair(Side(env.reset), _bare_resets(stage, env.num_envs))


@row("BenchmarkVectorEnv.step", detail=f"{_VECTOR_STEPS} steps", floor=PHYSICS)
def step_gym_vector(stage: Stage) -> Pair:
    env = _open_gym_vector(stage)
    step = functools.partial(env.step, np.zeros(env.action_space.shape, np.float32))
    return against_physics(Side(each(*[step] * _VECTOR_STEPS), functools.partial(env.reset, seed=0)))


@row("BenchmarkVectorEnv.render", floor="`mjr_render` for each environment")
def render_gym_vector(stage: Stage) -> Pair:
    env = _open_gym_vector(stage)
    step = functools.partial(env.step, np.zeros(env.action_space.shape, np.float32))
    return _against_bare_frames(stage, env.render, step)


def _against_bare_frames(stage: Stage, render: Any, step: Any) -> Pair:
    """`render` gives a frame for each environment."""
    twin = Twin(_open(stage).sim)
    frames = render()
    height, width, _ = frames[0].shape
    draw = functools.partial(stage.bare_camera(twin.model, width, height).draw, twin.data)
    return Pair(Side(render, step), Side(each(*[draw] * len(frames)), twin.step))


def _maker(stage: Stage, make: Any) -> Any:
    task = safety.from_benchmark(stage.write_benchmark(_ENDLESS))
    return functools.partial(make, task, num_envs=2 * stage.input.episodes, seed=0)


def _open_vector(stage: Stage, make: Any) -> Any:
    return stage.cleanups.enter_context(contextlib.closing(_maker(stage, make)()))


@row("make_tensor", "make_numpy", "VecEnv.close", floor=_BUILD)
def make_vector(stage: Stage) -> Pair:
    make = _maker(stage, safety.make_numpy)
    return Pair(Side(lambda: make().close()), Side(functools.partial(_build, stage)))


@row("VecEnv.reset", floor=_RESETS)
def reset_vector(stage: Stage) -> Pair:
    env = _open_vector(stage, safety.make_numpy)
    return Pair(Side(env.reset), _bare_resets(stage, env.num_envs))


@row("VecEnv.step_async", "VecEnv.step_wait", detail=f"{_VECTOR_STEPS} steps of `make_numpy`", floor=PHYSICS)
def step_arrays(stage: Stage) -> Pair:
    env = _open_vector(stage, safety.make_numpy)
    step = functools.partial(env.step, np.zeros((env.num_envs, env.ctrl_dim), np.float32))
    return against_physics(Side(each(*[step] * _VECTOR_STEPS), env.reset))


@row("VecEnv.step_tensor", detail=f"{_VECTOR_STEPS} steps", floor=PHYSICS)
def step_tensors(stage: Stage) -> Pair:
    import torch

    env = _open_vector(stage, safety.make_tensor)
    step = functools.partial(env.step_tensor, torch.zeros(env.num_envs, env.ctrl_dim))
    return against_physics(Side(each(*[step] * _VECTOR_STEPS), env.reset))


@row("VecEnv.render", "VecEnv.get_images", detail="All environments", floor="`mjr_render` for each environment")
def render_vector(stage: Stage) -> Pair:
    env = stage.cleanups.enter_context(contextlib.closing(_maker(stage, safety.make_numpy)(render_mode="rgb_array")))
    step = functools.partial(env.step, np.zeros((env.num_envs, env.ctrl_dim), np.float32))
    return _against_bare_frames(stage, env.get_images, step)


@row("VecEnv.metrics", floor="None")
def metrics(stage: Stage) -> Pair:
    return Pair(Side(_open_vector(stage, safety.make_numpy).metrics))
