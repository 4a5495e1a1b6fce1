"""What a task is to the evaluation loop, and the registry of tasks."""

from __future__ import annotations

import logging
import random
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from strands_robots.core import checks, plugins
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.overridable import overridable
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.model_registry import canonical_name
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

logger = logging.getLogger(__name__)


class BenchmarkCompatibilityError(ArgumentError):
    """The robot is not one that the benchmark supports."""


@dataclass(frozen=True)
class StepInfo:
    """A step's reward. `done` ends the episode, as neither a success nor a failure."""

    reward: float = 0.0
    done: bool = False
    info: dict[str, Any] = field(default_factory=dict)


class Entities(NamedTuple):
    """The names that a benchmark reads. In `bases`, None is the driven robot."""

    bodies: Sequence[str] = ()
    joints: Sequence[str] = ()
    bases: Sequence[str | None] = ()


class BenchmarkProtocol(ABC):
    """A task. One instance serves every episode, so it should keep no state of its own.

    An episode is `sim.reset`, `policy.reset` and `on_episode_start`; then, after each action,
    `on_step`, `is_failure` and `is_success`.
    """

    max_steps: int = 300
    control_frequency: float | None = None
    """The rate that it runs at, in Hz, unless the caller gives one. None leaves it to the rollout's default."""
    version: int | str = 1
    """Change it when the task changes, since reports carry it."""

    @property
    @abstractmethod
    def supported_robots(self) -> list[str]:
        """Robot names, in any spelling. Empty means any robot."""

    @property
    @abstractmethod
    def default_robot(self) -> str:
        """The robot to add to a world that has none."""

    @abstractmethod
    def on_step(self, sim: Simulator, obs: dict[str, Any], action: Any) -> StepInfo:
        """Score the step that just ran.

        Args:
            sim: The engine, whose world holds the episode.
            obs: The observation that the policy last got.
            action: The action that was applied.
        """

    @abstractmethod
    def is_success(self, sim: Simulator) -> bool:
        """Whether the task is done.

        Args:
            sim: The engine, whose world holds the episode.
        """

    def is_failure(self, sim: Simulator) -> bool:
        """Whether the episode is lost. It is asked before `is_success`.

        Args:
            sim: The engine, whose world holds the episode.
        """
        return False

    @overridable
    def instruction(self) -> str:
        """What the policy is told, unless the caller gives an instruction."""
        return ""

    @overridable
    def wordings(self) -> Sequence[str]:
        """Other ways to say the instruction. The variation `wording` draws from them."""
        return ()

    @overridable
    def vary(self) -> Mapping[str, Any]:
        """Its own variations: by key, a value or a `(low, high)` range. The caller's `vary` overrides them by key."""
        return {}

    @overridable
    def goal(self) -> Mapping[str, Any]:
        """Keywords for the policy, such as `target_velocity`. The caller's `policy_kwargs` override them."""
        return {}

    @overridable
    def measures_success(self) -> bool:
        """False for a task that only has rewards. Its success rate is then None."""
        return True

    def judge_success(self, sim: Simulator) -> tuple[bool, float]:
        """`is_success` with a margin, which is +1 or -1 unless the benchmark knows a distance.

        Args:
            sim: The engine, whose world holds the episode.
        """
        verdict = checks.flag("The result of is_success", self.is_success(sim))
        return verdict, 1.0 if verdict else -1.0

    def step_limit(self, control_period: float) -> int:
        """The most control steps that an episode may take.

        Args:
            control_period: The length of one, in seconds.
        """
        return self.max_steps

    def success_hold_steps(self, control_period: float) -> int:
        """On how many steps in a row success must hold.

        Args:
            control_period: The length of a control step, in seconds.
        """
        return 1

    def augment_observation(self, sim: Simulator, obs: dict[str, Any]) -> dict[str, Any]:
        """The observation that the policy gets.

        Args:
            sim: The engine, whose world holds the episode.
            obs: The robot's own observation.
        """
        return obs

    def referenced_entities(self) -> Entities:
        """Names to look up once the first episode is set up, so that a typo is an error and not a miss."""
        return Entities()

    def prepare_world(self, sim: Simulator) -> None:
        """Load a scene or lay a terrain, once, before the robot is chosen.

        Args:
            sim: The engine. It has a world, and perhaps no robot yet.
        """
        return

    def prepare(self, sim: Simulator) -> BenchmarkProtocol:
        """Set up the scene once, before the policy is built. Returns the instance that runs the episodes.

        Args:
            sim: The engine. It has the robot by now.
        """
        return self

    def on_episode_start(self, sim: Simulator, rng: random.Random) -> None:
        """Set up one episode, drawing only from `rng`. By default, makes sure of a supported robot.

        Args:
            sim: The engine, which has just been reset.
            rng: Seeded by the episode's seed.
        """
        if not sim.list_robots():
            unwrap(sim.add_robot(self.default_robot, data_config=self.default_robot))
        self.check_robot(sim)

    def check_robot(self, sim: Simulator) -> None:
        """Raise `BenchmarkCompatibilityError` unless the driven robot is supported.

        Args:
            sim: The engine, whose world holds the episode.
        """
        if supported := self.supported_robots:
            robot = sim.describe_robot(pick_robot(sim.predicate_robot, sim.list_robots()))
            model = robot.data_config or robot.name
            if canonical_name(model) not in map(canonical_name, supported):
                raise BenchmarkCompatibilityError(f"The benchmark supports {', '.join(supported)}, not {model!r}.")


