"""The functions that LeRobot asks of an environment's `env.py`. It may load this file in a worker process."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

from gymnasium.vector import AutoresetMode

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import PDGains
from strands_robots.evaluation.references import open_benchmark
from strands_robots.gym.setting import LEROBOT, default_frequency
from strands_robots.gym.vector import BenchmarkVectorEnv
from strands_robots.interfaces import Interface, load_interface
from strands_robots.simulation.cameras import DEFAULT_CAMERA
from strands_robots.simulation.env import keys
from strands_robots.simulation.seeds import episode_seed

_VIDEO_SIZE = (320, 240)
_MASTER_SEED = 0
"""That of `strands-robots eval`."""
_CURES = {
    "actions": "Name its robot with --env.robot, or give an --env.interface.",
    "objects": "Name its benchmark with --env.task.",
    "cameras": "Name its spec file with --env.task, or choose the standard views with --env.cameras.",
}


class LeRobotVectorEnv(BenchmarkVectorEnv):
    """LeRobot's seeds count up by episode, so the seed N starts episode N of `strands-robots eval`.

    LeRobot films an observation's first image and fails without one, so with no camera the free one is observed.
    """

    def __init__(
        self,
        benchmark: str,
        num_envs: int,
        *,
        needs: Mapping[str, Sequence[str]] | None = None,
        pd_gains: Mapping[str, Mapping[str, Any]] | None = None,
        **options: Any,
    ) -> None:
        options["pd_gains"] = {key: PDGains(**gains) for key, gains in (pd_gains or {}).items()}
        if not _has_camera(options):
            options["cameras"] = {DEFAULT_CAMERA: _VIDEO_SIZE}
        super().__init__(benchmark, num_envs, autoreset_mode=AutoresetMode.DISABLED, format=LEROBOT, **options)
        self._require(needs or {})
        self._require_one_wording()
        self.task = benchmark
        self._max_episode_steps = self.max_episode_steps

    def _require(self, needs: Mapping[str, Sequence[str]]) -> None:
        """LeRobot compares only sizes. A standard view is not the dataset's camera because it has that one's name."""
        setting = self._pool.setting
        cameras = setting.bound.cameras if setting.bound else {}
        present = {
            "actions": [actuator.key for actuator in setting.robot.actuators],
            "objects": sorted(self._pool.first.observer.objects.names),
            "cameras": [name for name, camera in cameras.items() if not camera.is_standard],
        }
        for kind, cure in _CURES.items():
            if needs.get(kind) and list(needs[kind]) != present[kind]:
                self.close()
                raise ArgumentError(
                    f"The policy was trained with the {kind} {', '.join(needs[kind])}, and here there are: "
                    f"{', '.join(present[kind]) or 'none'}. {cure}"
                )

    def _require_one_wording(self) -> None:
        variations = self._pool.setting.task.variations
        if self.num_envs > 1 and variations and isinstance(variations.given.get(keys.WORDING), list):
            self.close()
            raise ArgumentError(
                "LeRobot gives a whole batch one instruction. Vary the wording with --eval.batch_size=1, or choose one."
            )

    def _episode_seed(self, env: int, seed: int | None) -> int:
        return super()._episode_seed(env, None if seed is None else episode_seed(_MASTER_SEED, seed))


def _has_camera(options: Mapping[str, Any]) -> bool:
    if options["cameras"] is None and options["interface"]:
        return bool(load_interface(options["interface"]).cameras)
    return bool(options["cameras"])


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
