"""An engine with a benchmark's scene, set up as an environment's options ask."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import os
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, describe_error
from strands_robots.core.robots import PDGains
from strands_robots.evaluation.references import resolve_robot
from strands_robots.gym.cameras import CameraChoice
from strands_robots.gym.engines import create_engine
from strands_robots.gym.registration import benchmark_of
from strands_robots.interfaces import BoundInterface, Interface, InterfaceLike, load_interface
from strands_robots.simulation import BenchmarkProtocol, DeclarativeBenchmark, unwrap
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.env import Env, SubstepSchedule, host_of, standard_views
from strands_robots.simulation.factory import DEFAULT_BACKEND

LEROBOT = "lerobot"


@dataclasses.dataclass(frozen=True)
class Options:
    """See `BenchmarkEnv`."""

    benchmark: str | os.PathLike[str] | BenchmarkProtocol
    backend: str = DEFAULT_BACKEND
    robot: str | None = None
    control_frequency: float | None = None
    render_mode: str | None = None
    backend_options: Mapping[str, Any] | None = None
    cameras: Sequence[str] | Mapping[str, Sequence[int]] | None = None
    interface: InterfaceLike | None = None
    pd_gains: Mapping[str, PDGains] | None = None
    format: str | None = None
    vary: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        checks.optional(checks.choice, "render_mode", self.render_mode, ["rgb_array"])
        checks.optional(checks.choice, "format", self.format, [LEROBOT])
        checks.optional(checks.control_frequency, "control_frequency", self.control_frequency)


def own_instance(benchmark: BenchmarkProtocol) -> BenchmarkProtocol:
    """A Python benchmark may keep what it drew for an episode, so environments that run at once cannot share one."""
    if type(benchmark) is DeclarativeBenchmark:
        return benchmark
    try:
        return copy.deepcopy(benchmark)
    except Exception as error:  # any object may refuse, in its own way
        raise ArgumentError(
            f"Each environment needs its own copy of the benchmark, which cannot be copied ({describe_error(error)}). "
            "Give its class a __deepcopy__, or give each BenchmarkEnv an instance in place of a name."
        ) from error


def default_frequency(benchmark: BenchmarkProtocol, interface: Interface | None) -> float:
    """In Hz."""
    declared = interface.control_frequency if interface else None
    return declared or benchmark.control_frequency or DEFAULT_CONTROL_FREQUENCY


class Setting:
    """`bound` has the interface, or the cameras alone. It is None if there is neither."""

    def __init__(self, options: Options) -> None:
        self.options = options
        benchmark = options.benchmark
        if not isinstance(benchmark, BenchmarkProtocol):
            benchmark = own_instance(benchmark_of(str(benchmark)))
        self.instruction = benchmark.instruction
        cameras = CameraChoice(options.cameras)
        self.free_camera_size = cameras.free_size
        interface = None if options.interface is None else load_interface(options.interface)
        self.control_frequency = options.control_frequency or default_frequency(benchmark, interface)
        with contextlib.ExitStack() as stack:
            sim = stack.enter_context(create_engine(options.backend, options.backend_options))
            self.sim = sim
            self.host = host_of(sim)
            unwrap(sim.create_world())
            if options.robot is not None:
                unwrap(sim.add_robot(**resolve_robot(options.robot, None)))
            self._staged = stack.enter_context(stage(sim, benchmark, vary=options.vary))
            self.robot = sim.describe_robot(self._staged.robot)
            self.bound: BoundInterface | None = None
            self._equip(cameras.applied_to(interface, self.robot), stack)
            self.task = self._staged.task(self.control_frequency)
            self.schedule()  # it refuses a rate that the physics cannot keep
            self.close = stack.pop_all().close

    def _equip(self, interface: Interface | None, stack: contextlib.ExitStack) -> None:
        """Install the joint drives, add the standard views, and bind the interface to the robot as it then is."""
        name = self.robot.name
        gains = checks.optional(checks.mapping, "pd_gains", self.options.pd_gains) or {}
        if interface:
            unequipped = BoundInterface(interface, self.robot, self.control_frequency)
            gains = {**unequipped.pd_gains, **gains}
            stack.enter_context(standard_views(self.sim, name, unequipped.cameras.values()))
        if gains:
            unwrap(self.sim.set_joint_drives(gains, name))
        self.robot = self.sim.describe_robot(name)
        if interface:
            self.bound = BoundInterface(interface, self.robot, self.control_frequency)

    def schedule(self) -> SubstepSchedule:
        """A new one."""
        return SubstepSchedule(self.control_frequency, self.sim.physics_timestep())

    @property
    def has_copies(self) -> bool:
        """Whether its episodes can run side by side in one engine."""
        return self._staged.is_data and self.task.reads_batch and not self.host.why_no_copies()

    def in_own_world(self) -> Env:
        """One environment, which is the engine's own world."""
        self.host.watch_contacts(self.task.terms)
        return Env(self.host.own_world(self.robot.name), self.task, self.schedule())

    def in_copies(self, count: int) -> Env:
        """`count` copies of the world. Predicates may have a memory, so each such `Env` gets its own."""
        staged = self._staged
        assert isinstance(staged.benchmark, DeclarativeBenchmark)
        staged.benchmark = staged.benchmark.fresh()
        task = staged.task(self.control_frequency)
        return Env(self.host.copies(self.robot.name, count, task.terms), task, self.schedule())