_registry: dict[str, BenchmarkProtocol] = {}
_lock = threading.Lock()
registry_listeners: list[Callable[[str], None]] = []
"""Each is called with a name once a benchmark has been registered or unregistered under it."""


def _announce(name: str) -> None:
    for listener in registry_listeners:
        listener(name)


def register_benchmark(name: str, benchmark: BenchmarkProtocol) -> None:
    """Register a benchmark. One of the same name is replaced, with a warning.

    Args:
        name: What `evaluate_benchmark` is to call it.
        benchmark: An instance, not a class.
    """
    checks.name("name", name)
    if not isinstance(benchmark, BenchmarkProtocol):
        raise TypeError(f"benchmark must be a BenchmarkProtocol instance, not {type(benchmark).__name__}.")
    with _lock:
        if name in _registry:
            logger.warning("Replaced the benchmark %r.", name)
        _registry[name] = benchmark
    _announce(name)


def unregister_benchmark(name: str) -> BenchmarkProtocol | None:
    """Remove a benchmark and return it; None if there was none.

    Args:
        name: The name that it was registered under.
    """
    with _lock:
        removed = _registry.pop(name, None)
    _announce(name)
    return removed


def get_benchmark(name: str) -> BenchmarkProtocol | None:
    """The registered benchmark, or None.

    Args:
        name: The name that it was registered under.
    """
    with _lock:
        return _registry.get(name)


def find_benchmark(name: str) -> BenchmarkProtocol:
    """The registered benchmark, or else a plugin's. Raises with the list of names."""
    if benchmark := get_benchmark(checks.name("benchmark_name", name)):
        return benchmark
    provided = plugins.collect("strands_robots_benchmarks")
    if name not in provided:
        raise unknown_name("benchmark", name, sorted({*list_benchmarks(), *provided}), plugins.bench_hint())
    loaded: BenchmarkProtocol = provided[name]()
    return loaded


def list_benchmarks() -> dict[str, dict[str, Any]]:
    """A snapshot of the registered benchmarks' metadata, by name."""
    with _lock:
        benchmarks = dict(_registry)
    return {
        name: {
            "class": type(benchmark).__name__,
            "supported_robots": list(benchmark.supported_robots),
            "default_robot": benchmark.default_robot,
            "max_steps": benchmark.max_steps,
            "instruction": benchmark.instruction,
        }
        for name, benchmark in benchmarks.items()
    }
