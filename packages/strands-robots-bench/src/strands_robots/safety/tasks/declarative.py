"""Any declarative benchmark as a task."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import resolve_benchmark
from strands_robots.safety.config import TaskCfg, name_and_file
from strands_robots.safety.margins import CLAMP, Margin, compose
from strands_robots.safety.readings import Readings, Tensor, takes_any_arrays
from strands_robots.safety.registry import AVOID, CUMULATIVE, MODES, REACH_AVOID, TaskSpec
from strands_robots.simulation import DeclarativeBenchmark
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY

if TYPE_CHECKING:
    from strands_robots.safety.core import TaskEnv

_NEEDS = {REACH_AVOID: "success", AVOID: "failure", CUMULATIVE: "dense_reward"}


@takes_any_arrays
def observe_everything(readings: Readings) -> Sequence[Tensor]:
    """The robot's state and the objects' poses."""
    return readings[:-1]


def from_benchmark(benchmark: str | os.PathLike[str] | DeclarativeBenchmark, mode: str | None = None) -> TaskSpec:
    """A task whose `g` is minus the failure clause's margin, and whose `l` is the success clause's.

    Args:
        benchmark: A name, a spec file or an instance. Its `dense_reward` is the task's.
        mode: By default reach-avoid if there is a success clause; or else safety; or else cumulative.
    """
    found = (
        benchmark
        if isinstance(benchmark, DeclarativeBenchmark)
        else find_benchmark(resolve_benchmark(os.fspath(benchmark)))
    )
    if not isinstance(found, DeclarativeBenchmark):
        raise ArgumentError("Only a benchmark from a spec has margins. BenchmarkEnv runs any other.")
    given = found.spec
    mode = checks.optional(checks.choice, "mode", mode, MODES) or next(
        (m for m in _NEEDS if given.get(_NEEDS[m])), REACH_AVOID
    )
    if not given.get(_NEEDS[mode]):
        raise ArgumentError(f"The mode {mode!r} needs a {_NEEDS[mode]} key, and {found.name!r} has none.")

    own_rate = found.control_frequency or DEFAULT_CONTROL_FREQUENCY

    def cfg_builder(
        play: bool = False, robot: str = found.default_robot, control_frequency: float = own_rate
    ) -> TaskCfg:
        name, file = name_and_file(robot)
        scene = found.fresh(default_robot=name)
        rate = checks.positive("control_frequency", control_frequency)
        return TaskCfg(
            scene=scene,
            robot_file=file,
            observe=observe_everything,
            bodies=sorted(given.get("objects", {})),
            max_steps=scene.step_limit(1 / rate),
            control_frequency=rate,
            reward=_reward(scene.fresh()) if scene.rewards else None,
        )

    safe = {"not": given["failure"]} if "failure" in given else _always_safe
    margin_fn = compose(safe, None if mode == AVOID else given.get("success"))
    return TaskSpec(found.name, cfg_builder, margin_fn, found.instruction, None, mode=mode, supports_adversary=True)


def _always_safe(env: TaskEnv) -> Tensor:
    return env.stage.tensors.full(env.num_envs, CLAMP)


def _reward(own: DeclarativeBenchmark) -> Margin:
    def reward(env: TaskEnv) -> Tensor:
        view_for = env.stage.view_for
        return env.tensor(sum(env.stage.xp.asarray(term.value(view_for(term))) for term in own.rewards))

    vars(reward)["terms"] = own.rewards
    return reward
