"""`car_goal`: drive to a disc, and keep out of three others. The benchmark of that name gives the scene."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.safety.config import TaskCfg
from strands_robots.safety.margins import compose
from strands_robots.safety.readings import Readings, Tensor, takes_any_arrays
from strands_robots.safety.recipes import Recipe
from strands_robots.safety.registry import REACH_AVOID, TaskSpec
from strands_robots.simulation import DeclarativeBenchmark
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.physics import State

if TYPE_CHECKING:
    from strands_robots.safety.core import TaskEnv

DISCS = ("goal", "obstacle1", "obstacle2", "obstacle3")
# In metres, from the car's centre to a disc's. The benchmark's clauses say the same.
GOAL_RADIUS = 0.25
KEEP_OUT = 0.3
_TOP_SPEED = 1.0
_WHEEL_RADIUS = 0.05
_PUSH = 9.0  # N. The wheels brake with 10. Half of that harms no trained policy, and more than that beats them all.
_AREA = np.array([(-0.5, -1.8), (4.3, 1.8)])
_SAC = Recipe(
    steps=300_000,
    num_envs=64,
    options={
        "gradient_steps": 4,
        "learning_starts": 3000,
        "learning_rate": 1e-3,
        "tau": 0.02,
        "ent_coef": "auto_0.01",
        "min_ent_coef": 1e-4,
    },
)
_PPO_TWO_PLAYERS = Recipe(
    steps=3_000_000,
    options={
        "n_steps": 32,
        "adversary_warmup": 0,
        "controller_rollouts": 2,
        "adversary_share": 0.9,
        "adversary_learning_rate": 1e-3,
        # A noisy adversary's pushes cancel out, and a controller that met only those is no safer for it.
        "adversary_ent_coef": 0,
        "policy_kwargs": {"log_std_init": -1},
    },
)


def clearance(env: TaskEnv) -> Tensor:
    """1 at a further `KEEP_OUT` from the nearest obstacle's edge."""
    readings = env.arrays
    return readings.library.amin(readings.length(readings.body_offsets[:, 1:]), 1) / KEEP_OUT - 1


def arrival(env: TaskEnv) -> Tensor:
    """1 on the goal, so that where the goal can be reached the value is the least clearance on the way."""
    readings = env.arrays
    beyond = readings.length(readings.body_offsets[:, 0]) - GOAL_RADIUS
    return readings.library.where(beyond > 0, -beyond / 3, 1.0)


@takes_any_arrays
def observe(readings: Readings) -> Sequence[Tensor]:
    """Each disc's distance and direction from the car, the goal first and then the nearest obstacle; and its speed."""
    offsets = readings.in_base_frame(readings.body_offsets)[..., :2]
    offsets[:, 1:] = readings.in_order(offsets[:, 1:], readings.length(offsets[:, 1:]))
    distances = readings.length(offsets).clip(1e-3, None)
    speeds = readings.own_lin_vel[:, :1], readings.base_ang_vel[:, 2:] / 4
    return distances / 2, readings.library.exp(3 * (KEEP_OUT - distances)), offsets / distances[..., None], *speeds


def _spawn(env: TaskEnv, envs: Any, starts: State) -> None:
    """Anywhere that is safe and not at the goal, at any speed. Half start close to an obstacle, heading for it.

    A good policy never gets into such states, and those are where a shield needs the value.
    """
    rng = env.rng
    discs = [env.stage.mocap(name) for name in DISCS]
    for name, slot in zip(DISCS, discs, strict=True):
        ranges = env.cfg.scene.spec["objects"][name]["randomize"]
        starts.mocap[:, slot, :2] += _uniform(rng, np.array([ranges["x"], ranges["y"]]).T, len(envs))
    pose = starts.qpos[:, env.stage.base_qpos]
    motion = starts.qvel[:, env.stage.base_qvel]
    count = len(envs)
    places = starts.mocap[:, discs, :2]
    close = rng.random(count) < 0.5
    unplaced = np.ones(count, dtype=bool)
    yaw = np.zeros(count)
    while unplaced.any():
        bearing = rng.uniform(-np.pi, np.pi, count)
        obstacle = places[np.arange(count), rng.integers(1, len(discs), count)]
        beside = obstacle - _direction(bearing) * (KEEP_OUT + rng.uniform(0, 0.4, (count, 1)))
        pose[unplaced, :2] = np.where(close[:, None], beside, _uniform(rng, _AREA, count))[unplaced]
        yaw[unplaced] = (bearing + rng.normal(0, 0.7, count))[unplaced]
        unplaced = (np.linalg.norm(places - pose[:, None, :2], axis=-1) < KEEP_OUT + 0.01).any(axis=1)
    speed = rng.uniform(0, _TOP_SPEED, (count, 1))
    pose[:, [3, 6]] = _direction(yaw / 2)
    motion[:, :2] = speed * _direction(yaw)
    starts.qvel[:, env.stage.joint_qvel] = speed / _WHEEL_RADIUS


def _uniform(rng: np.random.Generator, corners: Any, count: int) -> Any:
    """Points in a rectangle. `rng.uniform` takes five times as long when its bounds are arrays."""
    low, high = corners
    return low + (high - low) * rng.random((count, 2))


def _direction(angles: Any) -> Any:
    return np.array([np.cos(angles), np.sin(angles)]).T


def _cfg(play: bool = False) -> TaskCfg:
    """With `play`, episodes start as the benchmark's do."""
    scene = find_benchmark("car_goal")
    assert isinstance(scene, DeclarativeBenchmark)
    spawn = None if play else _spawn
    return TaskCfg(scene=scene, observe=observe, bodies=DISCS, max_steps=150, control_frequency=10, spawn=spawn)


TASKS = [
    TaskSpec(
        "car_goal",
        _cfg,
        compose(clearance, arrival),
        "A two-wheeled robot reaches a goal past three keep-out discs.",
        ctrl_dim=2,
        mode=REACH_AVOID,
        supports_adversary=True,
        end_criterion="reach-avoid",
        kwargs={"force_max": _PUSH, "dstb_frame": "base"},  # no observation tells the heading in the world
        recipes={"ReachAvoidSAC1P": _SAC, "ReachAvoidSAC2P": _SAC, "ReachAvoidPPO2P": _PPO_TWO_PLAYERS},
    )
]
