"""A driver that knows a scene only from its USD file, as Newton's importer reads it.

Newton converts what it imported to a MuJoCo model, and MuJoCo's C engine steps that, so no kernel is compiled for each
size of scene. Of the vendor attributes, only PhysX's are read.

It also does what Isaac Sim's and PhysX's source says that they do: friction goes by the combine modes, shapes rest at
their rest offsets and report contacts within their contact offsets, a hinge with no limits wraps and takes no mimic, a
write sets the drives' targets, a sensor resets its camera's transform operations, and an overflow is only reported.
"""

import copy
import math
from typing import ClassVar

import mujoco
import newton
import numpy as np
import warp as wp
from newton.sensors import SensorCamera
from newton.solvers import SolverMuJoCo
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdPhysics, UsdShade

from strands_robots.backends.isaac.worker.driver import CAMERA, COMBINE_MODES, SCENE, SOURCE, VIEW, Driver
from strands_robots.backends.newton.runtime import pick_device

Physx = newton.usd.SchemaResolverPhysx
JOINT = newton.usd.PrimType.JOINT


def _axis_attribute(name):
    def read(prim):
        values = (prim.GetAttribute(f"physxJointAxis:{axis}:{name}").Get() for axis in ("angular", "linear"))
        return next((value for value in values if value is not None), None)

    return Physx.SchemaAttribute(f"physxJointAxis:angular:{name}", None, usd_value_getter=read)


_log = mujoco.MjLogConfig.get()
_log.logto_file = False
_log.set()


class PhysxWithAxes(Physx):
    """Newton does not read the attributes in which PhysX keeps a joint's damping and friction."""

    mapping: ClassVar = Physx.mapping | {
        JOINT: Physx.mapping[JOINT]
        | {
            "damping": _axis_attribute("viscousFrictionCoefficient"),
            "friction": _axis_attribute("staticFrictionEffort"),
        }
    }


def _close_loop(builder, joint, bodies):
    """Adds it as an equality with the world. Returns that, and the body to put in the world's place once compiled.

    Newton would make the joint a loose body's root, and would set a kinematic body free if an equality named it.
    """
    assert joint.GetCollisionEnabledAttr().Get()
    ends = []
    for n in (0, 1):
        targets = getattr(joint, f"GetBody{n}Rel")().GetTargets()
        turn = getattr(joint, f"GetLocalRot{n}Attr")().Get()
        frame = wp.transform(*getattr(joint, f"GetLocalPos{n}Attr")().Get(), *turn.GetImaginary(), turn.GetReal())
        ends.append((bodies[str(targets[0])] if targets else -1, frame))
    ends.sort(key=lambda end: end[0] < 0 or bool(builder.body_flags[end[0]] & newton.BodyFlags.KINEMATIC))
    (first, in_first), (second, in_second) = ends
    if joint.GetPrim().IsA(UsdPhysics.SphericalJoint):
        return newton.solvers.mujoco.add_equality_connect(builder, first, anchor=in_first.p), second
    relpose = in_first * wp.transform_inverse(in_second)
    return newton.solvers.mujoco.add_equality_weld(builder, first, relpose=relpose), second


