"""The benchmark's cases for small batches, and for transfers to and from a device."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from mujoco.batch import Batch

from benchmark_parts import Case, model_with_drives, timed
from strands_robots import safety
from strands_robots.backends.mujoco import MuJoCoPhysics
from strands_robots.core.machine import usable_cores
from strands_robots.simulation import DeclarativeBenchmark, register_benchmark


def task_named(name: str) -> Any:
    """A safety task, or else the task of the benchmark of that name."""
    return name if name in safety.list_tasks() else safety.from_benchmark(name)


class _Step(NamedTuple):
    """What the engine was given for one control step."""

    restarted: list[int]
    starts: dict[str, Any]
    """By the field of `Batch`: the rows of those that restarted."""
    controls: Any
    wrenches: Any


def _recorded(physics: MuJoCoPhysics, work: Callable[[], object]) -> list[_Step]:
    batch = physics._batch
    steps = []
    restarted: set[int] = set()

    def reset(envs: Any) -> None:
        restarted.update(envs)
        MuJoCoPhysics.reset(physics, envs)

    def step(n_steps: int) -> Any:
        envs = sorted(restarted)
        restarted.clear()
        starts = {field: getattr(batch, field)[envs] for field in ("qpos", "qvel", "mocap_pos", "mocap_quat")}
        wrenches = batch.xfrc_applied.copy() if pushed.called else None
        steps.append(_Step(envs, starts, batch.ctrl.copy(), wrenches))
        return MuJoCoPhysics.step(physics, n_steps)

    with (
        mock.patch.multiple(physics, reset=reset, step=step),
        mock.patch.object(physics, "write_wrenches", wraps=physics.write_wrenches) as pushed,
    ):
        work()
    return steps


def _bare_batch(physics: MuJoCoPhysics, steps: list[_Step], substeps: int) -> Callable[[], float]:
    """`mujoco.batch` on all cores, through starts, controls and pushes that are known beforehand."""
    batch = Batch(model_with_drives(physics), physics.num_envs, usable_cores(), persistent=True)
    ctrl = batch.ctrl

    def restart(step: _Step) -> None:
        batch.reset(step.restarted, stage=0)
        for field, rows in step.starts.items():
            getattr(batch, field)[step.restarted] = rows

    def loop() -> None:
        for index, step in enumerate(steps):
            if index and step.restarted:
                restart(step)
            ctrl[:] = step.controls
            if step.wrenches is not None:
                batch.xfrc_applied[:] = step.wrenches
            batch.step(None, substeps)

    def bare() -> float:
        restart(steps[0])
        seconds = timed(loop)
        differs = np.abs(batch.qpos - ends).max(axis=1) > 1e-6
        np.testing.assert_array_equal(differs & ~has_restarted, False, "the two did different physics")
        return seconds

    ends = physics.read_state().qpos.copy()
    has_restarted = physics._batch.time == 0  # after the last step
    return bare


def small_batch(name: str, num_envs: int = 16, steps: int = 200) -> Case:
    """The task as it ships, under random actions, with its pushes and its restarts."""
    import torch

    env = safety.make_tensor(task_named(name), num_envs)
    actions = torch.randn((steps, num_envs, *env.action_space.shape), generator=torch.Generator().manual_seed(0))

    def ours() -> float:
        env.core.level[:] = 0
        env.seed(0)
        env.reset()
        return timed(lambda: [env.step_tensor(rows) for rows in actions])

    physics = env.core.stage.copies.built.physics
    recorded = _recorded(physics, ours)
    restarts = sum(len(step.restarted) for step in recorded[1:])
    job = f"make_tensor, {name} x {num_envs}, {restarts} restarts / bare mujoco.batch"
    return Case(job, _bare_batch(physics, recorded, env.core.substeps), ours, 1.5, rounds=9)


def safety_16() -> Case:
    return small_batch("go2_stabilize")


def safety_16_car() -> Case:
    return small_batch("car_goal")


def safety_16_g1() -> Case:
    return small_batch("g1_stabilize_avoid", steps=100)


def safety_16_pick() -> Case:
    return small_batch("pick_cube", steps=450)


def _count(job: str, run: Callable[[], Any], bar: int) -> Case:
    """The ratio is the most transfers that any one control step made."""
    tally = run()
    job = f"most transfers in a step, {job} ({tally.steps_with_starts} of {len(tally.steps)} have starts)"
    return Case(job, lambda: 1e-3, lambda: 1e-3 * len(tally.worst), bar, rounds=1, unit="  ")


def safety_transfers(name: str, num_envs: int, steps: int, device: str = "cpu") -> Case:
    import transfers_per_step

    run = functools.partial(transfers_per_step.of_safety_task, task_named(name), num_envs, steps, device)
    return _count(f"{name} x {num_envs}", run, 2)


def evaluation_transfers(benchmark: str, policy: str, num_envs: int, episodes: int, device: str = "cpu") -> Case:
    import transfers_per_step

    options = {"policy_provider": policy, "n_episodes": episodes}
    run = functools.partial(transfers_per_step.of_evaluation, benchmark, num_envs, device, **options)
    return _count(f"eval {benchmark} x {num_envs}", run, 3)


def landing() -> str:
    """Registers a benchmark whose episodes last from 5 to 13 steps, until a cube touches the ground."""
    cube = {"position": [0.5, 0.3, 0.1], "randomize": {"z": [0, 0.25]}}
    lands = {"predicate": "contact_between", "geom_a": "cube", "geom_b": "ground"}
    spec = {"name": "landing", "default_robot": "demo_car", "max_steps": 15, "objects": {"cube": cube}}
    register_benchmark("landing", DeclarativeBenchmark(spec | {"success": lands}))
    return "landing"


def transfers_go2() -> Case:
    return safety_transfers("go2_locomote", 16, 30)


def transfers_pick() -> Case:
    return safety_transfers("pick_cube", 64, 10)


def transfers_1000() -> Case:
    return safety_transfers("car_goal", 1000, 5)


def transfers_evaluation() -> Case:
    return evaluation_transfers("pick_cube", "scripted", 4, 10)


def transfers_evaluation_1000() -> Case:
    return evaluation_transfers(landing(), "mock", 1000, 3000)


CASES = (
    safety_16,
    safety_16_car,
    safety_16_g1,
    safety_16_pick,
    transfers_go2,
    transfers_pick,
    transfers_1000,
    transfers_evaluation,
    transfers_evaluation_1000,
)
