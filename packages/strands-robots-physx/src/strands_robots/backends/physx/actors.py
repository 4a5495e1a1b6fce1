"""Builds one environment's links, joints and shapes in SAPIEN."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.backends.physx.couplings import Tendon, find_tendons, jointed_parent
from strands_robots.backends.physx.filters import Surface
from strands_robots.backends.physx.runtime import physx, pose, sapien
from strands_robots.backends.physx.shapes import make_shapes
from strands_robots.core.robots import IDENTITY
from strands_robots.engine.loader.inspection import joint_kind
from strands_robots.engine.translation import (
    FASTEST,
    FILLER_INERTIA,
    FILLER_MASS,
    MAX_DEPENETRATION_SPEED,
    Actuation,
    Loop,
    Mechanism,
    Pose,
    SolverSettings,
    Tree,
    compose,
    relative,
)

_X = (1, 0, 0)
_NO_LIMIT = 3e38
_STUCK = 1e8
"""The damping of a joint that must not move."""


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
        self._tendons = find_tendons(mechanism)
        self._carriers: dict[int, Any] = {}
        """For each link that a tendon moves, the massless one that has its joint."""
        for tree in mechanism.trees:
            self._add_tree(tree)
        for column, joint in enumerate(mechanism.joints):
            self._add_forces(joint, actuation.stiffness[column], actuation.damping[column], actuation.limit[column])
        for loop in mechanism.loops():
            self._close_loop(loop)
        for tendon in self._tendons:
            self._add_tendon(tendon)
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
        if tree.root == "carried" and len(tree.links) == 1:
            self.links.append(self._with_entity(physx.PhysxRigidStaticComponent(), frame))
            return
        if len(tree.links) == 1:
            solved = self._add_link(physx.PhysxRigidDynamicComponent())
        else:
            root = self._add_link(physx.PhysxArticulationLinkComponent())
            root.joint.type = "undefined" if tree.root == "free" else "fixed"
            for link in tree.links[1:]:
                self._add_joint(link)
            solved = root.articulation
        if tree.root == "free":
            self._add_drag(tree.links[0])
        solved.solver_position_iterations = self._settings.position_iterations_at(self._model.opt.timestep)
        solved.solver_velocity_iterations = self._settings.velocity_iterations
        solved.sleep_threshold = 0.0

    def _add_drag(self, link: int) -> None:
        """A free joint's damping acts at the body's origin. PhysX's own is at the centre of mass, and per unit mass."""
        model = self._model
        if damping := model.dof_damping[model.body_dofadr[self._mechanism.links[link].body]]:
            drag = _six_axis_joint(None, sapien.Pose(), self.links[link], sapien.Pose())
            for axis in ("x", "y", "z", "slerp"):
                getattr(drag, f"set_drive_property_{axis}")(0.0, damping, _NO_LIMIT)

    def _add_link(self, component: Any) -> Any:
        """As the mechanism's next link."""
        mechanism = self._mechanism
        link = len(self.links)
        inertial = mechanism.inertial(
            link, *(self._parameters[name] for name in ("body_mass", "body_inertia", "body_ipos"))
        )
        _set_dynamics(component, *inertial)
        component.disable_gravity = bool(self._model.body_gravcomp[mechanism.links[link].body])
        self.links.append(self._with_entity(component, mechanism.frame(link)))
        return component

    def _add_massless(self, parent: Any, link: int, centre: Any) -> Any:
        """A further link below `parent`, in the frame of one of the mechanism's."""
        component = physx.PhysxArticulationLinkComponent(parent)
        _set_dynamics(component, FILLER_MASS, [FILLER_INERTIA] * 3, (centre, IDENTITY))
        component.joint.type = "fixed"
        return self._with_entity(component, self._mechanism.frame(link))

    def _add_joint(self, link: int) -> None:
        mechanism = self._mechanism
        _, parent, index, _ = mechanism.links[link]
        assert parent is not None
        if tendon := next((tendon for tendon in self._tendons if link in tendon.links), None):
            joint = self._add_carried_link(link, tendon)
        else:
            joint = self._add_link(physx.PhysxArticulationLinkComponent(self.links[parent])).joint
            joint.pose_in_parent, joint.pose_in_child = map(pose, mechanism.joint_frames(link, _X))
        if index is None:
            joint.type = "fixed"
            return
        joint.type = "prismatic" if joint_kind(self._model, index) == "slide" else "revolute_unwrapped"
        joint.limits = [mechanism.joint_limits(index)]
        joint.armature = [self._model.dof_armature[self._model.jnt_dofadr[index]]]
        joint.friction = 0.0
        joint.max_velocity = FASTEST
        self.joints[index] = joint

    def _add_carried_link(self, link: int, tendon: Tendon) -> Any:
        """Fix the link to a carrier, as `couplings` explains. Returns the carrier's joint."""
        mechanism = self._mechanism
        above = jointed_parent(mechanism, link)
        centre = relative(mechanism.frame(link), self._centre(tendon.start))[0]
        anchor, axes = mechanism.joint_frames(link, _X)[1]
        if tendon.slides:
            anchor = centre  # a tendon's pushes have lever arms from the anchors too
        carrier = self._add_massless(self._tendon_end(above), link, centre)
        self._carriers[link] = carrier
        self._add_link(physx.PhysxArticulationLinkComponent(carrier)).joint.type = "fixed"
        in_world = compose(mechanism.frame(link), (anchor, axes))
        carrier.joint.pose_in_parent = pose(relative(mechanism.frame(above), in_world))
        carrier.joint.pose_in_child = pose((anchor, axes))
        return carrier.joint

    def _tendon_end(self, link: int) -> Any:
        return self._carriers.get(link) or self.links[link]

    def _centre(self, link: int) -> Pose:
        """The centre of mass of its `_tendon_end`, in the world."""
        return compose(self._mechanism.frame(link), (self._tendon_end(link).cmass_local_pose.p, IDENTITY))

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
        """SAPIEN calls such a joint's limit a force, but PhysX takes it for an impulse."""
        brake = _six_axis_joint(joint.parent_link, joint.pose_in_parent, joint.child_link, joint.pose_in_child)
        set_drive = brake.set_drive_property_x if joint.type == "prismatic" else brake.set_drive_property_twist
        set_drive(0.0, damping, most_impulse)

    def _add_tendon(self, tendon: Tendon) -> None:
        chain = [self._tendon_end(link) for link in (tendon.start, *tendon.links)]
        chain[0].articulation.create_fixed_tendon(
            chain, [0.0, *tendon.shares], [0.0, *tendon.pushes], rest_length=tendon.length, stiffness=tendon.stiffness
        )

    def _close_loop(self, loop: Loop) -> None:
        """Two actors that share a joint never touch. So one end goes on a spare link, or on no actor at all."""
        mechanism = self._mechanism
        jointed = mechanism.articulated
        moving = {index for index, link in enumerate(mechanism.links) if mechanism.can_move[link.body]}
        ends = sorted(loop.ends, key=lambda end: (end[0] in moving, end[0] in jointed))
        (parent, in_parent), (child, in_child) = ends
        if parent == child or child not in moving:
            return
        moved = self._add_massless(self.links[child], child, in_child[0]) if child in jointed else self.links[child]
        other = None if parent < 0 or self.links[parent] is self._ground else self.links[parent]
        joint = _six_axis_joint(other, pose(in_parent), moved, pose(in_child))
        for lock in (joint.set_limit_x, joint.set_limit_y, joint.set_limit_z):
            lock(0.0, 0.0)
        if loop.kind == "weld":  # SAPIEN cannot lock a swing
            joint.set_drive_property_slerp(_STUCK / self._model.opt.timestep, _STUCK)

    def _add_shapes(self, surfaces: Sequence[Surface]) -> None:
        mechanism = self._mechanism
        model = self._model
        materials = {mu: physx.PhysxMaterial(mu, mu, 0.0) for mu in {part.friction for part in surfaces}}
        for part in surfaces:
            body = model.geom_bodyid[part.geom]
            link, place = mechanism.on_link(body, (model.geom_pos[part.geom], model.geom_quat[part.geom]))
            actor = self.links[link]
            if mechanism.is_grounded[body]:
                actor = self._ground
                place = compose(mechanism.frame(link), place)
            for shape in make_shapes(model, part, place, materials[part.friction]):
                actor.attach(shape)
                self.geoms[shape] = part.geom


def _set_dynamics(component: Any, mass: float, moments: Any, centre: Pose) -> None:
    component.mass = mass
    component.inertia = moments
    component.cmass_local_pose = pose(centre)
    component.linear_damping = 0.0
    component.angular_damping = 0.0
    component.max_linear_velocity = FASTEST
    component.max_angular_velocity = FASTEST
    component.max_depenetration_velocity = MAX_DEPENETRATION_SPEED


def _six_axis_joint(parent: Any, in_parent: Any, child: Any, in_child: Any) -> Any:
    """With every axis free."""
    joint = physx.PhysxDriveComponent(child)
    joint.parent = parent
    joint.pose_in_parent = in_parent
    joint.pose_in_child = in_child
    child.entity.add_component(joint)
    return joint
