"""The transfers of each control step of a safety task or an evaluation on Newton. `transfers.py` counts them."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import torch

from strands_robots import safety
from strands_robots.backends.newton import NewtonSimEngine
from strands_robots.simulation import factory, register_builtin_benchmarks, unwrap
from strands_robots.simulation.env import Env
from transfers import Transfer, counting

sys.path.append(str(Path(__file__).parents[1] / "tests"))


class Tally(NamedTuple):
    """What a run transferred."""

    steps: list[list[Transfer]]
    steps_with_starts: int
    """On how many of them an episode began."""

    @property
    def worst(self) -> list[Transfer]:
        """Those of the step that had the most."""
        return max(self.steps, key=len)

    @property
    def mean(self) -> float:
        """The number in a step."""
        return sum(map(len, self.steps)) / len(self.steps)


def engine_for(device: str) -> type[NewtonSimEngine]:
    """On the CPU it keeps a GPU's rules."""
    from newton_as_device import DeviceLikeEngine

    return DeviceLikeEngine if device == "cpu" else NewtonSimEngine


def newton_on(device: str) -> Any:
    """A context in which the backend `newton` is `engine_for` this device."""
    return mock.patch.dict(factory._registered, newton=lambda: engine_for(device))


def of_safety_task(task: Any, num_envs: int, steps: int, device: str = "cpu", **options: Any) -> Tally:
    """Under random actions, of which one in twenty is not a number, so that episodes end on nearly every step.

    A first step, which captures graphs and sends constants, is left out.
    """
    with newton_on(device):
        env = safety.make_tensor(task, num_envs, device, backend="newton", seed=0, **options)
    generator = torch.Generator().manual_seed(0)
    actions = torch.randn((1 + steps, num_envs, *env.action_space.shape), generator=generator)
    actions[torch.rand(actions.shape[:2], generator=generator) < 0.05] = torch.nan
    actions = actions.to(env.device)
    each = []
    dones = []
    with contextlib.closing(env), counting() as counter:
        for rows in actions:
            counter.transfers = []
            dones.append(env.step_tensor(rows)[2])
            each.append(counter.transfers)
    return Tally(each[1:], sum(bool(done.any()) for done in dones[1:]))


def of_evaluation(benchmark: str, num_envs: int, device: str = "cpu", **options: Any) -> Tally:
    """All from when the first episodes have been placed until `evaluate_benchmark` returns.

    Placing an episode counts towards the step that freed its environment, and observing it towards its first step.
    """
    sim = engine_for(device)(device=device)
    unwrap(sim.create_world())
    register_builtin_benchmarks()
    each: list[list[Transfer]] = []
    places = []
    place = Env.place
    score = Env.score

    def take() -> list[Transfer]:
        taken = counter.transfers
        counter.transfers = []
        return taken

    def counted_place(env: Env, *arguments: Any) -> None:
        place(env, *arguments)
        taken = take()
        if each:
            each[-1] += taken
            places.append(len(each))

    def counted_score(env: Env) -> Any:
        over = score(env)
        each.append(take())
        return over

    with sim, counting() as counter, mock.patch.multiple(Env, place=counted_place, score=counted_score):
        report = unwrap(sim.evaluate_benchmark(benchmark, num_envs=num_envs, seed=0, **options))
        each[-1] += take()
    if report["num_envs"] != num_envs:
        raise AssertionError(f"The episodes did not run side by side: {report['sequential_reason']}")
    return Tally(each, len(set(places)))
