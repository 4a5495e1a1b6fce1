"""What the single and the vector environment have in common."""

from __future__ import annotations

import dataclasses
from typing import Any

from gymnasium.envs.registration import EnvSpec

from strands_robots.gym.registration import ANY_BENCHMARK, ENTRY_POINTS
from strands_robots.gym.setting import Setting
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.env import EpisodeStart

NO_EPISODE = "No episode is running. Call reset."


def next_seed(generator: Any) -> int:
    """That of an episode for which `reset` is given none."""
    return int(generator.integers(2**32))


def start_info(start: EpisodeStart) -> dict[str, Any]:
    """What `info` says of an episode's variations."""
    info = {"variations": dict(start.variations), "instruction": start.instruction}
    return {key: value for key, value in info.items() if value}


class Described:
    """The attributes that say what an environment runs."""

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": DEFAULT_CONTROL_FREQUENCY}  # noqa: RUF012

    def _describe(self, setting: Setting, max_episode_steps: int, arguments: dict[str, Any]) -> None:
        self.render_mode = setting.options.render_mode
        self.metadata = self.metadata | {"render_fps": setting.control_frequency}
        self.task_description = setting.instruction
        self.max_episode_steps = max_episode_steps
        self._is_repeatable = setting.sim.REPEATABLE
        self.spec = EnvSpec(ANY_BENCHMARK, kwargs=arguments, **ENTRY_POINTS)

    @property
    def spec(self) -> Any:
        """Gymnasium's `EnvSpec`, with the step limit at this rate, and `nondeterministic` as the engine is."""
        return self._spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        """`gymnasium.make` sets the registered one, which knows neither."""
        known = {"max_episode_steps": self.max_episode_steps, "nondeterministic": not self._is_repeatable}
        self._spec = spec and dataclasses.replace(spec, **known)
