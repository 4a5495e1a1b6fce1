"""Draws a spec's starts, in which nothing is inside anything else."""

from __future__ import annotations

import dataclasses
import functools
import itertools
import math
import random
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.benchmark_spec._setting import Prop
from strands_robots.simulation.env import EpisodeStart, Overlap, PublicStage, host_of
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.simulation.benchmark_spec._model import StartSpec

_MOST_DRAWS = 2000
_PROBES = 100
_PRESS = 0.005
"""In metres: the deepest that something may always press into another, as fingers do into what they hold."""

Uniform = Callable[[float, float], float]


class StartSampler:
    """Making one poses the robot in the engine's world, to find the positions that its joint noise is added to."""

    def __init__(self, sim: Simulator, robot: RobotDescription, spec: StartSpec, props: Sequence[Prop]) -> None:
        self._host = host_of(sim)
        self._robot = robot
        self._spec = spec
        self._objects = [prop.name for prop in props]
        self._drawn = sorted((prop for prop in props if any(prop.ranges)), key=lambda prop: prop.name)
        """Sorted, so that the order of the file's keys does not matter."""
        self._circles = [(prop.name, prop.clearance, prop.pose(robot)) for prop in props if prop.clearance]
        """Of each object that has a clearance: its name, that radius, and its nominal pose."""
        self._noisy_joints: dict[str, float] = {}
        if spec.joint_noise:
            EpisodeStart(keyframe=spec.keyframe, joints=spec.joints).place(PublicStage(sim, robot.name))
            state = unwrap(sim.get_robot_state(robot.name))["state"]
            driven = [actuator.joint for actuator in robot.actuators if actuator.joint]
            self._noisy_joints = {joint: state[joint]["position"] for joint in driven}
        self._everything = {prop.name for prop in self._drawn} | ({robot.name} if self._noisy_joints else set())
        """The entities that are drawn."""

    def centre(self, start: EpisodeStart) -> EpisodeStart:
        """The start in the middle of every range, whatever overlaps in it."""
        return self._redraw(start, self._everything, lambda low, high: (low + high) / 2)

    def draw(self, start: EpisodeStart, rng: random.Random) -> EpisodeStart:
        """Add poses and joints to a start. What would overlap is drawn again, and the rest stays."""
        start = self._redraw(start, self._everything, rng.uniform)
        for _ in range(_MOST_DRAWS):
            start = self._spread(start, rng)
            overlaps = [overlap for overlap in self._overlaps(start) if overlap.names not in self._intended]
            if not overlaps:
                return start
            if fixed := [overlap for overlap in overlaps if not self._everything & set(overlap.names)]:
                raise _refusal(fixed[0], "Move one of them, or give it collides: false.")
            start = self._redraw(start, {name for overlap in overlaps for name in overlap.names}, rng.uniform)
        raise _refusal(overlaps[0], f"There was no room in {_MOST_DRAWS:,} draws. Widen the ranges of randomize.")

    def _spread(self, start: EpisodeStart, rng: random.Random) -> EpisodeStart:
        """Draw one crowded object again at a time, until every clearance is kept. None is favoured by its name."""
        for _ in range(_MOST_DRAWS):
            crowded = self._crowded_pairs(start)
            if not crowded:
                return start
            start = self._redraw(start, [rng.choice(rng.choice(crowded))], rng.uniform)
        first, second = crowded[0]
        raise ArgumentError(
            f"{first!r} and {second!r} start nearer than their clearances allow. There was no room in "
            f"{_MOST_DRAWS:,} draws. Widen the ranges of randomize, or lessen clearance."
        )

    def _crowded_pairs(self, start: EpisodeStart) -> list[tuple[str, str]]:
        circles = [(name, radius, start.poses.get(name, nominal)[:2]) for name, radius, nominal in self._circles]
        return [
            (name, other)
            for (name, radius, centre), (other, other_radius, other_centre) in itertools.combinations(circles, 2)
            if math.dist(centre, other_centre) < radius + other_radius
        ]

    def _redraw(self, start: EpisodeStart, names: Collection[str], uniform: Uniform) -> EpisodeStart:
        poses = dict(start.poses)
        for prop in self._drawn:
            if prop.name in names:
                poses[prop.name] = self._draw_pose(prop, start, uniform)
        joints = dict(start.joints or self._spec.joints)
        if self._robot.name in names:
            joints |= self._draw_joints(uniform)
        return dataclasses.replace(start, poses=poses, keyframe=self._spec.keyframe, joints=joints)

    def _draw_pose(self, prop: Prop, start: EpisodeStart, uniform: Uniform) -> list[float]:
        pose = prop.pose(self._robot, [uniform(*bounds) if bounds else 0.0 for bounds in prop.ranges])
        for axis, shift in enumerate(start.parameters.get("shifts", {}).get(prop.name, ())):  # from `randomize`
            pose[axis] += shift
        return pose

    def _draw_joints(self, uniform: Uniform) -> dict[str, float]:
        noise = self._spec.joint_noise
        drawn = {}
        for joint, position in self._noisy_joints.items():
            low, high = self._robot.joint_limits.get(joint, (-math.inf, math.inf))
            drawn[joint] = min(max(position + uniform(-noise, noise), low), high)
        return drawn

    def _overlaps(self, start: EpisodeStart) -> list[Overlap]:
        return self._host.overlaps(self._robot.name, start, self._objects) if self._objects else []

    @functools.cached_property
    def _intended(self) -> set[tuple[str, str]]:
        """The pairs that overlap in every draw and do no harm: a peg that is set in a table, or a light press."""
        rng = random.Random(0)
        intended = self._harmless_pairs(rng)
        for _ in range(_PROBES if self._everything else 0):
            if not intended:
                break
            intended &= self._harmless_pairs(rng)
        return intended

    def _harmless_pairs(self, rng: random.Random) -> set[tuple[str, str]]:
        overlaps = self._overlaps(self._redraw(EpisodeStart(), self._everything, rng.uniform))
        harmful = {overlap.names for overlap in overlaps if overlap.can_move and overlap.depth > _PRESS}
        return {overlap.names for overlap in overlaps} - harmful


def _refusal(overlap: Overlap, cure: str) -> ArgumentError:
    first, second = overlap.names
    return ArgumentError(f"{first!r} and {second!r} start {1e3 * overlap.depth:.1f} mm inside each other. {cure}")
