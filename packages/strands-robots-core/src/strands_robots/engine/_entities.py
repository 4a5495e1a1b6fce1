"""Robots, scenes and objects are one kind of thing: bodies, joints, and perhaps actuators."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import unknown_name
from strands_robots.core.rotations import Floats
from strands_robots.engine._action_space import ActionSpace
from strands_robots.engine._description import Joint, Keyframe, Sizes
from strands_robots.engine._elevation import Elevation
from strands_robots.simulation.models import SimObject, SimRobot

if TYPE_CHECKING:
    from strands_robots.engine.loader import FileModel

Kind = Literal["robot", "scene", "object"]

_MOST_SLACK = 0.02  # m
_SLACK_SHARE = 0.03  # of a model's size


class Entity:
    """Something in a world. Its indices are its own, from zero; the `Layout` says where they start in a scene."""

    def __init__(
        self,
        name: str,
        kind: Kind,
        sizes: Sizes,
        joints: Mapping[str, Joint],
        base: Joint | None,
        joint_labels: Mapping[str, str],
    ) -> None:
        self.name = name
        self.kind = kind
        self.sizes = sizes
        self.joints = joints
        self.scalar_joints = [joint for joint in joints.values() if joint.kind == "scalar"]
        """Its hinges and slides, without those of the furniture that a scene brings along with its robot."""
        self.base = base
        """The free joint at its root, if it floats."""
        self._joint_labels = joint_labels
        self.item: SimObject | None = None
        """An object's record."""
        self.is_in_workspace = False
        """Whether a benchmark put it in an arm's workspace, which therefore does not lie on it."""

    def find_joint(self, name: str) -> Joint | None:
        """A hinge or a slide, by its name or its label, with or without the entity's name in front."""
        for spelling in (name, name.removeprefix(f"{self.name}/")):
            joint = self.joints.get(spelling) or self.joints.get(self._joint_labels.get(spelling, ""))
            if joint and joint.kind == "scalar":
                return joint
        return None

    def joint(self, name: object) -> Joint:
        """`find_joint`, which raises for a wrong name."""
        if isinstance(name, str) and (joint := self.find_joint(name)):
            return joint
        raise unknown_name("joint", name, [joint.name for joint in self.joints.values() if joint.kind == "scalar"])

    def joint_positions(self, qpos: Floats) -> dict[str, Any]:
        """The hinges' and slides' positions and the ball joints' quaternions, from the entity's own `qpos`."""
        return {joint.name: float(qpos[joint.qpos]) for joint in self.scalar_joints} | self.ball_positions(qpos)

    def ball_positions(self, qpos: Floats) -> dict[str, list[float]]:
        """The ball joints' quaternions."""
        balls = (joint for joint in self.joints.values() if joint.kind == "ball")
        return {joint.name: qpos[joint.qpos : joint.qpos + 4].tolist() for joint in balls}


class ObjectEntity(Entity):
    """One body from `add_object`. A static one is a mocap body, and any other has a free joint."""

    def __init__(self, record: SimObject) -> None:
        if record.is_static:
            super().__init__(record.name, "object", Sizes(mocap=1, bodies=1), {}, None, {})
        else:
            joint = Joint(f"{record.name}_joint", "free", qpos=0, qvel=0)
            sizes = Sizes(qpos=7, qvel=6, bodies=1, joints=1)
            super().__init__(record.name, "object", sizes, {joint.name: joint}, joint, {})
        self.item = record


class Posture(NamedTuple):
    """A keyframe in the world's frame."""

    qpos: Floats
    mocap: Floats | None
    qvel: Floats | None
    buried: float = 0.0
    """How far it was raised out of the ground, in metres."""


