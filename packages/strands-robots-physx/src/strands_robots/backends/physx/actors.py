"""Builds one environment's links, joints and shapes in SAPIEN."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.backends.physx.filters import Surface
from strands_robots.backends.physx.runtime import physx, pose, sapien
from strands_robots.backends.physx.shapes import make_shape
from strands_robots.engine.loader.inspection import joint_kind
from strands_robots.engine.translation import (
    FASTEST,
    MAX_DEPENETRATION_SPEED,
    Actuation,
    Loop,
    Mechanism,
    Mimic,
    Pose,
    SolverSettings,
    Tree,
    compose,
    mimics,
)

_X = (1, 0, 0)
_NO_LIMIT = 3e38
_STUCK = 1e8
"""The damping of a joint that dry friction holds."""
_MIMIC_STIFFNESS = 1e7


class Actors:
    """SAPIEN's entities for a mechanism, outside any scene. `parameters` stand in for fields of the model."""

    def __init__(
        self,
        mechanism: Mechanism,
        actuation: Actuation,
        surfaces: Sequence[Surface],
        parameters: Mapping[str, Any],
        settings: SolverSettings,
    ) -> None:
        self._mechanism = mechanism
        self._model = mechanism.model
        self._parameters = parameters
        self._settings = settings
        self.entities: list[Any] = []
        self._ground = self._with_entity(physx.PhysxRigidStaticComponent(), mechanism.frame(-1))
        """It has the shapes of all that never moves, the bases of arms included."""
        self.links: list[Any] = []
        """For each of the mechanism's links, its component."""
        self.joints: dict[int, Any] = {}
        """By id, the hinges and slides."""
        for tree in mechanism.trees:
            self._add_tree(tree)
        for column, joint in enumerate(mechanism.joints):
            self._add_forces(joint, actuation.stiffness[column], actuation.damping[column], actuation.limit[column])
        for follower, mimic in mimics(self._model).items():
            self._add_mimic(follower, mimic)
        for loop in mechanism.loops():
            self._close_loop(loop)
        self.geoms: dict[Any, int] = {}
        """By shape."""
        self._add_shapes(surfaces)

    def _with_entity(self, component: Any, frame: Pose) -> Any:
        entity = sapien.Entity()
        entity.add_component(component)
        entity.pose = pose(frame)
        self.entities.append(entity)
        return component

    def _add_tree(self, tree: Tree) -> None:
        frame = self._mechanism.frame(tree.links[0])
        if tree.root == "world":
            self.links.append(self._ground)
            return
        if tree.root == "carried":
            self.links.append(self._with_entity(physx.PhysxRigidStaticComponent(), frame))
            return
        if len(tree.links) == 1:
            solved = self._add_link(physx.PhysxRigidDynamicComponent())
        else:
            root = self._add_link(physx.PhysxArticulationLinkComponent())
            root.joint.type = "fixed" if tree.root == "fixed" else "undefined"
            for link in tree.links[1:]:
                self._add_joint(link)
            solved = root.articulation
        solved.solver_position_iterations = self._settings.position_iterations
        solved.solver_velocity_iterations = self._settings.velocity_iterations
        solved.sleep_threshold = 0.0

    def _add_link(self, component: Any) -> Any:
        """As the mechanism's next link."""
        link = len(self.links)
        parameters = self._parameters
        mass, moments, centre = self._mechanism.inertial(link, parameters["body_mass"], parameters["body_inertia"])
        component.mass = mass
        component.inertia = moments
        component.cmass_local_pose = pose(centre)
        component.disable_gravity = bool(self._model.body_gravcomp[self._mechanism.links[link].body])
        component.linear_damping = 0.0
        component.angular_damping = 0.0
        component.max_linear_velocity = FASTEST
        component.max_angular_velocity = FASTEST
        component.max_depenetration_velocity = MAX_DEPENETRATION_SPEED
        self.links.append(self._with_entity(component, self._mechanism.frame(link)))
        return component

    def _add_joint(self, link: int) -> None:
        _, parent, index, _ = self._mechanism.links[link]
        assert parent is not None
        joint = self._add_link(physx.PhysxArticulationLinkComponent(self.links[parent])).joint
        joint.pose_in_parent, joint.pose_in_child = map(pose, self._mechanism.joint_frames(link, _X))
        if index is None:
            joint.type = "fixed"
            return
        joint.type = "prismatic" if joint_kind(self._model, index) == "slide" else "revolute_unwrapped"
        joint.limits = [self._mechanism.joint_limits(index)]
        joint.armature = [self._model.dof_armature[self._model.jnt_dofadr[index]]]
        joint.friction = 0.0
        joint.max_velocity = FASTEST
        self.joints[index] = joint

    def _add_forces(self, index: int, stiffness: float, damping: float, limit: float) -> None:
        """A joint has one drive. Its own damping and friction lie outside that drive's limit, so they go beside it."""
        joint = self.joints[index]
        dof = self._model.jnt_dofadr[index]
        viscous = self._model.dof_damping[dof]
        if stiffness or damping:
            joint.set_drive_properties(stiffness, damping, limit)
            if viscous:
                self._add_brake(joint, viscous, _NO_LIMIT)
        elif viscous:
            joint.set_drive_properties(0.0, viscous)
        if friction := self._model.dof_frictionloss[dof]:
            self._add_brake(joint, _STUCK, friction * self._model.opt.timestep)

    def _add_brake(self, joint: Any, damping: float, most_impulse: float) -> None:
        brake = _six_axis_joint(joint.parent_link, joint.pose_in_parent, joint.child_link, joint.pose_in_child)
        set_drive = brake.set_drive_property_x if joint.type == "prismatic" else brake.set_drive_property_twist
        set_drive(0.0, damping, most_impulse)

    def _add_mimic(self, follower: int, mimic: Mimic) -> None:
        """A stiff tendon. It runs from the nearest link that is above both joints, through every link on the way."""
        links = self._mechanism.links
        shares = {follower: 1.0, mimic.leader: -mimic.ratio}
        paths = [self._path_to(index) for index, link in enumerate(links) if link.joint in shares]
        top = max(set(paths[0][:-1]) & set(paths[1][:-1]))
        chain = sorted({link for path in paths for link in path if link >= top})
        coefficients = [0.0, *(shares.get(links[link].joint or 0, 0.0) if links[link].joint is not None else 0.0 for link in chain[1:])]
        self.links[top].articulation.create_fixed_tendon(
            [self.links[link] for link in chain],
            coefficients,
            coefficients,
            rest_length=mimic.offset,
            stiffness=_MIMIC_STIFFNESS,
        )

    def _path_to(self, link: int) -> list[int]:
        """From its tree's root."""
        parent = self._mechanism.links[link].parent
        return [link] if parent is None else [*self._path_to(parent), link]

    def _close_loop(self, loop: Loop) -> None:
        mechanism = self._mechanism
        moving = [end for end in loop.ends if end[0] >= 0 and mechanism.can_move[mechanism.links[end[0]].body]]
        if not moving or loop.ends[0][0] == loop.ends[1][0]:
            return
        child, in_child = moving[0]
        [(parent, in_parent)] = [end for end in loop.ends if end[0] != child]
        other = self.links[parent] if parent >= 0 else self._ground
        joint = _six_axis_joint(other, pose(in_parent), self.links[child], pose(in_child))
        for lock in (joint.set_limit_x, joint.set_limit_y, joint.set_limit_z):
            lock(0.0, 0.0)
        if loop.kind == "weld":
            joint.set_drive_property_slerp(1e10, 1e6)

    def _add_shapes(self, surfaces: Sequence[Surface]) -> None:
        mechanism = self._mechanism
        model = self._model
        materials = {mu: physx.PhysxMaterial(mu, mu, 0.0) for mu in {part.friction for part in surfaces}}
        for part in surfaces:
            body = model.geom_bodyid[part.geom]
            link, place = mechanism.on_link(body, (model.geom_pos[part.geom], model.geom_quat[part.geom]))
            actor = self.links[link]
            if not mechanism.can_move[body] and model.body_mocapid[model.body_rootid[body]] < 0:
                actor = self._ground
                place = compose(mechanism.frame(link), place)
            shape = make_shape(model, part, place, materials[part.friction])
            actor.attach(shape)
            self.geoms[shape] = part.geom


def _six_axis_joint(parent: Any, in_parent: Any, child: Any, in_child: Any) -> Any:
    """With every axis free."""
    joint = physx.PhysxDriveComponent(child)
    joint.parent = parent
    joint.pose_in_parent = in_parent
    joint.pose_in_child = in_child
    child.entity.add_component(joint)
    return joint
