"""What decides an evaluation's episodes, and an engine that runs them."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.evaluation import references, stopping
from strands_robots.evaluation.evidence import Evidence
from strands_robots.evaluation.fingerprint import Fingerprint, take_fingerprint
from strands_robots.evaluation.log import Entry, make_entry
from strands_robots.evaluation.watchdog import DEFAULT_TIMEOUT_S, watchdog
from strands_robots.policies import Policy
from strands_robots.policies.factory import provider_class
from strands_robots.simulation import SimEngine, create_simulation, result_json, result_text, unwrap
from strands_robots.simulation.factory import load_backend
from strands_robots.simulation.policy_runner import PolicyRequest, Trace
from strands_robots.simulation.seeds import borrowed_generators, seed_globals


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
    interface: dict[str, Any] | None = None
    """What its file or preset holds, so that a change to it shows, and no other process needs the file."""
    horizon: int | None = None
    vary: dict[str, Any] | None = None
    """What `parse_variations` makes of `--vary`."""

    def __post_init__(self) -> None:
        checks.optional(checks.integer, "--horizon", self.horizon)
        checks.seed("--seed", self.seed)
        if self.base and self.robot is None:
            raise ArgumentError("--base says how --robot is held, so it needs --robot.")


@dataclasses.dataclass
class _Held:
    """A policy, and the working directory that it has chosen. Evaluators that share a policy share this."""

    policy: PolicyRequest | Policy
    directory: Path


class Evaluator:
    """A set-up with its names resolved. Inside `opened` it has an engine. Its policy is built once, on first use.

    The process ends if loading or running makes no progress for `timeout` seconds. A `policy` that is given is used
    in place of the one that the set-up names.
    """

    def __init__(
        self,
        setup: Setup,
        timeout: float = DEFAULT_TIMEOUT_S,
        num_envs: int | None = None,
        policy: PolicyRequest | Policy | None = None,
    ) -> None:
        self.setup = setup
        self.timeout = timeout
        self.num_envs = num_envs
        self.name = references.resolve_benchmark(setup.benchmark)
        self.backend, options = references.split_options(setup.backend)
        self.backend_options = references.parse_options(options)
        self.engine_class = load_backend(self.backend)
        self.home = Path.cwd()
        self.evidence = Evidence(self.home, self.engine_class.__module__)
        self.sim: SimEngine | None = None
        self._reference, options = references.split_options(setup.policy)
        config = references.parse_options([*setup.policy_option, *options])
        self._held = _Held(PolicyRequest(self._reference, config) if policy is None else policy, self.home)
        if policy is None:
            with self._running_users_code(), borrowed_generators(setup.seed):
                seed_globals(setup.seed)  # a module may make its network as it is imported
                self._held.policy = references.resolve_policy(self._reference, config)

    @property
    def policy(self) -> PolicyRequest | Policy:
        """The policy, or the request that builds and then keeps it."""
        return self._held.policy

    @property
    def policy_class(self) -> type[Any]:
        """It is known before the policy is built."""
        return provider_class(self.policy.provider) if isinstance(self.policy, PolicyRequest) else type(self.policy)

    def on_benchmark(self, benchmark: str) -> Evaluator:
        """The same set-up on another benchmark. A `HEAVY` policy is loaded once for both, and any other for each.

        They share their `evidence`, since a module that the policy imports is opened only once in a process.
        """
        other = copy.copy(self)
        vars(other).pop("fingerprint", None)
        other.setup = dataclasses.replace(self.setup, benchmark=benchmark)
        other.name = references.resolve_benchmark(benchmark)
        if isinstance(self.policy, PolicyRequest) and not getattr(self.policy_class, "HEAVY", False):
            other._held = _Held(self.policy.another(), self._held.directory)
        return other

    @contextlib.contextmanager
    def _running_users_code(self) -> Iterator[None]:
        """It may hang, open files and change directory. Only the policy stays in the directory that it chose."""
        with watchdog(self.timeout, self.sim), self.evidence.watching(), contextlib.chdir(self._held.directory):
            try:
                yield
            finally:
                with contextlib.suppress(FileNotFoundError):
                    self._held.directory = Path.cwd()

    @functools.cached_property
    def fingerprint(self) -> Fingerprint:
        """What the names stand for on this machine. From now on `evidence` has the files that they name."""
        setup = self.setup
        found = take_fingerprint(self.name, setup.benchmark, self.backend, setup.robot, self._reference, self.policy)
        self.evidence.add(found.policy_files)
        return found

    def load_policy(self) -> None:
        """Build the policy with no engine, so that `evidence` has the files that it loads."""
        if isinstance(self.policy, PolicyRequest):
            with self._running_users_code(), borrowed_generators(self.setup.seed):
                self.policy.build(self.setup.seed, self.num_envs)

    def unload_policy(self) -> None:
        """Free its memory. It is built again if it is needed."""
        if isinstance(self.policy, PolicyRequest):
            self._held.policy = PolicyRequest(self.policy.provider, self.policy.config)

    @contextlib.contextmanager
    def opened(self, **defaults: Any) -> Iterator[SimEngine]:
        """An engine with a world, and with the robot if one is named."""
        with create_simulation(self.backend, **defaults | self.backend_options) as sim:
            unwrap(sim.create_world())
            if self.setup.robot is not None:
                unwrap(sim.add_robot(**references.resolve_robot(self.setup.robot, self.setup.base)))
            self.sim = sim
            try:
                yield sim
            finally:
                self.sim = None

    def run(self, indices: Sequence[int], *, vary: Mapping[str, Any] | None = None, **options: Any) -> dict[str, Any]:
        """The report of these episodes. It raises if none could begin; a later error is in the report.

        `vary` adds to the set-up's variations, or beats them, for this call.
        """
        assert self.sim
        stopping.raise_if_asked()
        if variations := {**(self.setup.vary or {}), **(vary or {})}:
            options["vary"] = variations
        options |= {"seed": self.setup.seed, "control_frequency": self.setup.control_frequency}
        options |= {"interface": self.setup.interface, "execution_horizon": self.setup.horizon}
        options |= {"policy_object": self.policy, "num_envs": self.num_envs, "episode_indices": indices}
        with self._running_users_code(), stopping.at_next_step(self.sim):
            result = self.sim.evaluate_benchmark(self.name, **options)
        if "episodes" not in (report := result_json(result)):
            error = StateError(result_text(result))
            error.details = report
            raise error
        return report

    def stream(
        self,
        indices: Sequence[int],
        deliver: Callable[[Entry], None],
        *,
        whole_traces: bool,
        evidence: bool = True,
        **options: Any,
    ) -> dict[str, Any]:
        """`run`, with each episode delivered as it ends. `evidence` adds the files that the policy has newly used."""

        def on_episode(record: dict[str, Any], trace: Trace) -> None:
            with self.evidence.paused():
                files = self.evidence.take() if evidence else {}
                deliver(make_entry(record, trace, files, whole=whole_traces))

        return self.run(indices, on_episode=on_episode, **options)
