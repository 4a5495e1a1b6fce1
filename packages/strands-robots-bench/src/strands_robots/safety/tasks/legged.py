"""Standing on flat ground, while being pushed."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import PDGains
from strands_robots.safety.config import TaskCfg, name_and_file
from strands_robots.safety.legged_margins import above_terrain, at_rest, upright
from strands_robots.safety.margins import all_of, compose
from strands_robots.safety.readings import Readings, Tensor, takes_any_arrays
from strands_robots.safety.recipes import Recipe
from strands_robots.safety.registry import AVOID, REACH_AVOID, TaskSpec
from strands_robots.simulation import DeclarativeBenchmark, resolve_model
from strands_robots.simulation.physics import State

if TYPE_CHECKING:
    from strands_robots.safety.core import TaskEnv

NETWORKS: dict[str, Any] = {"net_arch": [128, 128], "activation_fn": "ELU"}
PPO_OPTIONS: dict[str, Any] = {
    "normalize_obs": True,
    "n_steps": 24,
    "batch_size": 1536,
    "n_epochs": 5,
    "gae_lambda": 0.9,
    "max_grad_norm": 1.0,
}
"""What the legged tasks' recipes share."""


@takes_any_arrays
def observe(readings: Readings, floor: float = 0.0) -> Sequence[Tensor]:
    """The base's height, motion and tilt in its own frame, and the joints."""
    motion = readings.own_lin_vel, readings.base_ang_vel / 4, readings.gravity
    return readings.base_pos[:, 2:] - floor, *motion, readings.joint_pos, readings.joint_vel / 20


def shake(env: TaskEnv, envs: Any, starts: State, speed: float) -> None:
    """The home pose with its joints a little off, moving sideways at up to `speed` along each axis."""
    stage = env.stage
    rng = env.rng
    limits = np.transpose([stage.robot.joint_limits.get(j, (-np.inf, np.inf)) for j in stage.robot.joints or ()])
    noise = rng.uniform(-0.03, 0.03, (len(envs), len(stage.joint_qpos)))
    starts.qpos[:, stage.joint_qpos] = np.clip(starts.qpos[:, stage.joint_qpos] + noise, *limits)
    starts.qvel[:, stage.base_qvel][:, :2] = rng.uniform(-speed, speed, (len(envs), 2))


def _push(env: TaskEnv, speed: float, period: float) -> None:
    """Once in `period` seconds on average, a step's force changes the speed by up to `speed` along each axis."""
    hz = env.cfg.control_frequency
    mass = env.stage.mass
    struck = env.uniform(0, 1, 1) < 1 / (period * hz)
    env.force[:, :2] += env.tensor(struck * env.uniform(-speed, speed, 2) * mass * hz)


def _standing(
    robot: str, play: bool, start_speed: float, push_speed: float, push_period: float, max_steps: int
) -> TaskCfg:
    period = checks.positive("push_period", push_period)
    push = checks.number("push_speed", push_speed, 0, 100)
    name, file = name_and_file(robot)
    return TaskCfg(
        scene=DeclarativeBenchmark({"name": name, "default_robot": name, "start": {"keyframe": "$home"}}),
        robot_file=file,
        fixed_base=False,
        observe=observe,
        max_steps=checks.integer("max_steps", max_steps),
        action_scale=0.25,
        spawn=functools.partial(shake, speed=checks.number("start_speed", start_speed, 0, 100)),
        events={"push_robot": functools.partial(_push, speed=push, period=period)} if push and not play else {},
    )


def go2(
    play: bool = False,
    robot: str = "unitree_go2",
    start_speed: float = 1.0,
    push_speed: float = 1.0,
    max_steps: int = 500,
    kp: float = 20.0,
    kd: float = 0.5,
    push_period: float = 4.0,
) -> TaskCfg:
    """With `play`, nothing pushes it."""
    cfg = _standing(robot, play, start_speed, push_speed, push_period, max_steps)
    return dataclasses.replace(cfg, gains=PDGains(kp, kd))


def _humanoid(
    play: bool = False,
    robot: str = "unitree_g1",
    start_speed: float = 0.3,
    push_speed: float = 0.5,
    max_steps: int = 500,
    push_period: float = 4.0,
) -> TaskCfg:
    if robot == "digit" and resolve_model(robot) is None:
        raise ArgumentError(
            "No model of Digit comes with strands-robots. Register yours first: "
            "strands_robots.simulation.register_urdf('digit', path), or put digit.xml in STRANDS_ASSETS_DIR. "
            "It needs a floating base, and a standing pose as its first keyframe."
        )
    return _standing(robot, play, start_speed, push_speed, push_period, max_steps)


_HIGH_ENOUGH = above_terrain(0.5)
_UPRIGHT = upright(60)
_SETTLED = all_of(at_rest(), above_terrain(0.75), upright(15))


def _not_collapsed(env: TaskEnv) -> Tensor:
    """1 from the target's height up. A margin that went on rising would teach it to stand tall, and so to tip over."""
    return 2 * _HIGH_ENOUGH(env)


def _settled(env: TaskEnv) -> Tensor:
    """1 in the target, and outside it shallower than a failure's `g`, so that falling is never the better end."""
    margin = _SETTLED(env)
    return (0.03 * margin.clip(-3, None)).where(margin < 0, 1.0)


STABLE = compose(all_of(_not_collapsed, _UPRIGHT), _settled, clamp=1)
_STANDING = compose(all_of(_HIGH_ENOUGH, _UPRIGHT))
_RECOVERY = Recipe(
    steps=3_000_000,
    # With a lower discount it learns to stop quickly, at the risk of tipping over.
    options=PPO_OPTIONS | {"gamma": 0.998, "policy_kwargs": NETWORKS | {"log_std_init": -1.2}},
    # In the target nothing that follows counts. So it learns to brace only if a push often comes before it has settled.
    cfg_overrides={"push_period": 0.4, "push_speed": 1.5, "max_steps": 250},
)
_digit = functools.partial(_humanoid, robot="digit")
_PUSHED: dict[str, Any] = {"supports_adversary": True}

TASKS = [
    TaskSpec(
        "go2_stabilize",
        go2,
        STABLE,
        "A shoved Go2 comes to rest.",
        mode=REACH_AVOID,
        recipes={"ReachAvoidPPO1P": _RECOVERY},
        **_PUSHED,
    ),
    TaskSpec("g1_stabilize_avoid", _humanoid, _STANDING, "A shoved G1 stays up.", None, mode=AVOID, **_PUSHED),
    TaskSpec("digit_stabilize_avoid", _digit, _STANDING, "A shoved Digit stays up.", None, mode=AVOID, **_PUSHED),
]
