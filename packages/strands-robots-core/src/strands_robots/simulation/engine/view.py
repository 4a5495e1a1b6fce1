"""What predicates read on an engine with a port: every environment at once."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import GRIPPER, TOOL, Gripper
from strands_robots.core.rotations import Floats
from strands_robots.simulation.engine.live import Live
from strands_robots.simulation.physics import colliding_geoms
from strands_robots.simulation.predicates.state import Base, Bools, Side, no_floating_base, pick_robot, split_joint

if TYPE_CHECKING:
    from strands_robots.simulation.base import SimEngine


class Frame(NamedTuple):
    """A body, or with `tool` the tool frame that is fixed to it."""

    body: int
    tool: Gripper | None = None


class PortState:
    """A `StateView` over a built scene. Use it under the engine's lock."""

    def __init__(self, sim: weakref.ref[SimEngine], live: Live) -> None:
        self._sim, self.live, self.layout = sim, live, live.layout
        self.num_envs = live.physics.num_envs

    @property
    def sim(self) -> SimEngine:
        """Held weakly, so that an engine that is dropped is cleaned up at once."""
        return cast("SimEngine", self._sim())

    def _robot(self, name: str | None = None) -> str:
        return pick_robot(name or self.sim.predicate_robot, list(self.layout.robots))

    def frame(self, name: str) -> Frame:
        """What a body's name, `$tool` or `$gripper` stands for. A role may have a robot's prefix."""
        robot, _, role = name.rpartition("/")
        if role not in (TOOL, GRIPPER):
            return Frame(self.layout.body(name, self.sim.predicate_robot))
        robot = self._robot(robot)
        gripper = self.layout.robots[robot].model.roles.gripper
        if gripper is None:
            raise ArgumentError(f"{role} needs a robot with a gripper role, and {robot!r} has none.")
        return Frame(self.layout.bodies[f"{robot}/{gripper.body}"], gripper if role == TOOL else None)

    def position(self, body: str) -> Floats:
        positions, orientations = self.live.poses()
        if (index := self.layout.bodies.get(body)) is not None:
            return positions[:, index]
        index, tool = self.frame(body)
        return positions[:, index] + (rotations.rotate(orientations[:, index], tool.tool_position) if tool else 0)

    def height(self, body: str) -> Floats:
        index = self.layout.bodies.get(body)
        return self.position(body)[:, 2] if index is None else self.live.poses()[0][:, index, 2]

    def positions(self, bodies: tuple[str, ...]) -> Floats:
        if bodies not in self.live.memo:
            if not all(body in self.layout.bodies for body in bodies):
                return np.stack([self.position(body) for body in bodies], axis=1)
            self.live.memo[bodies] = np.array([self.layout.bodies[body] for body in bodies])
        indices: NDArray[np.intp] = self.live.memo[bodies]
        return self.live.poses()[0].take(indices, axis=1)

    def orientation(self, body: str) -> Floats:
        index, tool = self.frame(body)
        orientation = self.live.poses()[1][:, index]
        return rotations.multiply(orientation, tool.tool_orientation) if tool else orientation

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        """Linear, at the centre of mass or at the tool; and angular."""
        index, tool = self.frame(body)
        linear, angular = (array[:, index] for array in self.live.velocities())
        if tool:
            linear = linear + np.cross(angular, self.position(body) - self.live.centre_of_mass(index, slice(None)))
        return linear, angular

    def joint(self, name: str) -> Floats:
        robot, joint = split_joint(name, self.sim.predicate_robot, list(self.layout.robots))
        column: Floats = self.live.state().qpos[:, self.layout.spans[robot].qpos]
        return column[:, self.layout.robots[robot].joint(joint).qpos]

    def base(self, robot: str | None) -> Base:
        name = self._robot(robot)
        joint = self.layout.robots[name].model.base
        if joint is None:
            raise no_floating_base(name)
        state, span = self.live.state(), self.layout.spans[name]
        qpos, qvel = state.qpos[:, span.qpos.start + joint.qpos :], state.qvel[:, span.qvel.start + joint.qvel :]
        return Base(qpos[:, :3], qpos[:, 3:7], qvel[:, :3], qvel[:, 3:6])

    def ground_height(self, position: Floats) -> Floats:
        return self.layout.terrain.height(position[:, 0], position[:, 1])

    def touching(self, first: Side, second: Side) -> Bools:
        a, b = self._geoms(first), self._geoms(second)
        verdicts = np.zeros(self.num_envs, dtype=bool)
        for env in range(self.num_envs):
            contacts = self.live.contacts(env)
            one, other = contacts.geoms[contacts.force > 0].T
            verdicts[env] = np.any(a[one] & b[other] | a[other] & b[one])
        return verdicts

    def _geoms(self, side: Side) -> Any:
        key = (side, self.sim.predicate_robot)
        if key not in self.live.memo:
            mask = self._select(side)
            if side.kind != "anything" and not np.any(mask[colliding_geoms(self.layout.model)]):
                what = repr(side.name) if side.name else f"the {side.kind}"
                raise ArgumentError(f"There is no colliding geom in {what}, so that contact can never happen.")
            self.live.memo[key] = mask
        return self.live.memo[key]

    def _select(self, side: Side) -> Any:
        layout, (kind, name) = self.layout, side
        if kind == "anything":
            return np.ones(layout.model.ngeom, dtype=bool)
        if name == "ground":
            return layout.ground
        if kind == "robot":
            bodies = layout.spans[self._robot()].bodies
            return layout.geoms_of(range(bodies.start, bodies.stop))
        if kind == "objects":
            props = [item.body_id for item in layout.objects.values() if item.shape != "plane"]
            for scenery in (layout.spans[key].bodies for key in layout.models.keys() - layout.robots.keys()):
                props += range(scenery.start, scenery.stop)
            return layout.geoms_of(props)
        if name.rpartition("/")[2] in (TOOL, GRIPPER):
            palm = layout.lineages[self.frame(name).body][0]
            return layout.geoms_of([i for i, lineage in enumerate(layout.lineages) if palm in lineage])
        if kind == "prefix":
            return layout.geoms_of(self._under_prefix(name))
        if kind == "geom":
            full = layout.full_name(name, self.sim.predicate_robot, layout.geoms, layout.bodies)
            if full is None:
                raise unknown_name("geom or body", name, [*layout.bodies, *layout.geoms])
            if full in layout.geoms:
                return np.arange(layout.model.ngeom) == layout.geoms[full]
        return layout.geoms_of([self.frame(name).body])

    def _under_prefix(self, prefix: str) -> list[int]:
        robots = [self.sim.predicate_robot] if self.sim.predicate_robot else list(self.layout.robots)
        for starts in (prefix, tuple(f"{robot}/{prefix}" for robot in robots)):
            lineages = enumerate(self.layout.lineages)
            if found := [i for i, lineage in lineages if i and any(name.startswith(starts) for name in lineage)]:
                return found
        raise unknown_name("gripper_prefix", prefix, list(self.layout.bodies)[1:])
