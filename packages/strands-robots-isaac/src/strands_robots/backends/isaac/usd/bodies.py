"""Links, joints, drives and couplings. In USD, angles and all that is per angle are in degrees."""

from __future__ import annotations

import math
from typing import Any

import mujoco
import numpy as np
from pxr import Gf, UsdGeom, UsdPhysics

from strands_robots.backends.isaac.actuation import Actuation
from strands_robots.backends.isaac.mechanism import Mechanism, Tree, joint_kind, mimics
from strands_robots.backends.isaac.usd.prims import Names, Pose, compose, extend, place, relative
from strands_robots.core.robots import IDENTITY
from strands_robots.engine.loader.inspection import keyword

FASTEST = 1e6
"""In m/s or rad/s. PhysX clamps speeds, by default to ones that real robots reach."""
_FILLER_MASS = 1e-6
_FILLER_INERTIA = 1e-10
_ITERATIONS = {"solverPositionIterationCount": 16, "solverVelocityIterationCount": 1}


class Bodies:
    """Writes a mechanism under `root`: a prim for each tree, with its links side by side in it, and `joints`."""

    def __init__(self, stage: Any, root: str, mechanism: Mechanism, names: Names) -> None:
        self.stage = stage
        self.root = root
        self.mechanism = mechanism
        self.names = names
        self.links: list[str] = []
        self.joints: dict[int, str] = {}
        self.articulations: list[str] = []
        """The paths of the links, of the hinges and slides by id, and of the articulations."""
        for tree in mechanism.trees:
            self._write_tree(tree)
        self._write_drives()
        self._write_mimics()
        for equality in np.flatnonzero(mechanism.model.eq_active0).tolist():
            self._close_loop(equality)

    def frame(self, body: int) -> Pose:
        """A body's pose in the world, with every joint at its reference position."""
        return self.mechanism.rest.xpos[body], self.mechanism.rest.xquat[body]

    def on_link(self, body: int, pose: Pose) -> tuple[str, Pose]:
        """The link that carries a pose given in a body's frame, and the pose in that link's frame."""
        link = self.mechanism.link_of[body]
        in_world = compose(self.frame(body), pose)
        if link < 0:
            return self.root, in_world
        return self.links[link], relative(self.frame(self.mechanism.links[link].body), in_world)

    def _write_tree(self, tree: Tree) -> None:
        model = self.mechanism.model
        links = self.mechanism.links
        folder = f"{self.root}/{self.names(model.body(links[tree.links[0]].body).name + '_tree')}"
        place(UsdGeom.Xform.Define(self.stage, folder), ((0, 0, 0), IDENTITY))
        joints = f"{folder}/joints"
        joint_names = Names()  # a scope of their own, since a link may have a joint's name
        if len(tree.links) > 1 or tree.root == "fixed":
            UsdGeom.Scope.Define(self.stage, joints)
        for index in tree.links:
            body, parent, joint, filler = links[index]
            name = model.body(body).name + ("_filler" if filler else "")
            path = f"{folder}/{self.names(name)}"
            self.links.append(path)
            self._write_link(path, body, filler, kinematic=tree.root in ("carried", "world"))
            if joint is not None and parent is not None:
                self.joints[joint] = f"{joints}/{joint_names(model.joint(joint).name)}"
                self._write_joint(joint, parent, index)
            elif parent is not None or tree.root == "fixed":
                weld = UsdPhysics.FixedJoint.Define(self.stage, f"{joints}/{joint_names(name + '_weld')}")
                self._join(weld, (parent, self.frame(body)), (index, self.frame(body)))
        if len(tree.links) > 1:  # PhysX would choose its own root link for a floating tree that is marked above
            self.articulations.append(self.links[tree.links[0]] if tree.root == "free" else folder)
            prim = self.stage.GetPrimAtPath(self.articulations[-1])
            UsdPhysics.ArticulationRootAPI.Apply(prim)
            settings = {"enabledSelfCollisions": True, "sleepThreshold": 0.0, "stabilizationThreshold": 0.0}
            extend(prim, "PhysxArticulationAPI", "physxArticulation", **settings, **_ITERATIONS)

    def _write_link(self, path: str, body: int, filler: bool, *, kinematic: bool) -> None:
        model = self.mechanism.model
        link = UsdGeom.Xform.Define(self.stage, path)
        place(link, self.frame(body))
        prim = link.GetPrim()
        UsdPhysics.RigidBodyAPI.Apply(prim).CreateKinematicEnabledAttr(kinematic)
        mass = UsdPhysics.MassAPI.Apply(prim)
        own = not filler and model.body_mass[body] > 0
        mass.CreateMassAttr(float(model.body_mass[body]) if own else _FILLER_MASS)
        inertia = model.body_inertia[body] if own else np.zeros(3)
        mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*np.where(inertia > 0, inertia, _FILLER_INERTIA)))
        mass.CreateCenterOfMassAttr(Gf.Vec3f(*model.body_ipos[body]))
        mass.CreatePrincipalAxesAttr(Gf.Quatf(*model.body_iquat[body]))
        extend(
            prim,
            "PhysxRigidBodyAPI",
            "physxRigidBody",
            **dict.fromkeys(("linearDamping", "angularDamping", "sleepThreshold", "stabilizationThreshold"), 0.0),
            **_ITERATIONS,
            maxLinearVelocity=FASTEST,
            maxAngularVelocity=math.degrees(FASTEST),
            enableGyroscopicForces=True,
            disableGravity=bool(model.body_gravcomp[body]),
        )

    def _join(self, joint: Any, *sides: tuple[int | None, Pose]) -> None:
        """Each side is a link, or None for the world, and where the joint is in the world for that side."""
        for n, (link, pose) in enumerate(sides):
            if link is not None and link >= 0:
                getattr(joint, f"CreateBody{n}Rel")().SetTargets([self.links[link]])
                pose = relative(self.frame(self.mechanism.links[link].body), pose)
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
        turn = np.empty(4)
        mujoco.mju_quatZ2Vec(turn, model.jnt_axis[j])
        joint.CreateAxisAttr("Z")
        pose = compose(self.frame(model.jnt_bodyid[j]), (model.jnt_pos[j], turn))
        self._join(joint, (parent, pose), (child, pose))
        if model.jnt_limited[j]:
            low, high = unit * (model.jnt_range[j] - model.qpos0[model.jnt_qposadr[j]])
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

    def _write_drives(self) -> None:
        """Every joint gets one, so that gains can be given later. Targets are those of zero controls."""
        actuation = Actuation(self.mechanism, {})
        targets = actuation.commands(np.zeros((1, self.mechanism.model.nu)))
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
        for follower, (leader, offset, ratio) in mimics(self.mechanism.model).items():
            prim = self.stage.GetPrimAtPath(self.joints[follower])
            unit = self._angular(follower)[1]
            prefix = "physxMimicJoint:rotZ"
            rigid = {"naturalFrequency": 0.0, "dampingRatio": 0.0, "referenceJointAxis": "rotZ"}
            extend(prim, "PhysxMimicJointAPI:rotZ", prefix, gearing=-ratio, offset=-unit * offset, **rigid)
            prim.CreateRelationship(f"{prefix}:referenceJoint", False).SetTargets([self.joints[leader]])

    def _close_loop(self, equality: int) -> None:
        """A `connect` or a `weld` is a joint outside the articulation."""
        model = self.mechanism.model
        kind = keyword(mujoco.mjtEq, model.eq_type[equality])
        data = model.eq_data[equality]
        ends = [model.eq_obj1id[equality], model.eq_obj2id[equality]]
        if kind == "joint":
            return
        if keyword(mujoco.mjtObj, model.eq_objtype[equality]) == "site":
            poses = [(model.site_pos[s], model.site_quat[s]) for s in ends]
            ends = model.site_bodyid[ends]
        elif kind == "connect":
            poses = [(data[:3], IDENTITY), (data[3:6], IDENTITY)]
        else:
            poses = [(data[3:6], data[6:10]), (data[:3], IDENTITY)]
        schema = UsdPhysics.SphericalJoint if kind == "connect" else UsdPhysics.FixedJoint
        joint = schema.Define(self.stage, f"{self.root}/{self.names(model.eq(equality).name or kind)}")
        joint.CreateExcludeFromArticulationAttr(True)
        joint.CreateCollisionEnabledAttr(True)
        sides = [(int(self.mechanism.link_of[b]), compose(self.frame(b), p)) for b, p in zip(ends, poses, strict=True)]
        self._join(joint, *reversed(sides))
