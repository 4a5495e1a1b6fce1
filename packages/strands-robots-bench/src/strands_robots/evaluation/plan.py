"""How many episodes a command runs, and how."""

from __future__ import annotations

import dataclasses

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.rules import Rule
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.scores import MAX_EPISODES

_LEAST_GPUS = 0.01


@dataclasses.dataclass(frozen=True)
class Plan:
    """How many episodes to run and how. None of it changes what an episode is."""

    episodes: int
    num_envs: int | None = None
    ray: str | None = None
    video: bool = False
    overwrite: bool = False
    resume: bool = False
    whole_traces: bool = False
    policy_gpus: float | None = None
    workers_per_node: int | None = None
    rule: Rule | None = None
    """With one, `episodes` is the most to run."""

    def __post_init__(self) -> None:
        checks.integer("--episodes", self.episodes, 1, MAX_EPISODES)
        checks.optional(checks.integer, "--num-envs", self.num_envs, 1, MAX_ENVS)
        if self.ray and self.video:
            raise ArgumentError("--video films on this machine, so it does not go with --ray. Film one with --rerun.")
        if self.overwrite and self.resume:
            raise ArgumentError("Give --overwrite or --resume, not both.")
        checks.optional(checks.integer, "--workers-per-node", self.workers_per_node)
        gpus = checks.optional(checks.number, "--policy-gpus", self.policy_gpus, 0)
        if gpus and (gpus < _LEAST_GPUS or (gpus > 1 and gpus % 1)):
            raise checks.refuse("--policy-gpus", f"a whole number, or a fraction from {_LEAST_GPUS} to 1", gpus)
        if not self.ray and (gpus is not None or self.workers_per_node):
            raise ArgumentError("--policy-gpus and --workers-per-node describe Ray's workers, so they need --ray.")
