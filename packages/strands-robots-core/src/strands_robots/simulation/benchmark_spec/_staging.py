"""Sets a benchmark's scene on an engine, and makes a `Task` of it."""

from __future__ import annotations

import contextlib
import functools
import random
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.benchmark import BenchmarkProtocol
from strands_robots.simulation.benchmark_spec._declarative import DeclarativeBenchmark
from strands_robots.simulation.benchmark_spec._sampler import StartSampler
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.env import ClauseTask, EpisodeStart, PythonTask, Task, Variations, host_of
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.simulation.variations import Subject


class StagedBenchmark:
    """A benchmark whose scene is in an engine's world. `stage` makes one.

    Args:
        sim: The engine.
        robot: The name of the robot to drive, which is kept as the attribute `robot`.
        benchmark: The benchmark as it was registered.
    """

    def __init__(self, sim: Simulator, robot: str, benchmark: BenchmarkProtocol) -> None:
        self.robot = robot
        self._sim = sim
        self._given = benchmark
        self.benchmark = benchmark.prepare(sim)
        """The instance that runs the episodes."""
        self.variations: Variations | None = None
        """The benchmark's own `vary` and the caller's, if there are any. Its tasks have them."""

    @property
    def subject(self) -> Subject:
        """It, as variations see it."""
        from strands_robots.simulation.variations import Subject

        return Subject(self._sim, self.robot, self.benchmark, starts_are_data=self.is_data)

    @contextlib.contextmanager
    def _varied(self, vary: Mapping[str, Any] | None) -> Iterator[None]:
        wanted = checks.mapping("The benchmark's vary", self._given.vary)
        wanted |= checks.optional(checks.mapping, "vary", vary) or {}
        if not wanted:
            yield
            return
        from strands_robots.simulation.variations import applied

        with applied(wanted, self.subject) as self.variations:
            yield

    @property
    def is_data(self) -> bool:
        """Whether a spec says it all. A subclass of `DeclarativeBenchmark` may have code of its own."""
        return type(self.benchmark) is DeclarativeBenchmark

    @functools.cached_property
    def sampler(self) -> StartSampler:
        """What draws the starts of a benchmark that `is_data`. Its first use resets the engine's world."""
        assert isinstance(self.benchmark, DeclarativeBenchmark)
        unwrap(self._sim.reset())
        return self.benchmark._start_sampler(self._sim)

    def task(self, control_frequency: float) -> Task:
        """The benchmark as an `Env` runs it.

        Args:
            control_frequency: The rate in Hz, in which its times are counted.
        """
        benchmark = self.benchmark
        max_steps = self._given.step_limit(1 / control_frequency)
        hold_steps = benchmark.success_hold_steps(1 / control_frequency)
        if hold_steps > max_steps:
            raise ArgumentError(
                f"Success must hold for {hold_steps} steps, and an episode has max_steps = {max_steps}."
            )
        task: Task
        if self.is_data:
            task = _SpecTask(self, max_steps, hold_steps)
        else:
            task = PythonTask(self._sim, benchmark, max_steps, hold_steps)
        task.variations = self.variations
        return task


class _SpecTask(ClauseTask):
    def __init__(self, staged: StagedBenchmark, max_steps: int, hold_steps: int) -> None:
        benchmark = staged.benchmark
        assert isinstance(benchmark, DeclarativeBenchmark)
        super().__init__(
            max_steps, benchmark.success, benchmark.failure, benchmark.rewards, hold_steps, benchmark.stages
        )
        self._staged = staged

    def draw_start(self, start: EpisodeStart, rng: random.Random) -> EpisodeStart:
        return self._staged.sampler.draw(start, rng)


@contextlib.contextmanager
def stage(
    sim: Simulator, benchmark: BenchmarkProtocol, robot_name: str | None = None, vary: Mapping[str, Any] | None = None
) -> Iterator[StagedBenchmark]:
    """Remove what the last benchmark added, and set this one's scene. An exception inside takes it out again.

    Args:
        sim: An engine with a world.
        benchmark: Its scene, terrain, objects and cameras are added.
        robot_name: The robot to drive. With None it is the world's only one, or else the benchmark's is added.
        vary: Variations, as for `evaluate_benchmark`. They beat the benchmark's own.
    """
    checks.integer("The benchmark's max_steps", benchmark.max_steps)
    had_robots = True
    try:
        _remove_props(sim)
        had_robots = bool(sim.list_robots())
        benchmark.prepare_world(sim)
        if robot_name is None and not sim.list_robots():
            unwrap(sim.add_robot(benchmark.default_robot, data_config=benchmark.default_robot))
        robot = pick_robot(robot_name, sim.list_robots())
        sim.bind_predicate_robot(robot)
        benchmark.check_robot(sim)
        staged = StagedBenchmark(sim, robot, benchmark)
        host_of(sim).adopt_props()
        with staged._varied(vary):
            yield staged
    except Exception:
        _remove_props(sim)
        if not had_robots and benchmark.default_robot in sim.list_robots():
            sim.remove_robot(benchmark.default_robot)
        raise


def _remove_props(sim: Simulator) -> None:
    if sim._benchmark_props:
        host_of(sim).shelve_parameters()
    while sim._benchmark_props:
        _, remove = sim._benchmark_props.popitem()
        remove(sim)
