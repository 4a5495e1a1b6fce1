"""Links, joints, drives and couplings. In USD, angles and all that is per angle are in degrees."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from pxr import Gf, UsdGeom, UsdPhysics

from strands_robots.backends.isaac.usd.prims import Names, assign, extend, place
from strands_robots.core.robots import IDENTITY
from strands_robots.engine.frozen import FrozenWorld
from strands_robots.engine.loader.inspection import joint_kind
from strands_robots.engine.translation import (
    FASTEST,
    MAX_DEPENETRATION_SPEED,
    Actuation,
    Loop,
    Mechanism,
    Pose,
    SolverSettings,
    Tree,
    mimics,
)
from strands_robots.simulation.physics import State, default_state

_Z = (0, 0, 1)
_ENDLESS_DEGREES = 1e8


def _reference_state(model: Any) -> State:
    return State(*(array[0] for array in default_state(model, 1)))


def _damping(model: Any, body: int) -> dict[str, float]:
    """That of the free joint that a body is welded to, as the rates at which PhysX slows it, in 1/s."""
    top = model.body_weldid[body]
    if not model.body_jntnum[top] or joint_kind(model, model.body_jntadr[top]) != "free":
        return {"linearDamping": 0.0, "angularDamping": 0.0}
    damping = model.dof_damping[model.body_dofadr[top]]
    mass = model.body_mass[model.body_weldid == top].sum()
    return {"linearDamping": float(damping / mass), "angularDamping": float(damping * model.body_invweight0[top, 1])}


class Bodies:
    """Writes a mechanism under `root`: a prim for each tree, with its links side by side in it, and `joints`.

    It has the pose, the drives and the controls of `world`; or without one, its reference pose and zero controls.
    """

    def __init__(
        self,
        stage: Any,
        root: str,
        mechanism: Mechanism,
        names: Names,
        solver: SolverSettings,
        world: FrozenWorld | None = None,
    ) -> None:
        self.stage = stage
        self.root = root
        self.mechanism = mechanism
        self.names = names
        self._iterations = {
            "solverPositionIterationCount": solver.position_iterations_at(mechanism.model.opt.timestep),
            "solverVelocityIterationCount": int(solver.velocity_iterations),
        }
        self.links: list[str] = []
        self.joints: dict[int, str] = {}
        self.articulations: list[str] = []
        """The paths of the links, of the hinges and slides by id, and of the articulations."""
        self.actuation = Actuation(mechanism, world.drives if world else {})
        self._frames = mechanism.frames_at(world.state if world else _reference_state(mechanism.model))
        for tree in mechanism.trees:
            self._write_tree(tree)
        self._write_drives(world.controls if world else np.zeros(mechanism.model.nu))
        if world:
            self._write_positions(world.state)
        self._write_mimics()
        for loop in mechanism.loops():
            self._close_loop(loop)

    def on_link(self, body: int, pose: Pose) -> tuple[str, Pose]:
        """The path of the link that carries a pose given in a body's frame, and the pose in that link's frame."""
        link, on_link = self.mechanism.on_link(body, pose)
        return self.links[link] if link >= 0 else self.root, on_link

    def unwrap(self, joint: int) -> None:
        """Give a hinge with no limits some that it never reaches. PhysX would wrap its angle, and drop its mimic."""
        model = self.mechanism.model
        if joint_kind(model, joint) == "hinge" and not model.jnt_limited[joint]:
            limits = {"physics:lowerLimit": -_ENDLESS_DEGREES, "physics:upperLimit": _ENDLESS_DEGREES}
            assign(self.stage.GetPrimAtPath(self.joints[joint]), limits)

    def _write_tree(self, tree: Tree) -> None:
        model = self.mechanism.model
        links = self.mechanism.links
        folder = f"{self.root}/{self.names(model.body(links[tree.links[0]].body).name + '_tree')}"
        place(UsdGeom.Xform.Define(self.stage, folder), ((0, 0, 0), IDENTITY))
        joints = f"{folder}/joints"
        joint_names = Names()  # a scope of their own, since a link may have a joint's name
        is_kinematic = tree.root in ("carried", "world") and len(tree.links) == 1
        is_welded = tree.root != "free" and not is_kinematic  # an articulation's link cannot be kinematic
        if len(tree.links) > 1 or is_welded:
            UsdGeom.Scope.Define(self.stage, joints)
        for index in tree.links:
            body, parent, joint, filler = links[index]
            name = model.body(body).name + ("_filler" if filler else "")
            path = f"{folder}/{self.names(name)}"
            self.links.append(path)
            self._write_link(path, index, kinematic=is_kinematic)
            if joint is not None and parent is not None:
                self.joints[joint] = f"{joints}/{joint_names(model.joint(joint).name)}"
                self._write_joint(joint, parent, index)
            elif parent is not None or is_welded:
                weld = UsdPhysics.FixedJoint.Define(self.stage, f"{joints}/{joint_names(name + '_weld')}")
                if parent is None:
                    self._join(weld, (-1, self._frames[index]), (index, ((0, 0, 0), IDENTITY)))
                else:
                    self._join(weld, *zip((parent, index), self.mechanism.joint_frames(index, _Z), strict=True))
        if len(tree.links) > 1:  # PhysX would choose its own root link for a floating tree that is marked above
            self.articulations.append(self.links[tree.links[0]] if tree.root == "free" else folder)
            prim = self.stage.GetPrimAtPath(self.articulations[-1])
            UsdPhysics.ArticulationRootAPI.Apply(prim)
            settings = {"enabledSelfCollisions": True, "sleepThreshold": 0.0, "stabilizationThreshold": 0.0}
            extend(prim, "PhysxArticulationAPI", "physxArticulation", **settings, **self._iterations)

    def _write_link(self, path: str, index: int, *, kinematic: bool) -> None:
        model = self.mechanism.model
        body = self.mechanism.links[index].body
        link = UsdGeom.Xform.Define(self.stage, path)
        place(link, self._frames[index])
        prim = link.GetPrim()
        UsdPhysics.RigidBodyAPI.Apply(prim).CreateKinematicEnabledAttr(kinematic)
        mass = UsdPhysics.MassAPI.Apply(prim)
        kilograms, moments, (centre, axes) = self.mechanism.inertial(index)
        mass.CreateMassAttr(kilograms)
        mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
        mass.CreateCenterOfMassAttr(Gf.Vec3f(*centre))
        mass.CreatePrincipalAxesAttr(Gf.Quatf(*axes))
        extend(
            prim,
            "PhysxRigidBodyAPI",
            "physxRigidBody",
            **_damping(model, body),
            **dict.fromkeys(("sleepThreshold", "stabilizationThreshold"), 0.0),
            **self._iterations,
            maxDepenetrationVelocity=MAX_DEPENETRATION_SPEED,
            maxLinearVelocity=FASTEST,
            maxAngularVelocity=math.degrees(FASTEST),
            enableGyroscopicForces=True,
            disableGravity=bool(model.body_gravcomp[body]),
        )

    def _join(self, joint: Any, *sides: tuple[int, Pose]) -> None:
        """Each side is a link, or -1 for the world, and where the joint is in its frame."""
        for n, (link, pose) in enumerate(sides):
            if link >= 0:
                getattr(joint, f"CreateBody{n}Rel")().SetTargets([self.links[link]])
            getattr(joint, f"CreateLocalPos{n}Attr")(Gf.Vec3f(*pose[0]))
            getattr(joint, f"CreateLocalRot{n}Attr")(Gf.Quatf(*pose[1]))

    def _angular(self, joint: int) -> tuple[str, float]:
        """A joint's instance name in USD's schemas, and USD's units in one of ours."""
        return ("angular", math.degrees(1)) if joint_kind(self.mechanism.model, joint) == "hinge" else ("linear", 1.0)

    def _write_joint(self, j: int, parent: int, child: int) -> None:
        model = self.mechanism.model
        (instance, unit) = self._angular(j)
        schema = UsdPhysics.RevoluteJoint if instance == "angular" else UsdPhysics.PrismaticJoint
        joint = schema.Define(self.stage, self.joints[j])
        joint.CreateAxisAttr("Z")
        self._join(joint, *zip((parent, child), self.mechanism.joint_frames(child, _Z), strict=True))
        if model.jnt_limited[j]:
            low, high = np.multiply(unit, self.mechanism.joint_limits(j))
            joint.CreateLowerLimitAttr(low)
            joint.CreateUpperLimitAttr(high)
        prim = joint.GetPrim()
        dof = model.jnt_dofadr[j]
        armature = float(model.dof_armature[dof])
        friction = float(model.dof_frictionloss[dof])
        damping = float(model.dof_damping[dof]) / unit
        extend(prim, "PhysxJointAPI", "physxJoint", armature=armature)
        extend(
            prim,
            f"PhysxJointAxisAPI:{instance}",
            f"physxJointAxis:{instance}",
            armature=armature,
            maxJointVelocity=unit * FASTEST,
            staticFrictionEffort=friction,
            dynamicFrictionEffort=friction,
            viscousFrictionCoefficient=damping,
        )
        extend(prim, "NewtonJointAPI", "newton", armature=armature, damping=damping, friction=friction)

    def _write_positions(self, state: State) -> None:
        """PhysX starts an articulation from its joints' states, and not from its links' poses."""
        for j, path in self.joints.items():
            instance, unit = self._angular(j)
            position = unit * self.mechanism.joint_position(j, state)
            prim = self.stage.GetPrimAtPath(path)
            extend(prim, f"PhysicsJointStateAPI:{instance}", f"state:{instance}:physics", position=position)

    def _write_drives(self, controls: Any) -> None:
        """Every joint gets one, so that gains can be given later."""
        actuation = self.actuation
        targets = actuation.commands(controls[None])
        ratings = actuation.ratings
        for column, j in enumerate(self.mechanism.joints):
            instance, unit = self._angular(j)
            drive = UsdPhysics.DriveAPI.Apply(self.stage.GetPrimAtPath(self.joints[j]), instance)
            drive.CreateTypeAttr("force")
            drive.CreateStiffnessAttr(actuation.stiffness[column] / unit)
            drive.CreateDampingAttr(actuation.damping[column] / unit)
            drive.CreateMaxForceAttr(ratings[column])
            for quantity in targets.keys() - {"effort"}:
                getattr(drive, f"CreateTarget{quantity.title()}Attr")(unit * float(targets[quantity][0, column]))

    def _write_mimics(self) -> None:
        """PhysX holds follower + gearing * leader + offset at zero."""
        for follower, (leader, offset, ratio, _) in mimics(self.mechanism.model).items():
            self.unwrap(follower)
            self.unwrap(leader)
            prim = self.stage.GetPrimAtPath(self.joints[follower])
            unit = self._angular(follower)[1]
            prefix = "physxMimicJoint:rotZ"
            rigid = {"naturalFrequency": 0.0, "dampingRatio": 0.0, "referenceJointAxis": "rotZ"}
            extend(prim, "PhysxMimicJointAPI:rotZ", prefix, gearing=-ratio, offset=-unit * offset, **rigid)
            prim.CreateRelationship(f"{prefix}:referenceJoint", False).SetTargets([self.joints[leader]])

    def _close_loop(self, loop: Loop) -> None:
        schema = UsdPhysics.SphericalJoint if loop.kind == "connect" else UsdPhysics.FixedJoint
        joint = schema.Define(self.stage, f"{self.root}/{self.names(loop.name)}")
        joint.CreateExcludeFromArticulationAttr(True)
        joint.CreateCollisionEnabledAttr(True)
        self._join(joint, *reversed(loop.ends))
