"""What predicates read on an engine with a port."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import rotations
from strands_robots.core.arrays import NUMPY, SCALARS, Value, Vector
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.robots import GRIPPER, TOOL, RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._layout import Frame, Offset
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.physics import ContactPair, Part, Physics
from strands_robots.simulation.predicates import Base, Bools, Side, Term
from strands_robots.simulation.predicates.state import no_floating_base
from strands_robots.simulation.simulator import Simulator

_MOST_PAIRS = 64
"""For one condition. Each is a sensor that every physics step pays for, so more are found by listing contacts."""

WatchedColumns = dict[tuple[Side, Side], slice]
"""For two sides of a contact, their pairs among those that a scene watches."""


class SceneState:
    """A `StateView` of one environment of a built scene, or with None of all.

    Use that of an engine's own world under the engine's lock.
    """

    def __init__(
        self, sim: weakref.ref[Simulator], built: BuiltScene, env: int | None, watched: WatchedColumns | None = None
    ) -> None:
        self.built = built
        self.layout = built.layout
        self.num_envs = built.num_envs if env is None else 1
        self.xp = NUMPY if env is None else SCALARS
        self._sim = sim
        self.env = env
        self._rows = slice(None) if env is None else slice(env, env + 1)
        self._binding = self.sim._predicate_binding
        self._watched = watched or {}
        self._resolved: dict[tuple[str, Any, str | None], Any] = {}
        """What names stand for, by their kind, the name, and the robot that was bound."""
        self._frames: dict[str, Frame] = {}
        """The same for bodies' full names, which no binding changes."""

    @property
    def sim(self) -> Simulator:
        """Held weakly, so that an engine that is dropped is cleaned up at once."""
        return cast("Simulator", self._sim())

    def _driven(self) -> str | None:
        bound: str | None = getattr(self._binding, "robot", None)
        return bound if bound in self.layout.robots else None

    def _robot(self, name: str | None = None) -> str:
        return pick_robot(name or self._driven(), list(self.layout.robots))

    def _resolve(self, kind: str, name: Any, find: Callable[[Any], Any]) -> Any:
        key = kind, name, getattr(self._binding, "robot", None)
        found = self._resolved.get(key)
        if found is None:
            found = self._resolved[key] = find(name)
        return found

    def _take(self, array: Any, index: int | slice) -> Any:
        """From an array whose first axis is the environment, as a value or a vector."""
        return array[:, index].T if self.env is None else array[self.env, index].tolist()

    def frame(self, name: str) -> Frame:
        """What a body's or a site's name, `$tool` or `$gripper` stands for. A role may have a robot's prefix."""
        frame: Frame = self._resolve("frame", name, self._find_frame)
        if name in self.layout.bodies:
            self._frames[name] = frame
        return frame

    def _find_frame(self, name: str) -> Frame:
        prefix, _, role = name.rpartition("/")
        if role not in (TOOL, GRIPPER):
            return self.layout.frame(name, self._driven())
        robot = self._robot(prefix)
        gripper = self.layout.robots[robot].model.roles.gripper
        if gripper is None:
            raise ArgumentError(f"{role} needs a robot with a gripper role, and {robot!r} has none.")
        offset = Offset(gripper.tool_position, gripper.tool_orientation) if role == TOOL else None
        return Frame(self.layout.bodies[f"{robot}/{gripper.body}"], offset)

    def full_name(self, name: str) -> str:
        """A name for the same frame that stays right whichever robot is driven, and whatever is added."""
        prefix, _, role = name.rpartition("/")
        if role == GRIPPER:
            return self.layout.lineages[self.frame(name).body][0]
        if role == TOOL:
            self.frame(name)
            return f"{self._robot(prefix)}/{TOOL}"
        return self.layout.frame_name(name, self._driven())

    def robot(self) -> RobotDescription:
        robot: RobotDescription = self._resolve("robot", None, lambda _: self.sim.describe_robot(self._robot()))
        return robot

    def position_of(self, body: str) -> Vector:
        key = self.env, "position", body, getattr(self._binding, "robot", None)
        position: Vector | None = self.built.derived.get(key)
        if position is None:
            position = self.built.derived[key] = self._read_position(body)
        return position

    def _read_position(self, body: str) -> Vector:
        positions, orientations = self.built.poses()
        index, offset = self._frames.get(body) or self.frame(body)
        x, y, z = self._take(positions, index)
        if offset is None:
            return x, y, z
        dx, dy, dz = rotations.rotate_parts(self._take(orientations, index), offset.position)
        return x + dx, y + dy, z + dz

    def height(self, body: str) -> Value:
        if body not in self._frames:
            return self.position_of(body)[2]
        positions = self.built.poses()[0]  # the commonest reading of all, so it skips x and y
        index = self._frames[body].body
        return positions[:, index, 2] if self.env is None else positions.item(self.env, index, 2)

    def positions(self, bodies: tuple[str, ...]) -> Floats:
        indices = self._resolve("bodies", bodies, self._find_bodies)
        if indices is None:
            return np.reshape([self.position_of(body) for body in bodies], (len(bodies), 3, -1)).transpose(2, 0, 1)
        return np.asarray(self.built.poses()[0][self._rows].take(indices, axis=1))

    def _find_bodies(self, bodies: tuple[str, ...]) -> NDArray[np.intp] | None:
        """None if one of them is a site or a tool's point."""
        frames = [self.frame(body) for body in bodies]
        return None if any(frame.offset for frame in frames) else np.array([frame.body for frame in frames])

    def orientation_of(self, body: str) -> Vector:
        index, offset = self._frames.get(body) or self.frame(body)
        orientation: Vector = self._take(self.built.poses()[1], index)
        return rotations.multiply_parts(orientation, offset.orientation) if offset else orientation

    def velocity_of(self, body: str) -> tuple[Vector, Vector]:
        """Linear, at the centre of mass or at a site or the tool; and angular."""
        index, offset = self._frames.get(body) or self.frame(body)
        linear, angular = self.built.velocities()
        if offset is None:
            return self._take(linear, index), self._take(angular, index)
        arm = np.subtract(offset.position, self.layout.centres_of_mass[index]).tolist()
        x, y, z = rotations.rotate_parts(self._take(self.built.poses()[1], index), arm)
        vx, vy, vz = self._take(linear, index)
        wx, wy, wz = self._take(angular, index)
        return (vx + (wy * z - wz * y), vy + (wz * x - wx * z), vz + (wx * y - wy * x)), (wx, wy, wz)

    def joint(self, name: str) -> Value:
        return self._take(self.built.state().qpos, self._resolve("joint", name, self._find_joint))

    def _find_joint(self, name: str) -> int:
        entity, joint = self.layout.joint(name, self._driven())
        return int(self.layout.spans[entity.name].qpos.start + joint.qpos)

    def base_of(self, robot: str | None) -> Base:
        key = self.env, "base", robot or getattr(self._binding, "robot", None)
        base: Base | None = self.built.derived.get(key)
        if base is None:
            state = self.built.state()
            qpos, qvel = self._resolve("base", robot, self._find_base)
            pose = self._take(state.qpos, qpos)
            velocity = self._take(state.qvel, qvel)
            base = self.built.derived[key] = Base(pose[:3], pose[3:], velocity[:3], velocity[3:])
        return base

    def _find_base(self, name: str | None) -> tuple[slice, slice]:
        robot = self._robot(name)
        joint = self.layout.robots[robot].base
        if joint is None:
            raise no_floating_base(robot)
        span = self.layout.spans[robot]
        qpos = span.qpos.start + joint.qpos
        qvel = span.qvel.start + joint.qvel
        return slice(qpos, qpos + 7), slice(qvel, qvel + 6)

    def ground_height(self, x: Value, y: Value) -> Value:
        level = self.layout.elevation.level
        return self._uneven_height(x, y) if level is None else level

    def _uneven_height(self, x: Value, y: Value) -> Value:
        return self.xp.asarray(self.layout.elevation.height(x, y))

    def touching(self, first: Side, second: Side) -> Value:
        if columns := self._watched.get((first, second)):
            forces = self.built.contact_forces()
            return (forces[:, columns] > 0).any(1) if self.env is None else max(self._take(forces, columns)) > 0
        in_first = self.geoms(first)
        in_second = self.geoms(second)
        verdicts = []
        for env in range(self.built.num_envs)[self._rows]:
            contacts = self.built.contacts(env)
            one, other = contacts.geoms[contacts.force > 0].T
            verdicts.append((in_first[one] & in_second[other] | in_first[other] & in_second[one]).any())
        return self.xp.asarray(np.array(verdicts))

    def geoms(self, side: Side) -> Bools:
        """A mask of the geoms on one side of a contact."""
        mask: Bools = self._resolve("side", side, self._find_geoms)
        return mask

    def _find_geoms(self, side: Side) -> Any:
        mask = self._select(side)
        for name in side.without:
            mask = mask & ~self.geoms(Side("geom", name))
        if side.kind != "anything" and not mask[self.layout.colliding_geoms].any():
            what = repr(side.name) if side.name else f"the {side.kind}"
            raise ArgumentError(f"There is no colliding geom in {what}, so that contact can never happen.")
        return mask

    def _select(self, side: Side) -> Any:
        layout = self.layout
        kind, name, _ = side
        if kind == "anything":
            return np.ones(len(layout.geoms), dtype=bool)
        if name == "ground":
            return layout.ground
        if kind == "robot":
            return layout.geoms_owned([self._robot()])
        if kind == "surroundings":
            return ~layout.geoms_owned([self._robot()])
        if kind == "objects":
            planes = {name for name, item in layout.objects.items() if item.shape == "plane"}
            return ~layout.geoms_owned({None, *layout.robots, *planes})
        if name.rpartition("/")[2] in (TOOL, GRIPPER):
            palm = layout.lineages[self.frame(name).body][0]
            return layout.geoms_of([body for body, lineage in enumerate(layout.lineages) if palm in lineage])
        if kind == "prefix":
            return layout.geoms_of(self._under_prefix(name))
        if kind == "geom":
            name = name.removesuffix("_geom") if name.removesuffix("_geom") in layout.objects else name
            driven = self._driven()
            full = layout.full_name(name, driven, layout.geoms, layout.bodies)
            if full is None and layout.full_name(name, driven, layout.sites) is None:
                raise unknown_name("geom or body", name, [*layout.bodies, *layout.geoms])
            if full in layout.geoms:
                return np.arange(len(layout.geoms)) == layout.geoms[full]
        return layout.geoms_of(layout.bodies_called(name, self.frame(name).body))

    def _under_prefix(self, prefix: str) -> list[int]:
        driven = self._driven()
        robots = [driven] if driven else list(self.layout.robots)
        for starts in (prefix, tuple(f"{robot}/{prefix}" for robot in robots)):
            lineages = enumerate(self.layout.lineages)
            if found := [i for i, lineage in lineages if i and any(name.startswith(starts) for name in lineage)]:
                return found
        raise unknown_name("gripper_prefix", prefix, list(self.layout.bodies)[1:])


class ContactSurvey(SceneState):
    """Finds the contacts that terms ask about, so that a new build of the scene can watch those pairs."""

    def __init__(self, sim: weakref.ref[Simulator], built: BuiltScene, terms: Sequence[Term]) -> None:
        super().__init__(sim, built, 0)
        self.pairs: list[ContactPair] = []
        self.columns: WatchedColumns = {}
        if type(built.physics).read_contact_forces is not Physics.read_contact_forces:
            for term in terms:
                term.probe(self)

    def touching(self, first: Side, second: Side) -> Value:
        pairs = list(itertools.product(self._parts(first), self._parts(second)))
        are_apart = not (self.geoms(first) & self.geoms(second)).any()
        if (first, second) not in self.columns and len(pairs) <= _MOST_PAIRS and are_apart:
            self.columns[first, second] = slice(len(self.pairs), len(self.pairs) + len(pairs))
            self.pairs += pairs
        return False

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
