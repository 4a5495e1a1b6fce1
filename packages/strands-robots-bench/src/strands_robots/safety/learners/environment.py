"""What a learner asks of its environment."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium.spaces import Box
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize

from strands_robots.core.errors import ArgumentError
from strands_robots.safety.margins import has_target


def attribute(env: VecEnv, name: str) -> Any:
    """That of the `VecEnv`, or else of its first environment, or else None."""
    if hasattr(env, name):
        return getattr(env, name)
    return env.get_attr(name, 0)[0] if env.has_attr(name) else None


def disturbance_size(env: VecEnv) -> int:
    """How many of an action's last values are the adversary's."""
    return int(attribute(env, "dstb_dim") or 0)


def split_actions(space: Any, dstb_dim: int) -> tuple[Box, Box]:
    """The spaces of the control and of the disturbance."""
    controls = Box(space.low[:-dstb_dim], space.high[:-dstb_dim], dtype=np.float32)
    disturbances = Box(space.low[-dstb_dim:], space.high[-dstb_dim:], dtype=np.float32)
    return controls, disturbances


def check_margins(env: VecEnv, learner: str, *, reaches: bool) -> None:
    """Refuse an environment whose reward is not `g`, or that has no `l` where one is needed."""
    if (normalized := unwrap_vec_normalize(env)) and normalized.norm_reward:
        raise ArgumentError("The reward is the margin g, whose zero must stay put. Pass norm_reward=False.")
    if core := getattr(env.unwrapped, "core", None):
        if core.cfg.dense:
            raise ArgumentError(f"{learner} needs g as the reward, and this environment is in dense mode.")
        if reaches and not has_target(core.cfg.margin_fn):
            raise ArgumentError(
                "This task is avoid-only, so it needs a Safety learner, such as SafetyPPO1P, and not a ReachAvoid one."
            )


def check_players(env: VecEnv, learner: str, *, players: int) -> None:
    """Refuse an environment for another number of players."""
    dstb_dim = disturbance_size(env)
    if players == 1:
        if dstb_dim:
            raise ArgumentError(
                f"{learner} has one player, and would steer this environment's adversary to help itself. "
                "Use a 2P learner, or make the environment with adversary=False."
            )
        return
    if not dstb_dim:
        raise ArgumentError(
            f"{learner} has two players, and this environment has no adversary. Make it with adversary=True. "
            "One of your own needs the attribute dstb_dim: how many of an action's last values are the disturbance."
        )
    space = env.action_space
    if not isinstance(space, Box) or len(space.shape) != 1 or not 0 < dstb_dim < space.shape[0]:
        raise ArgumentError(f"An action must be a vector of controls and then {dstb_dim} disturbances, not {space}.")