class Imported:
    """A stage as a MuJoCo model, with the ids of its links and joints by path."""

    def __init__(self, stage, root="/", resolver=PhysxWithAxes, **options):
        device = pick_device("cpu")
        builder = newton.ModelBuilder()
        builder.rigid_gap = 0.0
        SolverMuJoCo.register_custom_attributes(builder)
        joints = (UsdPhysics.Joint(prim) for prim in stage.Traverse() if prim.IsA(UsdPhysics.Joint))
        loops = [joint for joint in joints if joint.GetExcludeFromArticulationAttr().Get()]
        trees = Usd.Stage.Open(stage.GetRootLayer(), Sdf.Layer.CreateAnonymous())
        trees.SetEditTarget(trees.GetSessionLayer())
        for loop in loops:
            trees.GetPrimAtPath(loop.GetPath()).SetActive(False)
        found = builder.add_usd(
            trees,
            root_path=root,
            schema_resolvers=[resolver()],
            load_visual_shapes=False,
            skip_mesh_approximation=True,
        )
        anchors = dict(_close_loop(builder, loop, found["path_body_map"]) for loop in loops)
        for kind, dof in zip(builder.joint_type, builder.joint_qd_start, strict=True):
            if kind in (newton.JointType.REVOLUTE, newton.JointType.PRISMATIC):  # also drives with no gains yet
                builder.joint_target_mode[dof] = newton.JointTargetMode.POSITION_VELOCITY
        for joint, child in enumerate(builder.joint_child):  # Newton's filter of parents reaches across welds
            builder.joint_collision_filter_parent[joint] &= child in builder.shape_body
        builder.shape_material_mu = [max(mu, 1e-4) for mu in builder.shape_material_mu]  # MuJoCo warns of zero
        idle = builder.add_link(mass=1.0, inertia=wp.mat33(np.eye(3)))  # the solver needs something that moves
        builder.add_articulation([builder.add_joint_revolute(-1, idle)])
        planes = [i for i, kind in enumerate(builder.shape_type) if kind == newton.GeoType.PLANE]
        for i in planes:  # Newton has no planes on kinematic bodies, though MuJoCo and PhysX do
            builder.shape_type[i] = newton.GeoType.SPHERE
            builder.shape_scale[i] = (1.0, 0.0, 0.0)
        solver = SolverMuJoCo(
            builder.finalize(device, skip_validation_inertia=True),
            use_mujoco_cpu=True,
            kinematic_switchable_roots=False,
            kinematic_root_mode="mocap",
            enable_multiccd=True,
            **options,
        )
        model = self.model = solver.mj_model
        shapes = solver.mjc_geom_to_newton_shape.numpy()[0].tolist() if model.ngeom else []
        paths = {shape: path for path, shape in found["path_shape_map"].items()}
        self._read_shapes([stage.GetPrimAtPath(paths[shape]) for shape in shapes])
        flat = np.isin(shapes, planes)
        model.geom_type[flat] = mujoco.mjtGeom.mjGEOM_PLANE
        model.geom_rbound[flat] = 0
        model.jnt_solref[:] = 0.02, 1  # for the hard limits of PhysX, Newton puts a spring that bounces
        model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE) | int(mujoco.mjtDisableBit.mjDSBL_AUTORESET)
        bodies = solver.mjc_body_to_newton.numpy()[0].tolist()
        joints = solver.mjc_jnt_to_newton_jnt.numpy()[0].tolist()
        self.bodies = {path: bodies.index(i) for path, i in found["path_body_map"].items()}
        self.joints = {
            path.rpartition("/")[2]: joints.index(i) for path, i in found["path_joint_map"].items() if i in joints
        }
        for equality, body in anchors.items():
            model.eq_obj2id[equality] = bodies.index(body) if body >= 0 else 0
        model.eq_solref[:] = 0.01, 1  # PhysX's joints are rigid
        model.eq_solimp[:, :2] = 0.99
        for path, body in self.bodies.items():
            model.body_gravcomp[body] = stage.GetPrimAtPath(path).GetAttribute("physxRigidBody:disableGravity").Get()
        mujoco.mj_setConst(model, mujoco.MjData(model))
        self._merge_drives()
        self._drop_endless_mimics()

    def _read_shapes(self, prims):
        rests, reaches = (
            np.array([prim.GetAttribute(f"physxCollision:{name}Offset").Get() for prim in prims])
            for name in ("rest", "contact")
        )
        self.model.geom_margin = np.where(rests < reaches, rests, 0)
        self.model.geom_gap = reaches - self.model.geom_margin
        materials = [UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial("physics")[0].GetPrim() for prim in prims]
        self.frictions = np.array([UsdPhysics.MaterialAPI(each).GetDynamicFrictionAttr().Get() for each in materials])
        modes = [each.GetAttribute("physxMaterial:frictionCombineMode").Get() for each in materials]
        self.modes = np.array([COMBINE_MODES.index(mode) for mode in modes], dtype=int)

    def _drop_endless_mimics(self):
        model = self.model
        self.wraps = (model.jnt_type == mujoco.mjtJoint.mjJNT_HINGE) & (model.jnt_limited == 0)
        for equality in np.flatnonzero(model.eq_type == mujoco.mjtEq.mjEQ_JOINT):
            if self.wraps[[model.eq_obj1id[equality], model.eq_obj2id[equality]]].any():
                model.eq_active0[equality] = 0

    def _merge_drives(self):
        """Newton makes two actuators of a drive. One that takes the effort at rest has PhysX's single force limit."""
        model = self.model
        self.drives = {}
        for joint in self.joints.values():
            if own := np.flatnonzero(model.actuator_trnid[:, 0] == joint).tolist():
                bias = model.actuator_biasprm[own].sum(axis=0)
                model.actuator_gainprm[own] = model.actuator_biasprm[own] = 0
                drive = self.drives[joint] = own[0]
                model.actuator_gainprm[drive, 0] = 1
                model.actuator_biasprm[drive] = bias
                model.actuator_forcerange[drive] = model.jnt_actfrcrange[joint]
                model.actuator_forcelimited[drive] = 1
                model.jnt_actfrclimited[joint] = 0


