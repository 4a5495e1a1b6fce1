"""Where each entity, body, joint and geom is in a compiled scene. The rest of the toolkit reads the model only here."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.rotations import Floats
from strands_robots.engine._description import Joint, Sizes
from strands_robots.engine._entities import Entity, ModelEntity, ObjectEntity
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.physics import Parameter, State, colliding_geoms, default_state
from strands_robots.simulation.terrain import Terrain

_PLANE = 0  # of mjtGeom
_FREE = 0  # of mjtJoint
_POSE = (".x", ".y", ".z", ".qw", ".qx", ".qy", ".qz")
_COORDINATES_BY_JOINT_TYPE = (_POSE, _POSE[3:], ("",), ("",))  # free, ball, slide, hinge


class Span(NamedTuple):
    """One entity's stretch of each of the scene's arrays."""

    qpos: slice
    qvel: slice
    act: slice
    mocap: slice
    ctrl: slice
    bodies: slice
    joints: slice


class Layout:
    """Names and indices. It holds for one build. `entities` are in the order in which they were compiled."""

    def __init__(self, model: Any, entities: Sequence[Entity], terrain: Terrain) -> None:
        self.model = model
        """The `MjModel`, for the loader, a viewer, or a policy that asks for it."""
        self.terrain = terrain
        self.entities = {entity.name: entity for entity in entities}
        self.models = {entity.name: entity for entity in entities if isinstance(entity, ModelEntity)}
        self.robots = {name: entity for name, entity in self.models.items() if entity.kind == "robot"}
        self.objects = {entity.name: entity.record for entity in entities if isinstance(entity, ObjectEntity)}
        self.spans: dict[str, Span] = {}
        self.sizes = Sizes(bodies=1)  # body 0 is the world
        for entity in entities:
            self._place(entity)
        self.geom_bodies: Any = model.geom_bodyid
        self.centres_of_mass: Floats = model.body_ipos
        """Each in its body's frame."""

    def _place(self, entity: Entity) -> None:
        starts = self.sizes
        self.sizes = Sizes(*(start + size for start, size in zip(starts, entity.sizes, strict=True)))
        self.spans[entity.name] = span = Span(*map(slice, starts, self.sizes))
        if isinstance(entity, ObjectEntity):
            entity.record.body_id = starts.bodies
        elif isinstance(entity, ModelEntity):
            entity.record.body_id = starts.bodies
            entity.record.joint_ids = list(range(span.joints.start, span.joints.stop))
            entity.record.actuator_ids = [starts.ctrl + index for index in entity.actions.actuators]

    @functools.cached_property
    def bodies(self) -> dict[str, int]:
        """Body ids by full name, in order."""
        return {self.model.body(i).name: i for i in range(self.model.nbody)}

    @functools.cached_property
    def geoms(self) -> dict[str, int]:
        """Geom ids by full name, in order."""
        return {self.model.geom(i).name: i for i in range(self.model.ngeom)}

    @functools.cached_property
    def colliding_geoms(self) -> list[int]:
        """Those that can touch something."""
        return colliding_geoms(self.model)

    @functools.cached_property
    def ground(self) -> Any:
        """A mask of the geoms that `ground` stands for: the floor, the terrain's parts, and a scene's own floor."""
        own = np.array([name.partition("/")[0] == "ground" for name in self.geoms], dtype=bool)
        return own | ((self.geom_bodies == 0) & (self.model.geom_type == _PLANE))

    @functools.cached_property
    def lineages(self) -> list[list[str]]:
        """For each body, the names from it up to its root. Only the world's own holds `world`."""
        lineages = [["world"]]
        for name, parent in itertools.islice(zip(self.bodies, self.model.body_parentid.tolist(), strict=True), 1, None):
            lineages.append([name, *(lineages[parent] if parent else ())])
        return lineages

    @functools.cached_property
    def coordinates(self) -> list[str]:
        """A name for each number of `qpos`, and then of `mocap`."""
        model = self.model
        bodies = list(self.bodies)
        names = []
        for joint, kind in enumerate(model.jnt_type.tolist()):
            name = bodies[model.jnt_bodyid[joint]] if kind == _FREE else model.joint(joint).name
            names += [name + part for part in _COORDINATES_BY_JOINT_TYPE[kind]]
        return names + [bodies[body] + part for body in np.flatnonzero(model.body_mocapid >= 0) for part in _POSE]

    def nominal(self, parameter: Parameter) -> Floats:
        """The scene's own values of a parameter, not to be written to."""
        values: Floats = getattr(self.model, parameter)
        return values

    def default_state(self, count: int) -> State:
        """Rows of the state in which the scene was compiled."""
        return default_state(self.model, count)

    def can_move(self, body: int) -> bool:
        """Whether a force on a body could do anything."""
        return bool(self.model.body_dofnum[self.model.body_weldid[body]])

    def owner(self, part: str) -> str | None:
        """The entity that has a body or a geom of this full name."""
        names = (part.partition("/")[0], part.removesuffix("_geom"))
        return next((name for name in names if name in self.entities), None)

    def full_name(self, name: str, driven: str | None, *tables: Mapping[str, int]) -> str | None:
        """A name as it is, or the driven robot's part of that name, or the one model's that has it."""
        for spelling in (name, f"{driven}/{name}"):
            if any(spelling in table for table in tables):
                return spelling
        found = [f"{owner}/{name}" for owner in self.models if any(f"{owner}/{name}" in table for table in tables)]
        _require_unique(name, found)
        return found[0] if found else None

    def body(self, name: str, driven: str | None = None) -> int:
        """A body's id."""
        full = self.full_name(name, driven, self.bodies)
        if full is None:
            raise unknown_name("body", name, self.bodies)
        return self.bodies[full]

    def joint(self, name: object, driven: str | None) -> tuple[ModelEntity, Joint]:
        """A hinge or a slide: `<entity>/<joint>`, or else the driven robot's, or else the one scene's that has it."""
        text = name if isinstance(name, str) else ""
        owner, slash, _ = text.partition("/")
        if slash and owner in self.models:
            return self.models[owner], self.models[owner].joint(name)
        robots = [self.models[driven]] if driven else list(self.robots.values())
        scenes = [entity for entity in self.models.values() if entity.kind == "scene"]
        if any(robot.find_joint(text) for robot in robots):
            robot = self.models[driven or pick_robot(None, list(self.robots))]
            return robot, robot.joint(name)
        found = [scene for scene in scenes if scene.find_joint(text)]
        _require_unique(text, [f"{scene.name}/{text}" for scene in found])
        if found:
            return found[0], found[0].joint(name)
        if not scenes:
            pick_robot(driven, list(self.robots))
        known = [joint.name for robot in robots for joint in robot.scalar_joints]
        known += [f"{scene.name}/{joint.name}" for scene in scenes for joint in scene.scalar_joints]
        raise unknown_name("joint", name, known)

    def free_coordinates(self, name: str, state: State) -> tuple[Floats, Floats]:
        """Views of the pose and the velocity, in one environment's state, of an object or any free or mocap body."""
        model = self.model
        item = self.objects.get(name)
        body = item.body_id if item else self.bodies.get(self.full_name(name, None, self.bodies) or "", 0)
        joint = model.body_jntadr[body]
        if model.body_mocapid[body] >= 0:
            return state.mocap[model.body_mocapid[body]], np.zeros(0)
        if joint < 0 or model.jnt_type[joint] != _FREE:
            raise unknown_name("object", name, self.objects)
        return state.qpos[model.jnt_qposadr[joint] :][:7], state.qvel[model.jnt_dofadr[joint] :][:6]

    def geoms_of(self, bodies: list[int] | range) -> Any:
        """A mask of the geoms on these bodies."""
        return np.isin(self.geom_bodies, bodies)


def _require_unique(name: str, found: Sequence[str]) -> None:
    if len(found) > 1:
        raise ArgumentError(f"The name {name!r} is ambiguous. Use one of: {', '.join(found)}.")
