"""What predicates read on an engine with a port: every environment at once."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import GRIPPER, TOOL, Gripper
from strands_robots.core.rotations import Floats
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.physics import ContactPair, Part
from strands_robots.simulation.predicates import Base, Bools, Side, Term
from strands_robots.simulation.predicates.state import no_floating_base
from strands_robots.simulation.simulator import Simulator

_MOST_PAIRS = 64
"""For one condition. Each is a sensor that every physics step pays for, so more are found by listing contacts."""

WatchedColumns = dict[tuple[Side, Side], slice]
"""For two sides of a contact, their pairs among those that a scene watches."""


class Frame(NamedTuple):
    """A body, or with `tool` the tool frame that is fixed to it."""

    body: int
    tool: Gripper | None = None


class SceneState:
    """A `StateView` of a built scene. Use that of an engine's own world under the engine's lock."""

    def __init__(self, sim: weakref.ref[Simulator], built: BuiltScene, watched: WatchedColumns | None = None) -> None:
        self.built = built
        self.layout = built.layout
        self.num_envs = built.num_envs
        self._sim = sim
        self._binding = self.sim._predicate_binding
        self._watched = watched or {}
        self._resolved: dict[tuple[str, Any, str | None], Any] = {}
        """What names stand for, by their kind, the name, and the robot that was bound."""

    @property
    def sim(self) -> Simulator:
        """Held weakly, so that an engine that is dropped is cleaned up at once."""
        return cast("Simulator", self._sim())

    def _driven(self) -> str | None:
        bound: str | None = getattr(self._binding, "robot", None)
        return bound if bound in self.layout.robots else None

    def _robot(self, name: str | None = None) -> str:
        return pick_robot(name or self._driven(), list(self.layout.robots))

    def frame(self, name: str) -> Frame:
        """What a body's name, `$tool` or `$gripper` stands for. A role may have a robot's prefix."""
        key = "frame", name, self._driven()
        if key not in self._resolved:
            self._resolved[key] = self._find_frame(name)
        frame: Frame = self._resolved[key]
        return frame

    def _find_frame(self, name: str) -> Frame:
        prefix, _, role = name.rpartition("/")
        if role not in (TOOL, GRIPPER):
            return Frame(self.layout.body(name, self._driven()))
        robot = self._robot(prefix)
        gripper = self.layout.robots[robot].model.roles.gripper
        if gripper is None:
            raise ArgumentError(f"{role} needs a robot with a gripper role, and {robot!r} has none.")
        return Frame(self.layout.bodies[f"{robot}/{gripper.body}"], gripper if role == TOOL else None)

    def position(self, body: str) -> Floats:
        positions, orientations = self.built.poses()
        if (index := self.layout.bodies.get(body)) is not None:
            return positions[:, index]
        index, tool = self.frame(body)
        if tool is None:
            return positions[:, index]
        return positions[:, index] + rotations.rotate(orientations[:, index], tool.tool_position)

    def height(self, body: str) -> Floats:
        index = self.layout.bodies.get(body)
        return self.position(body)[:, 2] if index is None else self.built.poses()[0][:, index, 2]

    def positions(self, bodies: tuple[str, ...]) -> Floats:
        key = "bodies", bodies, None
        if key not in self._resolved:
            if not all(body in self.layout.bodies for body in bodies):
                return np.stack([self.position(body) for body in bodies], axis=1)
            self._resolved[key] = np.array([self.layout.bodies[body] for body in bodies])
        indices: NDArray[np.intp] = self._resolved[key]
        return self.built.poses()[0].take(indices, axis=1)

    def orientation(self, body: str) -> Floats:
        index, tool = self.frame(body)
        orientation = self.built.poses()[1][:, index]
        return rotations.multiply(orientation, tool.tool_orientation) if tool else orientation

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        """Linear, at the centre of mass or at the tool; and angular."""
        index, tool = self.frame(body)
        linear, angular = (array[:, index] for array in self.built.velocities())
        if tool:
            linear = linear + np.cross(angular, self.position(body) - self.built.centre_of_mass(index, slice(None)))
        return linear, angular

    def joint(self, name: str) -> Floats:
        key = "joint", name, self._driven()
        if key not in self._resolved:
            entity, joint = self.layout.joint(name, self._driven())
            self._resolved[key] = self.layout.spans[entity.name].qpos.start + joint.qpos
        column: Floats = self.built.state().qpos[:, self._resolved[key]]
        return column

    def base(self, robot: str | None) -> Base:
        key = "base", robot, self._driven()
        if key not in self._resolved:
            self._resolved[key] = self._find_base(self._robot(robot))
        position, velocity = self._resolved[key]
        qpos, qvel, _, _ = self.built.state()
        return Base(
            qpos[:, position : position + 3],
            qpos[:, position + 3 : position + 7],
            qvel[:, velocity : velocity + 3],
            qvel[:, velocity + 3 : velocity + 6],
        )

    def _find_base(self, robot: str) -> tuple[int, int]:
        joint = self.layout.robots[robot].base
        if joint is None:
            raise no_floating_base(robot)
        span = self.layout.spans[robot]
        return span.qpos.start + joint.qpos, span.qvel.start + joint.qvel

    def ground_height(self, position: Floats) -> Floats:
        return self.layout.terrain.height(position[:, 0], position[:, 1])

    def touching(self, first: Side, second: Side) -> Bools:
        if columns := self._watched.get((first, second)):
            forces = self.built.to_numpy(self.built.physics.read_contact_forces())
            return np.asarray((forces[:, columns] > 0).any(axis=1))
        in_first = self.geoms(first)
        in_second = self.geoms(second)
        verdicts = np.zeros(self.num_envs, dtype=bool)
        for env in range(self.num_envs):
            contacts = self.built.contacts(env)
            one, other = contacts.geoms[contacts.force > 0].T
            verdicts[env] = (in_first[one] & in_second[other] | in_first[other] & in_second[one]).any()
        return verdicts

    def geoms(self, side: Side) -> Bools:
        """A mask of the geoms on one side of a contact."""
        key = "side", side, self._driven()
        if key not in self._resolved:
            mask = self._select(side)
            if side.kind != "anything" and not mask[self.layout.colliding_geoms].any():
                what = repr(side.name) if side.name else f"the {side.kind}"
                raise ArgumentError(f"There is no colliding geom in {what}, so that contact can never happen.")
            self._resolved[key] = mask
        found: Bools = self._resolved[key]
        return found

    def _select(self, side: Side) -> Any:
        layout = self.layout
        kind, name = side
        if kind == "anything":
            return np.ones(len(layout.geoms), dtype=bool)
        if name == "ground":
            return layout.ground
        if kind == "robot":
            return layout.geoms_of(self._bodies_of([self._robot()]))
        if kind == "objects":
            planes = {name for name, item in layout.objects.items() if item.shape == "plane"}
            return layout.geoms_of(self._bodies_of(list(layout.entities.keys() - layout.robots.keys() - planes)))
        if name.rpartition("/")[2] in (TOOL, GRIPPER):
            palm = layout.lineages[self.frame(name).body][0]
            return layout.geoms_of([body for body, lineage in enumerate(layout.lineages) if palm in lineage])
        if kind == "prefix":
            return layout.geoms_of(self._under_prefix(name))
        if kind == "geom":
            full = layout.full_name(name, self._driven(), layout.geoms, layout.bodies)
            if full is None:
                raise unknown_name("geom or body", name, [*layout.bodies, *layout.geoms])
            if full in layout.geoms:
                return np.arange(len(layout.geoms)) == layout.geoms[full]
        return layout.geoms_of([self.frame(name).body])

    def _bodies_of(self, entities: Sequence[str]) -> list[int]:
        spans = (self.layout.spans[name].bodies for name in entities)
        return [body for span in spans for body in range(span.start, span.stop)]

    def _under_prefix(self, prefix: str) -> list[int]:
        driven = self._driven()
        robots = [driven] if driven else list(self.layout.robots)
        for starts in (prefix, tuple(f"{robot}/{prefix}" for robot in robots)):
            lineages = enumerate(self.layout.lineages)
            if found := [i for i, lineage in lineages if i and any(name.startswith(starts) for name in lineage)]:
                return found
        raise unknown_name("gripper_prefix", prefix, list(self.layout.bodies)[1:])


class ContactSurvey(SceneState):
    """Finds the contacts that terms ask about, so that copies of the scene can watch those pairs."""

    def __init__(self, sim: weakref.ref[Simulator], built: BuiltScene, terms: Sequence[Term]) -> None:
        super().__init__(sim, built)
        self.pairs: list[ContactPair] = []
        self.columns: WatchedColumns = {}
        for term in terms:
            term.probe(self)

    def touching(self, first: Side, second: Side) -> Bools:
        pairs = list(itertools.product(self._parts(first), self._parts(second)))
        are_apart = not (self.geoms(first) & self.geoms(second)).any()
        if (first, second) not in self.columns and len(pairs) <= _MOST_PAIRS and are_apart:
            self.columns[first, second] = slice(len(self.pairs), len(self.pairs) + len(pairs))
            self.pairs += pairs
        return np.zeros(self.num_envs, dtype=bool)

    def _parts(self, side: Side) -> list[Part]:
        mask = self.geoms(side)
        parts: list[Part] = []
        for body, group in itertools.groupby(self.layout.colliding_geoms, key=self.layout.geom_bodies.__getitem__):
            geoms = list(group)
            if body and mask[geoms].all():
                parts.append(Part("body", int(body)))
            else:
                parts += [Part("geom", geom) for geom in geoms if mask[geom]]
        return parts