def combine(frictions, modes):
    """The friction of (K, 2) pairs of materials."""
    rules = [rule(frictions, axis=1) for rule in (np.mean, np.min, np.prod, np.max)]
    return np.choose(modes.max(axis=1), rules)


def _first_link(layout, tree):
    return next(i for i, link in enumerate(layout["links"]) if link.startswith(f"{tree['path']}/"))


class UsdDriver(Driver):
    def __init__(self, gpu):
        pass

    def load(self, layout):
        self.layout = layout
        self.stage = Usd.Stage.Open(layout["usd"])
        self._view = None
        imported = Imported(self.stage, SOURCE, cone="elliptic", impratio=100)  # PhysX's friction does not creep
        model = self._nominal = imported.model
        model.opt.timestep = 1 / self.stage.GetAttributeAtPath(f"{SCENE}.physxScene:timeStepsPerSecond").Get()
        self._links = [imported.bodies[f"{SOURCE}/{link}"] for link in layout["links"]]
        joints = [imported.joints[name] for tree in layout["trees"] for name in tree["joints"]]
        self._q = model.jnt_qposadr[joints]
        self._dq = model.jnt_dofadr[joints]
        self._wraps = imported.wraps[joints]
        self._drives = [imported.drives[joint] for joint in joints]
        floating = [imported.bodies[f"{SOURCE}/{tree['path']}"] for tree in layout["trees"] if tree["floating"]]
        self._roots = floating + [self._links[link] for link in layout["free"]]
        bases = [_first_link(layout, tree) for tree in layout["trees"] if tree["carried"]]
        self._carried = model.body_mocapid[[self._links[link] for link in bases + layout["carried"]]]
        assert (self._carried >= 0).all()  # Newton makes a mocap body of every fixed root
        self._worlds = [(own := copy.copy(model), mujoco.MjData(own)) for _ in range(layout["num_envs"])]
        self._commands = {
            name: np.zeros((len(self._worlds), len(joints))) for name in ("position", "velocity", "effort")
        }
        self._stage_frictions = imported.frictions
        self._frictions = np.tile(imported.frictions, (len(self._worlds), 1))
        self._modes = np.tile(imported.modes, (len(self._worlds), 1))
        self._shapes = [np.flatnonzero(model.geom_bodyid == body)[::-1] for body in self._links]  # an order of its own
        self._reported = []
        self.edit({})

    def unload(self):
        self.stage = self._worlds = self._view = None

    def edit(self, values):
        super().edit(values)
        direction, size = (
            self.stage.GetAttributeAtPath(f"{SCENE}.physics:gravity{x}").Get() for x in ("Direction", "Magnitude")
        )
        self._room = self.stage.GetAttributeAtPath(f"{SCENE}.physxScene:gpuMaxRigidContactCount").Get()
        for model, _ in self._worlds:
            model.opt.gravity = size * np.array(direction)

    def read(self):
        rows = []
        for model, data in self._worlds:
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
                stage(model, data)
            twists = np.zeros((len(self._roots), 6))
            for twist, body in zip(twists, self._roots, strict=True):
                mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_BODY, body, twist, 0)
            poses = np.hstack([data.xpos[self._roots], data.xquat[self._roots]])
            angles = np.where(self._wraps, np.fmod(data.qpos[self._q], 2 * np.pi), data.qpos[self._q])
            rows.append((angles, data.qvel[self._dq], poses, np.roll(twists, 3, axis=1)))
        return [np.array(column, dtype=np.float32) for column in zip(*rows, strict=True)]

    def write(self, envs, state, carried):
        for env, q, dq, poses, twists, mocap in zip(envs, *state, carried, strict=True):
            model, data = self._worlds[env]
            mujoco.mj_resetData(model, data)
            data.qpos[self._q] = q
            data.qvel[self._dq] = dq
            self._commands["position"][env] = q
            self._commands["velocity"][env] = dq
            data.mocap_pos[self._carried] = mocap[:, :3]
            data.mocap_quat[self._carried] = mocap[:, 3:]
            for body, pose, twist in zip(self._roots, poses.astype(float), twists, strict=True):
                joint = data.joint(model.body_jntadr[body])
                turn = np.empty(9)
                mujoco.mju_quat2Mat(turn, pose[3:])
                turn = turn.reshape(3, 3)
                joint.qpos = pose
                joint.qvel = [*twist[:3] - np.cross(twist[3:], turn @ model.body_ipos[body]), *twist[3:] @ turn]

    def set_gains(self, stiffness, damping, limit):
        for model, _ in self._worlds:
            model.actuator_biasprm[self._drives, 1:3] = -np.column_stack([stiffness, damping])
            model.actuator_forcerange[self._drives] = np.outer(limit, [-1, 1])

    def scale(self, quantity, factors):
        field = f"body_{quantity}"
        for (model, _), row in zip(self._worlds, factors, strict=True):
            by_body = np.ones(model.nbody)
            by_body[self._links] = row
            setattr(model, field, (getattr(self._nominal, field).T * by_body).T)
            mujoco.mj_setConst(model, mujoco.MjData(model))

    def _nominal_frictions(self):
        table = np.zeros((len(self._shapes), max(map(len, self._shapes))), np.float32)
        for row, geoms in zip(table, self._shapes, strict=True):
            row[: len(geoms)] = self._stage_frictions[geoms]
        return np.tile(table, (len(self._worlds), 1))

    def _set_materials(self, frictions, modes):
        for row, (env, link) in enumerate(np.ndindex(len(self._worlds), len(self._shapes))):
            geoms = self._shapes[link]
            self._frictions[env, geoms] = frictions[row, : len(geoms)]
            self._modes[env, geoms] = modes[row, : len(geoms)]

    def _errors(self):
        return self._reported

    def _command(self, quantity, values):
        self._commands[quantity] = values

    def _link_poses(self):
        for world in self._worlds:
            mujoco.mj_kinematics(*world)
        return tuple(np.array([getattr(d, field)[self._links] for _, d in self._worlds]) for field in ("xpos", "xquat"))

    def _push(self, forces, torques, points):
        for (_, data), force, torque, point in zip(self._worlds, forces, torques, points, strict=True):
            data.xfrc_applied[self._links] = np.hstack(
                [force, torque + np.cross(point - data.xipos[self._links], force)]
            )

    def _advance(self):
        """As Isaac Sim documents, efforts and wrenches last for one step."""
        for env, (model, data) in enumerate(self._worlds):
            position, velocity, effort = (values[env] for values in self._commands.values())
            _, stiffness, damping = -model.actuator_biasprm[self._drives, :3].T
            data.ctrl[self._drives] = stiffness * position + damping * velocity
            data.qfrc_applied[self._dq] = effort
            mujoco.mj_step1(model, data)
            if data.ncon:
                self._combine_frictions(env)
            mujoco.mj_step2(model, data)
            data.xfrc_applied[:] = 0
        self._commands["effort"] = np.zeros_like(self._commands["effort"])
        if (needed := sum(data.ncon for _, data in self._worlds)) > self._room:
            self._reported.append(f"Contact buffer overflow detected, please increase its size to at least {needed}")

    def _combine_frictions(self, env):
        """Replaces MuJoCo's friction in the contacts that it has found, and makes their constraints again."""
        model, data = self._worlds[env]
        geoms = data.contact.geom
        frictions = combine(self._frictions[env, geoms], self._modes[env, geoms])
        if np.abs(frictions - data.contact.friction[:, 0]).max() > 1e-5:
            data.contact.friction[:, :2] = np.maximum(frictions, 1e-5)[:, None]
            data.contact.dim[:] = np.where(frictions > 1e-5, 3, 1)
            for stage in (
                mujoco.mj_makeConstraint,
                mujoco.mj_island,
                mujoco.mj_projectConstraint,
                mujoco.mj_fwdVelocity,
            ):
                stage(model, data)

    def contacts(self):
        rows = []
        wrench = np.zeros(6)
        for env, (model, data) in enumerate(self._worlds):
            for i, contact in enumerate(data.contact):
                mujoco.mj_contactForce(model, data, i, wrench)
                links = [self._links.index(body) for body in model.geom_bodyid[contact.geom]]
                rows.append([env, *links, *contact.pos, *-contact.frame[:3], contact.dist, wrench[0]])
        table = np.reshape(rows, (-1, 11))
        return [table[:, 0].astype(int), table[:, 1:3].astype(int), table[:, 3:6], table[:, 6:9], *table[:, 9:].T]

    def capture(self, width, height):
        self.stage.GetPrimAtPath(CAMERA).RemoveProperty("xformOp:transform")
        self._view = self._view or View(self.stage)
        return self._view.capture(width, height)