class ModelEntity(Entity):
    """What a file brought: a robot, a scene that has none, or an object. `start` is the pose that `reset` gives it."""

    def __init__(self, kind: Kind, record: SimRobot, model: FileModel, start: Keyframe) -> None:
        super().__init__(record.name, kind, model.sizes, model.joints, model.base, model.roles.joint_labels)
        self.scalar_joints = [joint for joint in model.own_joints if joint.kind == "scalar"]
        self.record = record
        self.model = model
        self.start = start
        self.actions = ActionSpace(record.name, model)
        self._postures: dict[tuple[Any, ...], Posture] = {}
        record.joint_names = [joint.name for joint in model.own_joints]
        record.home_qpos = {joint.name: [float(start.qpos[joint.qpos])] for joint in self.scalar_joints}
        controls = self.controls_in(start, start.qpos).tolist()
        record.home_actuators = {
            actuator.key: (controls[index], model.activations(start, index))
            for index, actuator in model.actuators.items()
        }

    def place(self, position: Sequence[float], orientation: Sequence[float]) -> None:
        """Put the point of its file's floor that is under the file's origin at a position."""
        raised = rotations.rotate(orientation, [0, 0, -self.model.footing.height])
        self.record.position = (raised + position).tolist()
        self.record.orientation = list(orientation)

    @functools.cached_property
    def slack(self) -> float:
        """How deep it may start in anything, in metres. Files pose feet as deep as soft contacts let them sink."""
        lowest, highest = self._corners
        return min(_MOST_SLACK, _SLACK_SHARE * float(np.linalg.norm(highest - lowest)))

    @functools.cached_property
    def radius(self) -> float:
        """Of a ball around its origin that holds it as it starts, in metres."""
        return float(np.linalg.norm(np.abs(self._corners).max(axis=0)))

    @functools.cached_property
    def _corners(self) -> tuple[Floats, Floats]:
        return self.model.corners(self.start.qpos)

    def is_too_deep(self, depth: float) -> bool:
        """Whether a depth in metres is past the `slack`, which takes some milliseconds to find."""
        return depth > 0 and depth > self.slack

    def posture(self, keyframe: Keyframe, ground: Elevation) -> Posture:
        """A floating robot's z counts from the ground under it, and it is raised out of that. Do not change it."""
        arrays = (keyframe.qpos, keyframe.qvel, keyframe.mocap)
        numbers = tuple(None if array is None else array.tobytes() for array in arrays)
        key = (numbers, ground, *self.record.position, *self.record.orientation)
        if key not in self._postures:
            posture = self._in_world(keyframe)
            stands_on_it = self.kind == "robot" and self.base and ground.exists and not self.model.floors
            self._postures[key] = self._on_ground(posture, ground) if stands_on_it else posture
        return self._postures[key]

    def _in_world(self, keyframe: Keyframe) -> Posture:
        posture = Posture(keyframe.qpos.copy(), copy.copy(keyframe.mocap), copy.copy(keyframe.qvel))
        orientation = self.record.orientation
        for pose in self._free_poses(posture):
            pose[:3] = rotations.rotate(orientation, pose[:3]) + self.record.position
            pose[3:] = rotations.multiply(orientation, pose[3:])
        for joint in self.joints.values():
            if joint.kind == "free" and posture.qvel is not None:
                linear = posture.qvel[joint.qvel : joint.qvel + 3]
                linear[:] = rotations.rotate(orientation, linear)
        return posture

    def _free_poses(self, posture: Posture) -> list[Floats]:
        """Views of the poses of its free bodies and its mocap bodies."""
        free = [posture.qpos[joint.qpos : joint.qpos + 7] for joint in self.joints.values() if joint.kind == "free"]
        return [*free, *(() if posture.mocap is None else posture.mocap)]

    def _on_ground(self, posture: Posture, ground: Elevation) -> Posture:
        height = ground.level
        if height is None:
            height = float(ground.height(*self.model.footprint(posture.qpos).T).max())
        depth = self.model.depth(posture.qpos)
        buried = depth if self.is_too_deep(depth) else 0.0
        for pose in self._free_poses(posture):
            pose[2] += height + buried
        return posture._replace(buried=buried)

    def controls_in(self, keyframe: Keyframe, qpos: Floats) -> Floats:
        """Torque motors start at zero, since files put joint angles in their keyframes' controls."""
        positions = self.joint_positions(qpos)
        controls = np.zeros(self.sizes.ctrl)
        for index, actuator in self.actions.actuators.items():
            if keyframe.ctrl is None or actuator.kind == "motor" or actuator.key in self.actions.gains:
                controls[index] = actuator.holding(positions)
            else:
                low, high = actuator.control_range
                controls[index] = min(max(keyframe.ctrl[index], low), high)
        return controls


class ModelObjectEntity(ModelEntity):
    """An object from a model file. Its first body has the object's name, and is a mocap body or a free one."""

    def __init__(self, item: SimObject, model: FileModel) -> None:
        record = SimRobot(item.name, str(item.model_path), item.position, item.orientation, namespace=f"{item.name}/")
        super().__init__("object", record, model, model.keyframe(None))
        self.item = item
