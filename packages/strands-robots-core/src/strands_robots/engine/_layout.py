"""Where each entity, body, joint and geom is in a compiled scene. The rest of the toolkit reads the model only here."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.core.rotations import Floats
from strands_robots.engine._description import Joint, Sizes
from strands_robots.engine._elevation import Elevation
from strands_robots.engine._entities import Entity, ModelEntity
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.physics import Parameter, State, colliding_geoms, default_state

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


class Offset(NamedTuple):
    """A pose in a body's frame."""

    position: Sequence[float]
    orientation: Sequence[float]


class Frame(NamedTuple):
    """A body, or with an `offset` a site or a tool frame that is fixed to it."""

    body: int
    offset: Offset | None = None


class Layout:
    """Names and indices. It holds for one build. `entities` are in the order in which they were compiled.

    `distractors` are the names of the free bodies that come after them.
    """

    def __init__(
        self, model: Any, entities: Sequence[Entity], elevation: Elevation, distractors: Sequence[str] = ()
    ) -> None:
        self.model = model
        """The `MjModel`, for the loader, a viewer, or a policy that asks for it."""
        self.elevation = elevation
        self.terrain = elevation.terrain
        self.entities = {entity.name: entity for entity in entities}
        self.models = {entity.name: entity for entity in entities if isinstance(entity, ModelEntity)}
        self.robots = {name: entity for name, entity in self.models.items() if entity.kind == "robot"}
        self.objects = {entity.name: entity.item for entity in entities if entity.item}
        self.spans: dict[str, Span] = {}
        self.sizes = Sizes(bodies=1)  # body 0 is the world
        for entity in entities:
            self._place(entity)
        self.entity_qpos = slice(self.sizes.qpos)
        """All of `qpos` but the distractors' part."""
        self.distractors = {name: model.geom(f"{name}_geom").id for name in distractors}
        """The one geom of each."""
        if distractors:
            self.sizes = self.sizes._replace(qpos=model.nq, qvel=model.nv, bodies=model.nbody, joints=model.njnt)
        self.geom_bodies: Any = model.geom_bodyid
        self.centres_of_mass: Floats = model.body_ipos
        """Each in its body's frame."""

    def _place(self, entity: Entity) -> None:
        starts = self.sizes
        self.sizes = Sizes(*(start + size for start, size in zip(starts, entity.sizes, strict=True)))
        self.spans[entity.name] = Span(*map(slice, starts, self.sizes))

    def write_ids(self) -> None:
        """Tell the entities' records where they are. That is for the layout of the world's own scene."""
        for name, item in self.objects.items():
            item.body_id = self.spans[name].bodies.start
        for name, entity in self.models.items():
            span = self.spans[name]
            joint_ids = dict(zip(entity.joints, range(span.joints.start, span.joints.stop), strict=True))
            entity.record.body_id = span.bodies.start
            entity.record.joint_ids = [joint_ids[joint] for joint in entity.record.joint_names]
            entity.record.actuator_ids = [span.ctrl.start + index for index in entity.actions.actuators]

    @functools.cached_property
    def bodies(self) -> dict[str, int]:
        """Body ids by full name, in order."""
        return {self.model.body(i).name: i for i in range(self.model.nbody)}

    @functools.cached_property
    def geoms(self) -> dict[str, int]:
        """Geom ids by full name, in order."""
        return {self.model.geom(i).name: i for i in range(self.model.ngeom)}

    @functools.cached_property
    def sites(self) -> dict[str, Frame]:
        """The sites that have a name, by their full names."""
        named = (site for site in map(self.model.site, range(self.model.nsite)) if site.name)
        return {site.name: Frame(int(site.bodyid[0]), Offset(site.pos.tolist(), site.quat.tolist())) for site in named}

    @functools.cached_property
    def geom_owners(self) -> list[str | None]:
        """Each geom's entity. The ground has none, and a scene's robot is not the owner of the scene's furniture."""
        owners: list[str | None] = []
        for name, geom in self.geoms.items():
            owner = None if self.ground[geom] else self.owner(name)
            if owner in self.models and self._is_furniture(self.models[owner], self.geom_bodies[geom]):
                owner = f"{owner}'s furniture"
            owners.append(owner)
        return owners

    def _is_furniture(self, entity: ModelEntity, body: int) -> bool:
        return (body - self.spans[entity.name].bodies.start + 1 if body else 0) in entity.model.furniture

    def geoms_owned(self, entities: Collection[str | None]) -> Any:
        """A mask of the geoms of these entities."""
        return np.array([owner in entities for owner in self.geom_owners], dtype=bool)

    def bodies_called(self, name: str, body: int) -> range:
        """All of an object's bodies, if the name is an object's. Otherwise only the `body` that it was found to be."""
        span = self.spans[name].bodies if name in self.objects else slice(body, body + 1)
        return range(span.start, span.stop)

    @functools.cached_property
    def colliding_geoms(self) -> list[int]:
        """Those that can touch something."""
        return colliding_geoms(self.model)

    @functools.cached_property
    def ground(self) -> Any:
        """A mask of the geoms that `ground` stands for: the floor, the terrain's parts, and a scene's own floor."""
        floors = {f"{name}/{floor.geom}" for name, entity in self.models.items() for floor in entity.model.floors}
        return np.array([name in floors or name.partition("/")[0] == "ground" for name in self.geoms], dtype=bool)

    @functools.cached_property
    def lineages(self) -> list[list[str]]:
        """For each body, the names from it up to its root. Only the world's own holds `world`."""
        lineages = [["world"]]
        for name, parent in itertools.islice(zip(self.bodies, self.model.body_parentid.tolist(), strict=True), 1, None):
            lineages.append([name, *(lineages[parent] if parent else ())])
        return lineages

    @functools.cached_property
    def contact_names(self) -> list[tuple[str, list[str]]]:
        """For each geom, its name in a contact and its body's lineage. The ground and a simple object are wholes."""
        wholes = {"ground": "ground"} | {name: f"{name}_geom" for name in self.objects.keys() - self.models.keys()}
        return [
            (wholes.get(name.partition("/")[0], name), self.lineages[body])
            for name, body in zip(self.geoms, self.geom_bodies.tolist(), strict=True)
        ]

    @functools.cached_property
    def coordinates(self) -> list[str]:
        """A name for each number of `entity_qpos`, and then of `mocap`."""
        model = self.model
        bodies = list(self.bodies)
        names = []
        for joint, kind in enumerate(model.jnt_type.tolist()):
            name = bodies[model.jnt_bodyid[joint]] if kind == _FREE else model.joint(joint).name
            names += [name + part for part in _COORDINATES_BY_JOINT_TYPE[kind]]
        return names[self.entity_qpos] + [
            bodies[body] + part for body in np.flatnonzero(model.body_mocapid >= 0) for part in _POSE
        ]

    def nominal(self, parameter: Parameter) -> Floats:
        """The scene's own values of a parameter, not to be written to."""
        values: Floats = np.ones(self.model.nu) if parameter == "actuator_scale" else getattr(self.model, parameter)
        return values

    def nominal_rows(self, parameter: Parameter, count: int) -> Floats:
        """The same in a new array, with a row for each of `count` environments."""
        return np.repeat(self.nominal(parameter)[None], count, axis=0).astype(float)

    @property
    def frictions(self) -> tuple[Parameter, ...]:
        """The parameters that hold the scene's frictions. An explicit pair has its own, whatever its geoms have."""
        return ("geom_friction", "pair_friction") if self.model.npair else ("geom_friction",)

    @functools.cached_property
    def free_objects(self) -> dict[str, list[int]]:
        """The bodies of all that is free to move and is no robot: objects, and the loose things of a scene's file."""
        model = self.model
        bases = {self.spans[name].qpos.start + robot.base.qpos for name, robot in self.robots.items() if robot.base}
        joints = [joint for joint in np.flatnonzero(model.jnt_type == _FREE) if model.jnt_qposadr[joint] not in bases]
        roots = {self.lineages[body][0]: body for body in model.jnt_bodyid[joints]}
        roots = {name: body for name, body in roots.items() if name not in self.distractors}
        own_names = [name.rpartition("/")[2] for name in roots]
        return {
            own if own_names.count(own) == 1 else name: np.flatnonzero(model.body_rootid == root).tolist()
            for own, (name, root) in zip(own_names, roots.items(), strict=True)
        }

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

    def full_name(self, name: str, driven: str | None, *tables: Mapping[str, object]) -> str | None:
        """A name as it is, or the driven robot's part of that name, or the one model's that has it."""
        for spelling in (name, f"{driven}/{name}"):
            if any(spelling in table for table in tables):
                return spelling
        found = [f"{owner}/{name}" for owner in self.models if any(f"{owner}/{name}" in table for table in tables)]
        _require_unique(name, found)
        return found[0] if found else None

    def frame_name(self, name: str, driven: str | None) -> str:
        """The full name of a body, or else of a site."""
        full = self.full_name(name, driven, self.bodies) or self.full_name(name, driven, self.sites)
        if full is None:
            raise unknown_name("body", name, [*self.bodies, *self.sites])
        return full

    def frame(self, name: str, driven: str | None) -> Frame:
        """A body, or else a site."""
        full = self.frame_name(name, driven)
        return Frame(self.bodies[full]) if full in self.bodies else self.sites[full]

    def joint(self, name: object, driven: str | None) -> tuple[ModelEntity, Joint]:
        """A hinge or a slide: `<entity>/<joint>`, or else the driven robot's, or else the one scene's or object's."""
        text = name if isinstance(name, str) else ""
        owner, slash, _ = text.partition("/")
        if slash and owner in self.models:
            return self.models[owner], self.models[owner].joint(name)
        robots = [self.models[driven]] if driven else list(self.robots.values())
        scenes = [entity for entity in self.models.values() if entity.kind != "robot"]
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

    def joint_kind(self, name: str, driven: str) -> Literal["hinge", "slide"] | None:
        """None if `joint` finds none."""
        try:
            return "hinge" if self.joint(name, driven)[1].turns else "slide"
        except ArgumentError:
            return None

    def free_coordinates(self, name: str, state: State) -> tuple[Floats, Floats]:
        """Views of the pose and the velocity, in one environment's state, of an object or any free or mocap body."""
        model = self.model
        body = self.bodies.get(self.full_name(name, None, self.bodies) or "", 0)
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
