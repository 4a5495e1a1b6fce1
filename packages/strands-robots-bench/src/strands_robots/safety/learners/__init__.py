"""The safety learners, on Stable-Baselines3. A name is a mode, an algorithm and a number of players."""

from __future__ import annotations

from stable_baselines3 import PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm

from strands_robots.safety.learners.backup import value_target
from strands_robots.safety.learners.buffers import MarginBuffer
from strands_robots.safety.learners.callbacks import ForceCurriculum, LogMetrics
from strands_robots.safety.learners.controller import Architecture, Controller
from strands_robots.safety.learners.normalization import ObservationNormalizer, UpdateNormalizer
from strands_robots.safety.learners.ppo import ReachAvoidPPO1P, SafetyPPO1P
from strands_robots.safety.learners.ppo_two_players import ReachAvoidPPO2P, SafetyPPO2P
from strands_robots.safety.learners.sac import ReachAvoidSAC1P, SafetySAC1P
from strands_robots.safety.learners.sac_two_players import ReachAvoidSAC2P, SafetySAC2P

__all__ = [
    "LEARNERS",
    "Architecture",
    "Controller",
    "ForceCurriculum",
    "LogMetrics",
    "MarginBuffer",
    "ObservationNormalizer",
    "ReachAvoidPPO1P",
    "ReachAvoidPPO2P",
    "ReachAvoidSAC1P",
    "ReachAvoidSAC2P",
    "SafetyPPO1P",
    "SafetyPPO2P",
    "SafetySAC1P",
    "SafetySAC2P",
    "UpdateNormalizer",
    "value_target",
]

LEARNERS: dict[str, type[BaseAlgorithm]] = {
    learner.__name__: learner
    for learner in (
        *(PPO, SafetyPPO1P, SafetyPPO2P, ReachAvoidPPO1P, ReachAvoidPPO2P),
        *(SAC, SafetySAC1P, SafetySAC2P, ReachAvoidSAC1P, ReachAvoidSAC2P),
    )
}
"""The class for each name that `algo_name` gives."""
