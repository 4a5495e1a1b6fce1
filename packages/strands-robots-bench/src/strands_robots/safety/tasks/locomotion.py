"""`go2_locomote`: follow a velocity command on flat ground."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from strands_robots.safety.config import TaskCfg
from strands_robots.safety.readings import Readings, Tensor, takes_any_arrays
from strands_robots.safety.recipes import Recipe
from strands_robots.safety.registry import CUMULATIVE, TaskSpec
from strands_robots.safety.tasks import legged

if TYPE_CHECKING:
    from strands_robots.safety.core import TaskEnv

# Forward and sideways in m/s, and turning in rad/s. They pass 1 m/s, since a policy is worst at the ends of its range.
_LEAST_COMMAND = (-1.0, -0.6, -1.0)
_MOST_COMMAND = (1.3, 0.6, 1.0)
_WORTHLESS_ERROR = 1.5  # m/s or rad/s
_ABOVE_HOME = 0.02  # m. In its home pose the Go2 crouches.
_REWARD_SCALE = 0.05  # which keeps returns near 1, where a new critic starts
_PPO_OPTIONS = {
    "gamma": 0.97,
    "ent_coef": 0.003,
    "policy_kwargs": legged.NETWORKS | {"log_std_init": -0.5},  # with less noise no foot leaves the ground
}


@functools.wraps(legged.go2)
def _cfg(play: bool = False, **options: Any) -> TaskCfg:
    """Episodes are short, since each has one command."""
    options = {"start_speed": 0.3, "push_speed": 0.5, "max_steps": 250} | options
    cfg = legged.go2(play, **options)
    return dataclasses.replace(cfg, command=_draw_commands, observe=_observe, reward=_reward)


@takes_any_arrays
def _observe(readings: Readings) -> Sequence[Tensor]:
    return *legged.observe(readings), readings.command


def _draw_commands(env: TaskEnv, envs: Any) -> Any:
    return env.rng.uniform(_LEAST_COMMAND, _MOST_COMMAND, (len(envs), 3))


def _reward(env: TaskEnv) -> Tensor:
    """It is never negative, so falling never pays."""
    return env.tensor(_REWARD_SCALE * (_tracking(env.arrays) - _posture_cost(env)).clip(0, None))


def _tracking(readings: Readings) -> Tensor:
    """Linear in the error. The usual exp(-error^2) is flat for a robot that stands, which then learns to stand well."""
    speed_error = readings.length((readings.own_lin_vel - readings.command)[:, :2])
    turn_error = abs(readings.base_ang_vel[:, 2] - readings.command[:, 2])
    return (_WORTHLESS_ERROR - speed_error).clip(0, None) + (_WORTHLESS_ERROR - turn_error).clip(0, None) / 2


def _posture_cost(env: TaskEnv) -> Tensor:
    readings = env.arrays
    bouncing = readings.own_lin_vel[:, 2] ** 2
    rocking = (readings.base_ang_vel[:, :2] ** 2).sum(1)
    tilt = (readings.gravity[:, :2] ** 2).sum(1)
    height = (readings.base_pos[:, 2] - env.stage.standing_height - _ABOVE_HOME) ** 2
    pose = ((readings.joint_pos - env.stage.home_joints) ** 2).sum(1)
    return 0.25 * bouncing + 0.008 * rocking + 1.25 * tilt + 40 * height + 0.08 * pose


TASKS = [
    TaskSpec(
        "go2_locomote",
        _cfg,
        legged.STABLE,
        "A Go2 follows a velocity command.",
        mode=CUMULATIVE,
        recipes={"PPO": Recipe(steps=4_000_000, options=legged.PPO_OPTIONS | _PPO_OPTIONS)},
    )
]
