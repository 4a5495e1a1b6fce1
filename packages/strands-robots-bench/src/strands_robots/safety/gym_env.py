"""Any benchmark as a Gymnasium environment."""

from __future__ import annotations

import contextlib
from typing import Any

import gymnasium
import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.evaluation.references import resolve_benchmark, resolve_robot
from strands_robots.safety.actions import ActionMap
from strands_robots.simulation import BenchmarkProtocol, create_simulation, unwrap
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.capabilities import BODY_STATE
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.factory import DEFAULT_BACKEND
from strands_robots.simulation.policy_runner.judges import BenchmarkJudge
from strands_robots.simulation.policy_runner.settings import check_settings
from strands_robots.simulation.policy_runner.staging import stage

_LARGEST = np.finfo(np.float32).max


class BenchmarkEnv(gymnasium.Env):
    """`benchmark` is a name, a spec file or an instance. An observation is the robot's state and its objects' poses.

    An action has one value in [-1, 1] for each action key: 0 holds the start pose, and the ends are the control's.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": DEFAULT_CONTROL_FREQUENCY}  # noqa: RUF012

    def __init__(
        self,
        benchmark: str | BenchmarkProtocol,
        backend: str = DEFAULT_BACKEND,
        robot: str | None = None,
        control_frequency: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        arguments = {key: value for key, value in locals().items() if key != "self"}
        self.render_mode = checks.optional(checks.choice, "render_mode", render_mode, ["rgb_array"])
        self.spec = gymnasium.envs.registration.EnvSpec("strands_robots/Benchmark-v0", type(self), kwargs=arguments)
        task = (
            benchmark if isinstance(benchmark, BenchmarkProtocol) else find_benchmark(resolve_benchmark(str(benchmark)))
        )
        rate = task.control_frequency if control_frequency is None else control_frequency
        settings = check_settings(control_frequency=rate)
        self.metadata = self.metadata | {"render_fps": settings.hz}
        self._step_limit = task.step_limit(settings.period)
        with contextlib.ExitStack() as undo:
            self.sim = sim = undo.enter_context(create_simulation(backend))
            unwrap(sim.create_world())
            if robot is not None:
                unwrap(sim.add_robot(**resolve_robot(robot, None)))
            with stage(sim, task, add_robot=True):
                self._robot, self._task = sim.list_robots()[0], task.prepare(sim)
            self._period, self._ratio = 1 / settings.hz, settings.ratio(sim.physics_timestep())
            self._objects: list[str] = []
            self._begin(0)
            self._objects = list(unwrap(sim.list_objects())["objects"]) if BODY_STATE in sim.capabilities() else []
            description = sim.describe_robot(self._robot)
            pose = {**description.ball_joints, **self._state}
            self._map = ActionMap.of(description, np.array([a.holding(pose) for a in description.actuators]), None)
            self.action_space = gymnasium.spaces.Box(-1.0, 1.0, self._map.home.shape, np.float32)
            self.observation_space = gymnasium.spaces.Box(-_LARGEST, _LARGEST, self._observe().shape, np.float32)
            self._over = True
            undo.pop_all()

    def _begin(self, seed: int) -> Any:
        unwrap(self.sim.reset())
        self._judge, self._steps, self._over = BenchmarkJudge(self.sim, self._task), 0, False
        self._judge.set_up(seed, self._period)
        return self._observe()

    def _observe(self) -> Any:
        self._state = self._judge.augment(self.sim.get_observation(self._robot, skip_images=True))
        poses = (unwrap(self.sim.get_body_state(name)) for name in self._objects)
        numbers = [value for value in self._state.values() if np.asarray(value).dtype.kind in "fiub"]
        return np.hstack([*map(np.ravel, numbers), *(pose["position"] + pose["quaternion"] for pose in poses)]).astype(
            np.float32
        )

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """With an episode's seed from an evaluation's report, it starts as that episode did."""
        super().reset(seed=seed)
        return self._begin(int(self.np_random.integers(2**32)) if seed is None else seed), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The reward is the benchmark's dense reward. `info` has `is_success`, `is_failure` and `margin`."""
        if self._over:
            raise StateError("No episode is running. Call reset.")
        values = np.array(checks.vector("action", action, len(self._map.home)))
        controls, judge = self._map.controls(values).tolist(), self._judge
        substeps = round((self._steps + 1) * self._ratio) - round(self._steps * self._ratio)
        unwrap(self.sim.send_action(controls, self._robot, substeps))
        self._steps, judge.reward = self._steps + 1, 0.0
        terminated = bool(judge.after_step(self._state, controls))
        truncated = not terminated and self._steps >= self._step_limit
        self._over = terminated or truncated
        info = {"is_success": judge.success, "is_failure": judge.failure, "margin": judge.margin}
        return self._observe(), judge.reward, terminated, truncated, info

    def render(self) -> Any:
        return self.sim.get_frame()[0] if self.render_mode else None

    def close(self) -> None:
        self.sim.cleanup()
