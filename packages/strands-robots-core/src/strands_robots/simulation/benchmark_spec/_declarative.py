"""A benchmark that is only data."""

from __future__ import annotations

import copy
import math
import random
from collections.abc import Mapping
from operator import methodcaller
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import check_size, located
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.benchmark import BenchmarkProtocol, StepInfo
from strands_robots.simulation.benchmark_spec._extending import extend
from strands_robots.simulation.benchmark_spec._sampler import StartSampler
from strands_robots.simulation.benchmark_spec._setting import Setting
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY, steps_in
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.env import EpisodeStart, PublicStage, host_of
from strands_robots.simulation.predicates import Condition, Term, compile_clause, compile_reward, read_state
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator


class DeclarativeBenchmark(BenchmarkProtocol):
    """A benchmark compiled from a spec. `success`, `failure`, `rewards` and `stages`, by name, are its terms.

    The attribute `spec` has all that it inherits through `extends`, and `ancestors` the files that gave that.

    Args:
        spec: The keys of a spec file. `name` is required, and so is `default_robot` unless it is inherited.
        folder: What its paths are relative to. By default, the working directory.

    Raises:
        ValueError: A key is wrong. The message names it.
    """

    def __init__(self, spec: Mapping[str, Any], folder: Path | None = None) -> None:
        from strands_robots.simulation.benchmark_spec._model import BenchmarkSpec

        check_size(spec)
        self.folder = folder or Path.cwd()
        self.spec, self.ancestors = extend(copy.deepcopy(checks.mapping("benchmark", spec)), self.folder)
        self._model = model = BenchmarkSpec.parse(self.spec)
        self.name = model.name
        self.version = model.version
        self.control_frequency = model.control_frequency
        self._own_rate = model.control_frequency or DEFAULT_CONTROL_FREQUENCY
        self.max_steps = self._stated_steps()
        checks.whole("hold_steps", model.hold_steps, 1, self.max_steps)
        self.scene = self.folder / model.scene if model.scene else None
        self._setting = Setting(model, self.folder)
        self.success = self._clause("success")
        self.failure = self._clause("failure")
        self.rewards = [compile_reward(call, f"dense_reward[{i}]") for i, call in enumerate(model.dense_reward)]
        self.stages = {stage.name: compile_clause(stage.when, _stage_place(i)) for i, stage in enumerate(model.stages)}

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any], folder: Path | None = None) -> DeclarativeBenchmark:
        """The same as calling the class.

        Args:
            spec: The keys of a spec file.
            folder: What its paths are relative to.
        """
        return cls(spec, folder)

    def _stated_steps(self) -> int:
        """The file's time limit, at its own rate."""
        seconds = self._model.max_seconds
        return self._model.max_steps if seconds is None else steps_in("max_seconds", seconds, self._own_rate)

    def step_limit(self, control_period: float) -> int:
        seconds = self._model.max_seconds
        if seconds is None:
            return self.max_steps
        if self.max_steps != self._stated_steps():  # a program has set it since
            seconds = self.max_steps / self._own_rate
        return steps_in("max_seconds", seconds, 1 / control_period)

    def _clause(self, key: str) -> Condition | None:
        return compile_clause(self.spec[key], key) if key in self.spec else None

    @property
    def supported_robots(self) -> list[str]:
        return list(self._model.supported_robots)

    @property
    def default_robot(self) -> str:
        return self._model.default_robot

    @property
    def instruction(self) -> str:
        return self._model.instruction

    @property
    def wordings(self) -> list[str]:
        return list(self._model.wordings)

    @property
    def vary(self) -> Mapping[str, Any]:
        return copy.deepcopy(self._model.vary)

    @property
    def goal(self) -> Mapping[str, Any]:
        return copy.deepcopy(self._model.goal)

    @property
    def measures_success(self) -> bool:
        return self.success is not None

    def success_hold_steps(self, control_period: float) -> int:
        if seconds := self._model.hold_seconds:
            return math.ceil(seconds / control_period - 1e-9) + 1  # n samples span n - 1 periods
        return self._model.hold_steps

    def prepare_world(self, sim: Simulator) -> None:
        if self.scene:
            host_of(sim).add_scene(str(self.scene), self.default_robot)
        if "terrain" in self.spec:
            before = unwrap(sim.get_state())
            unwrap(sim.set_terrain(self._model.terrain, self._model.difficulty))
            sim._benchmark_props["terrain", ""] = methodcaller("set_terrain", before["terrain"], before["difficulty"])

    def prepare(self, sim: Simulator) -> BenchmarkProtocol:
        self._setting.add_to(sim, _driven_robot(sim).name)
        self._require_clear_robot(sim)
        for place, term in self._terms().items():
            with located(place):
                read_state(sim, term.probe)
        return self.fresh()

    def _require_clear_robot(self, sim: Simulator) -> None:
        """Of what the spec has put around it, or it among. Each draw keeps the objects apart from it."""
        model = self._model
        if model.scene or model.table or "robot" in self.spec:
            start = EpisodeStart(keyframe=model.start.keyframe, joints=model.start.joints)
            drawn = [prop.name for prop in self._setting.props]
            cure = "Move it with the spec's robot: {position: [x, y, z]}, or give it another start."
            host_of(sim).require_clear(_driven_robot(sim).name, start, drawn, cure)

    def fresh(self, **changes: Any) -> DeclarativeBenchmark:
        """The same benchmark, with terms of its own, such as the stage of a staged reward.

        Args:
            **changes: Keys of the spec to replace.
        """
        own = copy.copy(self)
        DeclarativeBenchmark.__init__(own, self.spec | changes, self.folder)
        own.ancestors = self.ancestors
        return own

    def _start_sampler(self, sim: Simulator) -> StartSampler:
        return StartSampler(sim, _driven_robot(sim), self._model.start, self._setting.props)

    def on_episode_start(self, sim: Simulator, rng: random.Random) -> None:
        super().on_episode_start(sim, rng)
        blank = EpisodeStart(parameters=host_of(sim).present_parameters())
        start = self._start_sampler(sim).draw(blank, rng)
        start.place(PublicStage(sim, _driven_robot(sim).name))
        for term in self._terms().values():
            term.reset()

    def on_step(self, sim: Simulator, obs: dict[str, Any], action: Any) -> StepInfo:
        return StepInfo(sum((reward(sim) for reward in self.rewards), 0.0))

    def is_success(self, sim: Simulator) -> bool:
        return self.judge_success(sim)[0]

    def is_failure(self, sim: Simulator) -> bool:
        return self.failure is not None and self.failure(sim)

    def judge_success(self, sim: Simulator) -> tuple[bool, float]:
        return read_state(sim, self.success.judge) if self.success else (False, -1.0)

    def _terms(self) -> dict[str, Term]:
        """By their places in the spec."""
        clauses = {"success": self.success, "failure": self.failure}
        rewards = {f"dense_reward[{i}]": reward for i, reward in enumerate(self.rewards)}
        stages = {_stage_place(i): condition for i, condition in enumerate(self.stages.values())}
        return {**{place: clause for place, clause in clauses.items() if clause}, **rewards, **stages}


def _stage_place(index: int) -> str:
    return f"stages[{index}].when"


def _driven_robot(sim: Simulator) -> RobotDescription:
    return sim.describe_robot(pick_robot(sim.predicate_robot, sim.list_robots()))
