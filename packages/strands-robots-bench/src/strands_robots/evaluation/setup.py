"""What decides an evaluation's episodes, and an engine that runs them."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.evaluation import references
from strands_robots.evaluation.fingerprint import Fingerprint, take_fingerprint
from strands_robots.simulation import SimEngine, create_simulation, result_json, result_text, unwrap


@dataclasses.dataclass(frozen=True)
class Setup:
    """The words of a command line, so that another process can do the same from them."""

    benchmark: str
    backend: str
    robot: str | None
    base: str | None
    policy: str
    policy_option: Sequence[str]
    seed: int
    control_frequency: float | None

    def __post_init__(self) -> None:
        checks.seed("--seed", self.seed)
        if self.base and self.robot is None:
            raise ArgumentError("--base says how --robot is held, so it needs --robot.")


class Evaluator:
    """A set-up with its names resolved. Inside `opened` it has an engine."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.name = references.resolve_benchmark(setup.benchmark)
        self.backend, options = references.split_options(setup.backend)
        self._backend_options = references.parse_options(options)
        self._reference, options = references.split_options(setup.policy)
        config = references.parse_options([*setup.policy_option, *options])
        self._policy = references.resolve_policy(self._reference, config, setup.seed)
        self.sim: SimEngine | None = None

    def fingerprint(self) -> Fingerprint:
        """What the names stand for on this machine."""
        setup = self.setup
        return take_fingerprint(self.name, setup.benchmark, self.backend, setup.robot, self._reference, self._policy)

    @contextlib.contextmanager
    def opened(self, **defaults: Any) -> Iterator[SimEngine]:
        """An engine with a world, and with the robot if one is named."""
        with create_simulation(self.backend, **defaults | self._backend_options) as sim:
            unwrap(sim.create_world())
            if self.setup.robot is not None:
                unwrap(sim.add_robot(**references.resolve_robot(self.setup.robot, self.setup.base)))
            self.sim = sim
            try:
                yield sim
            finally:
                self.sim = None

    def run(self, indices: Sequence[int], **options: Any) -> dict[str, Any]:
        """The report of these episodes. It raises if none could begin; a later error is in the report."""
        assert self.sim
        arguments: Mapping[str, Any] = {"seed": self.setup.seed, "control_frequency": self.setup.control_frequency}
        result = self.sim.evaluate_benchmark(self.name, **self._policy, **arguments, episode_indices=indices, **options)
        if "episodes" not in (report := result_json(result)):
            raise StateError(result_text(result))
        return report
