"""Robots, scenes and objects are one kind of thing: bodies, joints, and perhaps actuators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import unknown_name
from strands_robots.core.rotations import Floats
from strands_robots.engine._action_space import ActionSpace
from strands_robots.engine._description import Joint, Keyframe, Sizes
from strands_robots.simulation.models import SimObject, SimRobot
from strands_robots.simulation.terrain import Terrain

if TYPE_CHECKING:
    from strands_robots.engine.loader import RobotModel

Kind = Literal["robot", "scene", "object"]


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
        """Its hinges and slides."""
        self.base = base
        """The free joint at its root, if it floats."""
        self._joint_labels = joint_labels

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
        raise unknown_name("joint", name, [joint.name for joint in self.scalar_joints])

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
        self.record = record
        if record.is_static:
            super().__init__(record.name, "object", Sizes(mocap=1, bodies=1), {}, None, {})
        else:
            joint = Joint(f"{record.name}_joint", "free", qpos=0, qvel=0)
            sizes = Sizes(qpos=7, qvel=6, bodies=1, joints=1)
            super().__init__(record.name, "object", sizes, {joint.name: joint}, joint, {})


class ModelEntity(Entity):
    """What a file brought: a robot, or a scene that has no actuator. `start` is the pose that `reset` gives a robot."""

    def __init__(self, kind: Kind, record: SimRobot, model: RobotModel, start: Keyframe) -> None:
        super().__init__(record.name, kind, model.sizes, model.joints, model.base, model.roles.joint_labels)
        self.record = record
        self.model = model
        self.start = start
        self.actions = ActionSpace(record.name, model)
        record.joint_names = list(model.joints)
        record.home_qpos = {joint.name: [float(start.qpos[joint.qpos])] for joint in self.scalar_joints}

    def in_keyframe(self, keyframe: Keyframe, terrain: Terrain) -> tuple[Floats, Floats]:
        """A keyframe's `qpos` in the world, and its controls. A floating base is raised by the terrain under it."""
        qpos = keyframe.qpos.copy()
        for joint in self.joints.values():
            if joint.kind == "free":
                pose = qpos[joint.qpos : joint.qpos + 7]
                pose[:3] = rotations.rotate(self.record.orientation, pose[:3]) + self.record.position
                pose[3:] = rotations.multiply(self.record.orientation, pose[3:])
        if terrain.kind and self.base:
            qpos[self.base.qpos + 2] += terrain.height(*self.model.footprint(qpos).T).max()
        return qpos, self._controls_in(keyframe, self.joint_positions(qpos))

    def _controls_in(self, keyframe: Keyframe, positions: Mapping[str, Any]) -> Floats:
        """Torque motors start at zero, since files put joint angles in their keyframes' controls."""
        controls = np.zeros(self.sizes.ctrl)
        for index, actuator in self.actions.actuators.items():
            if keyframe.ctrl is None or actuator.kind == "motor" or actuator.key in self.actions.gains:
                controls[index] = actuator.holding(positions)
            else:
                low, high = actuator.control_range
                controls[index] = min(max(keyframe.ctrl[index], low), high)
        return controls
