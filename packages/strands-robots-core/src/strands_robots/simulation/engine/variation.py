"""Domain randomization and sensor noise."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import unknown_name
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.engine.noise import Noise
from strands_robots.simulation.results import Result, enveloped, success

_WIDEST_SCALE = 1e3


def _no_others(member: Any, others: dict[str, Any]) -> None:
    if others:
        raise unknown_name("keyword", next(iter(others)), list(inspect.signature(member).parameters)[:-1])


class VariationMembers(LifecycleMembers):
    """The members that draw at random."""

    @enveloped
    def randomize(
        self,
        randomize_colors: bool = True,
        randomize_lighting: bool = True,
        randomize_physics: bool = False,
        randomize_positions: bool = False,
        position_noise: float = 0.02,
        color_range: tuple[float, float] = (0.1, 1.0),
        friction_range: tuple[float, float] = (0.5, 1.5),
        mass_range: tuple[float, float] = (0.5, 2.0),
        seed: int | None = None,
        **others: Any,
    ) -> Result:
        """Draw uniformly from the nominal values, for each environment. Draws last through resets and edits.

        Each body has its own mass multiplier. All geoms share one for friction, because a contact takes the
        larger of two coefficients. Positions are those of dynamic objects, in x and y.
        """
        _no_others(self.randomize, others)
        axes = {
            "colors": randomize_colors,
            "lighting": randomize_lighting,
            "physics": randomize_physics,
            "positions": randomize_positions,
        }
        chosen = [axis for axis, wanted in axes.items() if checks.flag(f"randomize_{axis}", wanted)]
        reach = checks.number("position_noise", position_noise, 0, checks.MAX_COORDINATE)
        shades = checks.interval("color_range", color_range, 0, 1)
        frictions = checks.interval("friction_range", friction_range, 0, _WIDEST_SCALE)
        masses = checks.interval("mass_range", mass_range, 1 / _WIDEST_SCALE, _WIDEST_SCALE)
        streams = np.random.default_rng(checks.optional(checks.seed, "seed", seed)).spawn(len(axes))
        draw, n = dict(zip(axes, (rng.uniform for rng in streams), strict=True)), self.num_envs
        with self._lock:
            world = self._require_world()
            live, changes = world.live(), dict[str, Any]()
            layout = live.layout
            if "colors" in chosen:
                painted = (name for name, i in layout.geoms.items() if not layout.ground[i])
                changes["colors"] = {name: draw["colors"](*shades, (n, 3)) for name in painted}
            if "lighting" in chosen:
                direction = np.append(draw["lighting"](-0.7, 0.7, (n, 2)), -np.ones((n, 1)), axis=1)
                color = draw["lighting"](0.2, 0.65, (n, 1)) * draw["lighting"](0.85, 1, (n, 3))
                changes["light"] = direction / np.linalg.norm(direction, axis=1, keepdims=True), color
            if "physics" in chosen:
                changes["friction_scale"] = draw["physics"](*frictions, n)
                changes["mass_scales"] = {
                    b: draw["physics"](*masses, n) for b, i in layout.bodies.items() if live.model.body_mass[i]
                }
            if "positions" in chosen:
                loose = (name for name, item in layout.objects.items() if not item.is_static)
                changes["shifts"] = {name: draw["positions"](-reach, reach, (n, 2)) for name in loose}
            world.tune(**changes)
            if changes.get("shifts"):
                live.restart_objects(changes["shifts"])
        facts: dict[str, Any] = {"randomized": chosen}
        if "physics" in chosen:
            facts["friction_scale"] = float(changes["friction_scale"][0])
            facts["mass_scales"] = {body: float(scale[0]) for body, scale in changes["mass_scales"].items()}
        return success(f"Randomized: {', '.join(chosen) or 'nothing'}.", facts)

    @enveloped
    def set_obs_noise(
        self,
        joint_pos_std: float = 0.0,
        joint_vel_std: float = 0.0,
        camera_jitter_px: float = 0.0,
        seed: int | None = None,
        **others: Any,
    ) -> Result:
        """Zeros clear it. Predicates and `get_robot_state` read the true state."""
        _no_others(self.set_obs_noise, others)
        given = {"joint_pos_std": joint_pos_std, "joint_vel_std": joint_vel_std, "camera_jitter_px": camera_jitter_px}
        sizes = {label: checks.number(label, value, 0, checks.MAX_COORDINATE) for label, value in given.items()}
        position, velocity, jitter = sizes.values()
        noise = Noise(position, velocity, jitter, checks.optional(checks.seed, "seed", seed))
        with self._lock:
            self._require_world().noise = noise if any(sizes.values()) else None
        return success("Observations are noisy." if any(sizes.values()) else "Observations are exact.", sizes)

    def _begin_episode(self, seed: int | None) -> None:
        noise = self._require_world().noise
        if noise and seed is not None:
            noise.begin_episode(seed)