def _world_transform(prim):
    matrix = Gf.Transform(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(0))
    turn = matrix.GetRotation().GetQuat()
    return [*matrix.GetTranslation(), *turn.GetImaginary(), turn.GetReal()]


class View:
    """Ray-traces the stage as it is now."""

    def __init__(self, stage):
        builder = newton.ModelBuilder()
        shapes = builder.add_usd(stage, root_path=VIEW)["path_shape_map"]
        self._stage = stage
        self._prims = [stage.GetPrimAtPath(path) for path in sorted(shapes, key=shapes.get)]
        for shape in range(builder.shape_count):
            builder.shape_body[shape] = builder.add_link()
            builder.shape_transform[shape] = wp.transform_identity()
        self._model = builder.finalize("cpu", skip_all_validations=True)
        self._state = self._model.state()
        config = SensorCamera.RenderConfig(enable_textures=True, enable_shadows=False)
        self._sensor = SensorCamera(self._model, default_render_config=config)

    def _update(self):
        if self._prims:
            self._state.body_q.assign([_world_transform(prim) for prim in self._prims])
            self._model.shape_color.assign([self._tint(prim) for prim in self._prims])
            self._model.bvh_refit_shapes(self._state)

    def _light(self, points, normals):
        """What falls on each point by Lambert's law, with no shadows and no fading."""
        total = np.zeros_like(points)
        for light in self._stage.Traverse():
            if not light.HasAPI(UsdLux.LightAPI):
                continue
            pose = UsdGeom.Xformable(light).GetLocalTransformation()
            back = np.array(pose.TransformDir((0, 0, 1)))
            towards = np.array(pose.ExtractTranslation()) - points if light.IsA(UsdLux.SphereLight) else back
            towards /= np.linalg.norm(towards, axis=-1, keepdims=True)
            share = np.maximum(np.sum(normals * towards, axis=-1, keepdims=True), 0)
            if light.HasAPI(UsdLux.ShapingAPI):
                cone = math.radians(light.GetAttribute("inputs:shaping:cone:angle").Get())
                share *= (towards @ back > math.cos(cone))[..., None]
            total += (1 if light.IsA(UsdLux.DomeLight) else share) * np.array(light.GetAttribute("inputs:color").Get())
        return np.minimum(total, 1)

    def _tint(self, prim):
        surface = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0]
        color = surface.GetInput("diffuseColor")
        if color.HasConnectedSource():
            color = color.GetConnectedSource()[0].GetInput("scale")
        return list(color.Get())[:3]

    def capture(self, width, height):
        """Like the RTX renderer, it goes by the horizontal field of view alone."""
        self._update()
        prim = self._stage.GetPrimAtPath(CAMERA)
        lens = UsdGeom.Camera(prim).GetCamera(0)
        focal = width / 2 / math.tan(math.radians(lens.GetFieldOfView(Gf.Camera.FOVHorizontal)) / 2)
        u, v = np.meshgrid(np.arange(width) + 0.5 - width / 2, height / 2 - np.arange(height) - 0.5)
        towards = np.stack([u / focal, v / focal, -np.ones_like(u)], axis=-1)
        rays = np.stack([lens.clippingRange.min * towards, towards / np.linalg.norm(towards, axis=-1)[..., None]], -2)
        sensor = self._sensor
        size = (1, width, height)
        albedo = sensor.allocate_image_albedo(*size)
        normals = sensor.allocate_image_normal(*size)
        depth = sensor.allocate_image_depth_forward(*size)
        views = wp.array([_world_transform(prim)], dtype=wp.transformf)
        rays = wp.array(rays[:, :, None], dtype=wp.vec3f)
        sensor.update(self._state, views, rays, albedo_image=albedo, normal_image=normals, forward_depth_image=depth)
        metres = depth.numpy()[0]
        pose = np.array(UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(0))
        light = self._light((towards * metres[..., None]) @ pose[:3, :3] + pose[3, :3], normals.numpy()[0])
        rgb = albedo.numpy()[0, ..., None].view(np.uint8)[..., :3] * light
        return [rgb.astype(np.uint8), np.where(metres > 0, metres, np.float32(np.inf))]
