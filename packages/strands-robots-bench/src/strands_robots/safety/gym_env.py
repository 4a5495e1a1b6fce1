"""Any benchmark as a Gymnasium environment."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import gymnasium
import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.evaluation.references import resolve_benchmark, resolve_robot
from strands_robots.safety.actions import ActionMap, SingleActionMap
from strands_robots.safety.engines import create_engine
from strands_robots.simulation import BenchmarkProtocol, unwrap
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.benchmark_spec import stage
from strands_robots.simulation.capabilities import BODY_STATE
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.env import Env, ObservationSpec, PythonTask, SubstepSchedule, host_of
from strands_robots.simulation.factory import DEFAULT_BACKEND

_LARGEST = np.finfo(np.float32).max
_ROBOT_ALONE = ObservationSpec()


class BenchmarkEnv(gymnasium.Env):
    """An observation is the robot's state, the objects' poses, and the positions of their joints.

    An action has one value in [-1, 1] for each action key: 0 holds the start pose, and the ends are the control's.

    Args:
        benchmark: A name, a spec file or an instance.
        backend: The engine, as `NAME[:KEY=VALUE]`.
        robot: A model's name or file. By default, the benchmark's.
        control_frequency: In Hz. By default the benchmark's, or 50.
        render_mode: `rgb_array`, or None.
        backend_options: Arguments for the engine's constructor.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": DEFAULT_CONTROL_FREQUENCY}  # noqa: RUF012

    def __init__(
        self,
        benchmark: str | BenchmarkProtocol,
        backend: str = DEFAULT_BACKEND,
        robot: str | None = None,
        control_frequency: float | None = None,
        render_mode: str | None = None,
        backend_options: Mapping[str, Any] | None = None,
    ) -> None:
        arguments = {
            "benchmark": benchmark,
            "backend": backend,
            "robot": robot,
            "control_frequency": control_frequency,
            "render_mode": render_mode,
            "backend_options": backend_options,
        }
        self.spec = gymnasium.envs.registration.EnvSpec("strands_robots/Benchmark-v0", type(self), kwargs=arguments)
        self.render_mode = checks.optional(checks.choice, "render_mode", render_mode, ["rgb_array"])
        if not isinstance(benchmark, BenchmarkProtocol):
            benchmark = find_benchmark(resolve_benchmark(str(benchmark)))
        if control_frequency is None:
            control_frequency = benchmark.control_frequency or DEFAULT_CONTROL_FREQUENCY
        rate = checks.control_frequency("control_frequency", control_frequency)
        self.metadata = self.metadata | {"render_fps": rate}
        with contextlib.ExitStack() as undo:
            self.sim = sim = undo.enter_context(create_engine(backend, backend_options))
            self.spec.nondeterministic = not sim.REPEATABLE
            unwrap(sim.create_world())
            if robot is not None:
                unwrap(sim.add_robot(**resolve_robot(robot, None)))
            with stage(sim, benchmark) as staged:
                host = host_of(sim)
                task = staged.task(rate)
                host.watch_contacts(task.terms)
                self._env = Env(host.own_world(staged.robot), task, SubstepSchedule(rate, sim.physics_timestep()))
            self._define_spaces(staged.robot)
            undo.pop_all()

    def _define_spaces(self, robot: str) -> None:
        """They follow from the first start."""
        self._env.reset([0], [self._env.draw_start(0)])
        self._is_over = True
        self._gives_lists = isinstance(self._env.task, PythonTask)  # its on_step is given the controls as a list
        objects = unwrap(self.sim.list_objects())["objects"] if BODY_STATE in self.sim.capabilities() else {}
        self._jointed_objects = [name for name, facts in objects.items() if facts.get("joints")]
        self._object_poses = ObservationSpec(bodies=tuple(objects), body_velocities=False)
        description = self.sim.describe_robot(robot)
        observation = self._env.observe(0, _ROBOT_ALONE)
        self._is_flat = not self._gives_lists and all(type(value) is float for value in observation.values())
        pose = {**description.ball_joints, **observation}
        home = np.array([actuator.holding(pose) for actuator in description.actuators])
        keys = [actuator.key for actuator in description.actuators]
        self._action_map = SingleActionMap(keys, ActionMap.of(description, home, None))
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, home.shape, np.float32)
        self.observation_space = gymnasium.spaces.Box(-_LARGEST, _LARGEST, self._observe().shape, np.float32)

    def _observe(self) -> Any:
        values = self._env.observe(0, _ROBOT_ALONE).values()
        numbers: list[float] = list(values) if self._is_flat else _flattened(values)
        for vector in self._env.observe_bodies(0, self._object_poses).values():
            numbers += vector
        for name in self._jointed_objects:
            numbers += [joint["position"] for joint in unwrap(self.sim.get_robot_state(name))["state"].values()]
        return np.fromiter(numbers, np.float32, len(numbers))

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode.

        Args:
            seed: With an episode's seed from an evaluation's report, it starts as that episode did.
            options: None is read.
        """
        super().reset(seed=seed)
        episode_seed = int(self.np_random.integers(2**32)) if seed is None else seed
        self._env.reset([0], [self._env.draw_start(episode_seed)])
        self._is_over = False
        return self._observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The reward is the benchmark's dense reward. `info` has `is_success`, `is_failure` and `margin`.

        Args:
            action: A value in [-1, 1] for each action key.
        """
        if self._is_over:
            raise StateError("No episode is running. Call reset.")
        env = self._env
        controls = self._action_map.controls(action)
        if faults := env.advance({0: list(controls.values()) if self._gives_lists else controls}):
            raise faults[0].error
        self._is_over = bool(env.score())
        scorer = env.scorer
        info = {"is_success": scorer.success, "is_failure": scorer.failure, "margin": scorer.margin_of(0)}
        return self._observe(), scorer.reward, scorer.terminated, self._is_over and not scorer.terminated, info

    def render(self) -> Any:
        return self.sim.get_frame()[0] if self.render_mode else None

    def close(self) -> None:
        self.sim.cleanup()


def _flattened(values: Iterable[Any]) -> list[float]:
    """The numbers among an observation's values. A Python benchmark may add anything to them."""
    numbers: list[float] = []
    for value in values:
        if type(value) is float:
            numbers.append(value)
        elif type(value) is list and value and type(value[0]) is float:
            numbers += value
        elif (array := np.asarray(value)).dtype.kind in "fiub":
            numbers += array.ravel().tolist()
    return numbers
