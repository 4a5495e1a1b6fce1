"""The functions that LeRobot asks of an environment's `env.py`. It may load this file in a worker process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import PDGains
from strands_robots.evaluation.references import open_benchmark
from strands_robots.gym.setting import LEROBOT, default_frequency
from strands_robots.gym.trees import space_of
from strands_robots.gym.vector import BenchmarkVectorEnv
from strands_robots.interfaces import Interface, load_interface
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.seeds import episode_seed

_VIDEO_WIDTH = 320
_VIDEO_HEIGHT = 240
_MASTER_SEED = 0
"""That of `strands-robots eval`."""


class LeRobotVectorEnv(BenchmarkVectorEnv):
    """LeRobot's seeds count up by episode, so the seed N starts episode N of `strands-robots eval`.

    LeRobot films an observation's first image and fails without one, so with no camera the free one is observed.
    """

    def __init__(
        self,
        benchmark: str,
        num_envs: int,
        *,
        action_columns: Sequence[str] | None = None,
        pd_gains: Mapping[str, Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        options["pd_gains"] = {key: PDGains(**gains) for key, gains in (pd_gains or {}).items()}
        super().__init__(benchmark, num_envs, autoreset_mode=AutoresetMode.DISABLED, format=LEROBOT, **options)
        self._require_actions(action_columns)
        self.task = benchmark
        self._max_episode_steps = self.max_episode_steps
        self._has_cameras = "pixels" in self.single_observation_space.spaces
        if not self._has_cameras:
            pixels = space_of({DEFAULT_CAMERA: _blank_frames(1)[0]})
            self.single_observation_space = spaces.Dict([("pixels", pixels), *self.single_observation_space.items()])
            self.observation_space = batch_space(self.single_observation_space, num_envs)

    def _require_actions(self, columns: Sequence[str] | None) -> None:
        """LeRobot compares only their number."""
        robot = self._pool.setting.robot
        keys = [actuator.key for actuator in robot.actuators]
        if columns is not None and list(columns) != keys:
            self.close()
            raise ArgumentError(
                f"The policy was trained on the actions {', '.join(columns)}, and {robot.name!r} has "
                f"{', '.join(keys)}. Name its robot with --env.robot, or give an --env.interface."
            )

    def _episode_seed(self, env: int, seed: int | None) -> int:
        return super()._episode_seed(env, None if seed is None else episode_seed(_MASTER_SEED, seed))

    def _observe(self) -> Any:
        observations = super()._observe()
        if self._has_cameras:
            return observations
        frames = _blank_frames(self.num_envs)  # LeRobot reads none of an episode that is over
        running = np.flatnonzero(self._is_running)
        for env, frame in zip(running, self._pool.render(running, (_VIDEO_WIDTH, _VIDEO_HEIGHT)), strict=True):
            frames[env] = frame
        return {"pixels": {DEFAULT_CAMERA: frames}, **observations}


def _blank_frames(count: int) -> Any:
    return np.zeros((count, _VIDEO_HEIGHT, _VIDEO_WIDTH, 3), np.uint8)


def vector_env_fns(
    task: str, n_envs: int, spec_files: Mapping[str, str], **options: Any
) -> dict[str, dict[int, Callable[[], LeRobotVectorEnv]]]:
    """For each benchmark, what builds its environments."""
    return {
        name: {0: functools.partial(LeRobotVectorEnv, spec_files.get(name, name), n_envs, **options)}
        for name in task.split(",")
    }


def sim_settings(task: str, spec_files: Mapping[str, str], **options: Any) -> dict[str, Any]:
    """What LeRobot is to know of one benchmark before it is built."""
    interface = load_interface(options["interface"]) if options["interface"] else None
    fps = options["control_frequency"] or default_frequency(open_benchmark(spec_files.get(task, task)), interface)
    video_rate = int(fps) if fps == int(fps) else Fraction(fps).limit_denominator(1001)  # its encoder takes no float
    return {"fps": video_rate, "control_mode": _control_mode(interface)}


def _control_mode(interface: Interface | None) -> str:
    terms = (interface.action if interface else None) or []
    if any(term.mode != "position" for term in terms):
        return "delta"
    return "eef_pose" if any(term.term == "tool_position" for term in terms) else "position"
