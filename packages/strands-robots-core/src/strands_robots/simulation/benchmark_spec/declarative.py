"""A benchmark that is only data."""

from __future__ import annotations

import copy
import math
import random
from collections.abc import Mapping
from operator import methodcaller
from pathlib import Path
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.datafile import check_size, located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.benchmark import BenchmarkProtocol, StepInfo
from strands_robots.simulation.benchmark_spec.setting import Setting
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY, steps_in
from strands_robots.simulation.entities import make_world
from strands_robots.simulation.model_registry import canonical_name
from strands_robots.simulation.predicates import Condition, compile_clause, compile_reward, read_state
from strands_robots.simulation.predicates.state import pick_robot
from strands_robots.simulation.predicates.terms import Term
from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine

_KEYS = (
    *("name", "version", "instruction", "goal", "default_robot", "supported_robots"),
    *("max_steps", "max_seconds", "control_frequency"),
    *("scene", "terrain", "difficulty", "objects", "cameras", "start"),
    *("success", "hold_steps", "hold_seconds", "failure", "dense_reward"),
)


class DeclarativeBenchmark(BenchmarkProtocol):
    """A benchmark compiled from a spec. `success`, `failure` and `rewards` are its terms."""

    def __init__(self, spec: Mapping[str, Any], folder: Path | None = None) -> None:
        check_size(spec)
        given = checks.mapping("benchmark", spec, _KEYS)
        self.spec = copy.deepcopy(given)
        self.folder = folder or Path.cwd()
        spec = checks.mapping("The benchmark", self.spec, required=("name", "default_robot"))
        self.name = checks.name("name", spec["name"])
        self.version = _version(spec.get("version", 1))
        self._read_timing(spec)
        self._instruction = checks.text("instruction", spec.get("instruction", ""))
        self._goal = checks.mapping("goal", spec.get("goal", {}))
        self._default_robot = checks.name("default_robot", spec["default_robot"])
        self._supported = checks.names("supported_robots", spec.get("supported_robots", []))
        if self._supported and canonical_name(self._default_robot) not in map(canonical_name, self._supported):
            raise ArgumentError(f"default_robot {self._default_robot!r} is not among supported_robots.")
        scene = checks.optional(checks.path, "scene", spec.get("scene"))
        self.scene = self.folder / scene if scene else None
        self._ground = make_world(None, None, True, spec.get("terrain"), spec.get("difficulty", 1.0))
        self._setting = Setting.parse(spec, self.folder)
        self.success = self._clause("success")
        self.failure = self._clause("failure")
        calls = checks.sequence("dense_reward", spec.get("dense_reward", []))
        self.rewards = [compile_reward(call, f"dense_reward[{i}]") for i, call in enumerate(calls)]
        if "hold_steps" in spec and "hold_seconds" in spec:
            raise ArgumentError("Give hold_steps or hold_seconds, not both.")
        self._hold_steps = checks.whole("hold_steps", spec.get("hold_steps", 1), 1, self.max_steps)
        self._hold_seconds = checks.number("hold_seconds", spec.get("hold_seconds", 0), 0, checks.MAX_COUNT)

    @classmethod
    def from_dict(cls, spec: Mapping[str, Any], folder: Path | None = None) -> DeclarativeBenchmark:
        """Compile a spec. Raises `ValueError` with the key that is wrong."""
        return cls(spec, folder)

    def _read_timing(self, spec: Mapping[str, Any]) -> None:
        """`max_steps` is the limit at the spec's own rate."""
        if "max_steps" in spec and "max_seconds" in spec:
            raise ArgumentError("Give max_steps or max_seconds, not both.")
        self.control_frequency = checks.optional(
            checks.control_frequency, "control_frequency", spec.get("control_frequency")
        )
        self._own_rate = self.control_frequency or DEFAULT_CONTROL_FREQUENCY
        self._max_seconds = checks.optional(checks.positive, "max_seconds", spec.get("max_seconds"))
        if self._max_seconds is None:
            self.max_steps = checks.whole("max_steps", spec.get("max_steps", 300))
        else:
            self.max_steps = steps_in("max_seconds", self._max_seconds, self._own_rate)

    def step_limit(self, control_period: float) -> int:
        if self._max_seconds is None:
            return self.max_steps
        is_as_read = self.max_steps == steps_in("max_seconds", self._max_seconds, self._own_rate)
        seconds = self._max_seconds if is_as_read else self.max_steps / self._own_rate
        return steps_in("max_seconds", seconds, 1 / control_period)

    def _clause(self, key: str) -> Condition | None:
        return compile_clause(self.spec[key], key) if key in self.spec else None

    @property
    def supported_robots(self) -> list[str]:
        return list(self._supported)

    @property
    def default_robot(self) -> str:
        return self._default_robot

    @property
    def instruction(self) -> str:
        return self._instruction

    @property
    def goal(self) -> Mapping[str, Any]:
        return copy.deepcopy(self._goal)

    @property
    def measures_success(self) -> bool:
        return self.success is not None

    def success_hold_steps(self, control_period: float) -> int:
        if self._hold_seconds:
            return math.ceil(self._hold_seconds / control_period - 1e-9) + 1  # n samples span n - 1 periods
        return self._hold_steps

    def prepare_world(self, sim: SimEngine) -> None:
        if self.scene:
            unwrap(sim._stage_scene(str(self.scene)))
        if "terrain" in self.spec:
            before = unwrap(sim.get_state())
            unwrap(sim.set_terrain(self._ground.terrain, self._ground.terrain_difficulty))
            sim._benchmark_props["terrain"] = methodcaller("set_terrain", before["terrain"], before["difficulty"])

    def prepare(self, sim: SimEngine) -> BenchmarkProtocol:
        """Set the scene and probe every name. The copy that it returns has reward stages of its own."""
        self._setting.add_to(sim, _driven(sim))
        for place, term in self._terms().items():
            with located(place):
                read_state(sim, term.probe)
        return self.fresh()

    def fresh(self, **changes: Any) -> DeclarativeBenchmark:
        """The same benchmark, with terms of its own, and with these keys of its spec replaced."""
        own = copy.copy(self)
        DeclarativeBenchmark.__init__(own, self.spec | changes, self.folder)
        return own

    def on_episode_start(self, sim: SimEngine, rng: random.Random) -> None:
        super().on_episode_start(sim, rng)
        self._setting.start_episode(sim, _driven(sim), rng)
        for term in self._terms().values():
            term.reset()

    def on_step(self, sim: SimEngine, obs: dict[str, Any], action: Any) -> StepInfo:
        return StepInfo(read_state(sim, lambda state: sum((float(r.value(state)[0]) for r in self.rewards), 0.0)))

    def is_success(self, sim: SimEngine) -> bool:
        return self.judge_success(sim)[0]

    def is_failure(self, sim: SimEngine) -> bool:
        return self.failure is not None and self.failure(sim)

    def judge_success(self, sim: SimEngine) -> tuple[bool, float]:
        return read_state(sim, self.success.judge_first) if self.success else (False, -1.0)

    def _terms(self) -> dict[str, Term]:
        clauses = {"success": self.success, "failure": self.failure}
        rewards = {f"dense_reward[{i}]": reward for i, reward in enumerate(self.rewards)}
        return {**{place: clause for place, clause in clauses.items() if clause}, **rewards}


def _version(given: object) -> int | str:
    """YAML reads 1.10 as the number 1.1, so a version with a dot must be a string."""
    if isinstance(given, str):
        return checks.name("version", given)
    return checks.integer("version (a whole number, or text in quotes)", given, 0)


def _driven(sim: SimEngine) -> RobotDescription:
    return sim.describe_robot(pick_robot(sim.predicate_robot, sim.list_robots()))
