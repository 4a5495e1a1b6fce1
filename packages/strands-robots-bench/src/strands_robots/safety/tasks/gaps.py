"""A Go2 crosses gaps between platforms. The gaps widen with the curriculum's level."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks
from strands_robots.safety.config import TaskCfg
from strands_robots.safety.legged_margins import above_terrain, upright
from strands_robots.safety.margins import all_of, compose
from strands_robots.safety.readings import Readings, Tensor, takes_any_arrays
from strands_robots.safety.registry import REACH_AVOID, TaskSpec
from strands_robots.safety.tasks import legged
from strands_robots.simulation import DeclarativeBenchmark
from strands_robots.simulation.physics import State

if TYPE_CHECKING:
    from strands_robots.safety.core import TaskEnv

# Each platform's, in metres. The floor is the bottom of the pit.
LENGTH = 2.0
WIDTH = 3.0
TOP = 1.0
_PAST_THE_EDGE = 0.35  # m, which puts the hind feet on the platform


def _landed(env: TaskEnv) -> Tensor:
    """On the last platform, at no more than a little over standing height, and not rising or falling."""
    readings = env.arrays
    minimum = readings.library.minimum
    past = readings.base_pos[:, 0] - (readings.body_pos[:, -1, 0] - LENGTH / 2 + _PAST_THE_EDGE)
    low = (TOP + env.stage.standing_height + 0.05 - readings.base_pos[:, 2]) / 0.1
    return minimum(minimum(past / 2, low), 1 - abs(readings.base_lin_vel[:, 2]) / 0.3)


@takes_any_arrays
def _observe(readings: Readings) -> Sequence[Tensor]:
    """Also where each platform is, and which way the course runs."""
    platforms = (readings.body_pos[..., 0] - readings.base_pos[:, :1]) / LENGTH
    return *legged.observe(readings, TOP), platforms, readings.base_pos[:, 1:2], readings.world_axis(0)


def _cfg(
    gaps: int,
    airborne: bool,
    play: bool = False,
    robot: str = "unitree_go2",
    min_gap: float = 0.1,
    max_gap: float = 0.6,
    levels: int = 10,
) -> TaskCfg:
    """With `play`, every gap is the widest."""
    widest = checks.positive("max_gap", max_gap, 10)
    widths = np.linspace(checks.positive("min_gap", min_gap, widest), widest, checks.integer("levels", levels, 1, 1000))
    names = [f"platform{i}" for i in range(gaps + 1)]
    box = {"size": [LENGTH, WIDTH, TOP], "is_static": True}
    objects = {name: box | {"position": [(i - 0.5) * LENGTH, 0, TOP / 2]} for i, name in enumerate(names)}

    def spawn(env: TaskEnv, envs: Any, starts: State) -> None:
        """The first gap begins at x = 0."""
        width = np.full(len(envs), widest) if play else widths[env.level[envs]]
        for i, name in enumerate(names):
            starts.mocap[:, env.stage.mocap(name), 0] += i * width
        legged.shake(env, envs, starts, 0.1)
        pose = starts.qpos[:, env.stage.base_qpos]
        motion = starts.qvel[:, env.stage.base_qvel]
        pose[:, 2] += TOP
        if airborne:  # over the gap, and fast enough to clear it
            pose[:, 0] = width / 2
            motion[:, 0] = env.rng.uniform(1.2, 1.8, len(envs)) + 2 * width
            pose[:, 2] += env.rng.uniform(0.2, 0.35, len(envs))
        else:
            pose[:, 0] = env.rng.uniform(-1.4, -0.6, len(envs))

    flat = legged.go2(True, robot, max_steps=150 if airborne else 100 + 200 * gaps)
    scene = DeclarativeBenchmark(flat.scene.spec | {"objects": objects})
    return dataclasses.replace(
        flat, scene=scene, bodies=names, observe=_observe, spawn=spawn, levels=0 if play else levels
    )


TASKS = [
    TaskSpec(
        f"go2_gap_{name}",
        functools.partial(_cfg, gaps, name == "landing"),
        compose(all_of(above_terrain(0.5, floor=TOP), upright(60)), _landed),
        description,
        mode=REACH_AVOID,
        supports_adversary=True,
    )
    for name, gaps, description in (
        ("landing", 1, "A Go2 in flight over a gap lands beyond it."),
        ("crossing", 1, "A standing Go2 crosses a gap."),
        ("chain", 3, "A standing Go2 crosses three gaps."),
    )
]
