"""The members that read a world. Where the answer depends on the state, a step comes before each reading."""

from __future__ import annotations

import copy
import functools
from types import SimpleNamespace
from typing import Any

import mujoco
import numpy as np

from features.rows import row
from features.stage import BOX, ROBOT, Stage
from features.timing import Pair, Side, Work
from strands_robots.simulation import unwrap

_BODY = int(mujoco.mjtObj.mjOBJ_BODY)
_GEOM = int(mujoco.mjtObj.mjOBJ_GEOM)
_JOINT = int(mujoco.mjtObj.mjOBJ_JOINT)
_ACTUATOR = int(mujoco.mjtObj.mjOBJ_ACTUATOR)
_BOOKKEEPING = {
    "describe": {},
    "describe_robot": {"robot_name": ROBOT},
    "capabilities": {},
    "list_robots": {},
    "list_cameras": {},
    "list_benchmarks": {},
    "register_builtin_benchmarks": {},
    "list_policies_running": {},
    "bind_predicate_robot": {"robot_name": None},
}
"""MuJoCo has no such job, so these have a time and no ratio."""


def _call_alone(member: str, stage: Stage) -> Pair:
    return Pair(Side(stage.call(member, **_BOOKKEEPING[member])))


for _member in _BOOKKEEPING:
    row(_member, floor="None")(functools.partial(_call_alone, _member))


@row(floor="None")
def world(stage: Stage) -> Pair:
    return Pair(Side(lambda: stage.sim.world, stage.sim.step))


@row(floor="`data.time`")
def sim_time(stage: Stage) -> Pair:
    sim = stage.sim
    data = stage.twin.data
    return stage.after_step(lambda: sim.sim_time, lambda: data.time)


@row(floor="`opt.timestep`")
def physics_timestep(stage: Stage) -> Pair:
    model = stage.twin.model
    return Pair(Side(stage.call("physics_timestep")), Side(lambda: model.opt.timestep))


@row(floor="The time, and the bodies' names")
def get_state(stage: Stage) -> Pair:
    twin = stage.twin
    roots = np.unique(twin.model.body_rootid).tolist()
    return stage.after_step(stage.call("get_state"), lambda: (twin.data.time, _names(twin.model, _BODY, roots)))


def _names(model: mujoco.MjModel, kind: int, indices: Any) -> list[str]:
    return [mujoco.mj_id2name(model, kind, index) for index in indices]


def _joint_reader(stage: Stage) -> Work:
    """The robot's coordinates and speeds as a dict of floats."""
    model = stage.twin.model
    data = stage.twin.data
    joints = [model.joint(f"{ROBOT}/{name}") for name in stage.sim.robot_joint_names(ROBOT)]
    coordinates = slice(joints[-1].qposadr[0] + 1)
    speeds = slice(joints[-1].dofadr[0] + 1)
    keys = [str(i) for i in range(coordinates.stop + speeds.stop)]
    return lambda: dict(zip(keys, data.qpos[coordinates].tolist() + data.qvel[speeds].tolist(), strict=True))


@row(detail="no camera", floor="`qpos` and `qvel` as a dict")
def get_observation(stage: Stage) -> Pair:
    return stage.after_step(stage.call("get_observation"), _joint_reader(stage))


@row("set_obs_noise", "get_observation", floor="`qpos` and `qvel` as a dict, and NumPy's normal draws")
def noisy_observation(stage: Stage) -> Pair:
    read = _joint_reader(stage)
    draw = functools.partial(np.random.default_rng(0).normal, 0, 0.01, len(read()))
    unwrap(stage.call("set_obs_noise", joint_pos_std=0.01, joint_vel_std=0.01, seed=0)())
    stage.cleanups.callback(stage.sim.set_obs_noise)
    return stage.after_step(stage.call("get_observation"), lambda: (read(), draw()))


@row(floor="`qpos` and `qvel` as a dict")
def get_robot_state(stage: Stage) -> Pair:
    return stage.after_step(stage.call("get_robot_state"), _joint_reader(stage))


@row(floor="`mj_kinematics`, `mj_comPos`, `mj_comVel`, `mj_objectVelocity`")
def get_body_state(stage: Stage) -> Pair:
    model = stage.twin.model
    data = stage.twin.data
    body = model.body(BOX).id

    def floor() -> Any:
        velocity = np.empty(6)
        mujoco.mj_kinematics(model, data)
        mujoco.mj_comPos(model, data)
        mujoco.mj_comVel(model, data)
        mujoco.mj_objectVelocity(model, data, _BODY, body, velocity, 0)
        return data.xpos[body].tolist(), data.xquat[body].tolist(), velocity.tolist()

    return stage.after_step(stage.call("get_body_state", body_name=BOX), floor)


@row(floor="`mj_forward`, and `mj_contactForce` for each")
def get_contacts(stage: Stage) -> Pair:
    model = stage.twin.model
    data = stage.twin.data

    def floor() -> Any:
        mujoco.mj_forward(model, data)
        forces = np.empty((data.ncon, 6))
        for index, force in enumerate(forces):
            mujoco.mj_contactForce(model, data, index, force)
        contacts = data.contact
        return contacts.geom.tolist(), contacts.dist.tolist(), contacts.pos.tolist(), forces[:, :3].tolist()

    return stage.after_step(stage.call("get_contacts"), floor)


@row(floor="`actuator_force` against its limits")
def saturated_actuators(stage: Stage) -> Pair:
    data = stage.twin.data
    limits = stage.twin.model.actuator_forcerange[:, 1]
    ours = stage.call("saturated_actuators", robot_name=ROBOT)
    return stage.after_step(ours, lambda: np.flatnonzero(np.abs(data.actuator_force) >= limits).tolist())


@row(floor="`mj_kinematics`, and each one's position, size, mass and colour")
def list_objects(stage: Stage) -> Pair:
    model = stage.twin.model
    data = stage.twin.data
    bodies = np.unique(model.body_rootid)[2:]
    geoms = model.body_geomadr[bodies]

    def floor() -> Any:
        mujoco.mj_kinematics(model, data)
        columns = data.xpos[bodies], model.geom_size[geoms], model.body_mass[bodies], model.geom_rgba[geoms]
        return [column.tolist() for column in columns]

    return stage.after_step(stage.call("list_objects"), floor)


@row(floor="The model's names")
def list_bodies(stage: Stage) -> Pair:
    model = stage.twin.model
    floor = Side(lambda: _names(model, _BODY, range(model.nbody)) + _names(model, _GEOM, range(model.ngeom)))
    return Pair(Side(stage.call("list_bodies")), floor)


@row(floor="The model's names")
def robot_joint_names(stage: Stage) -> Pair:
    joints = range(len(stage.sim.robot_joint_names(ROBOT)))
    floor = functools.partial(_names, stage.twin.model, _JOINT, joints)
    return Pair(Side(stage.call("robot_joint_names", robot_name=ROBOT)), Side(floor))


@row(floor="The model's names")
def robot_action_keys(stage: Stage) -> Pair:
    model = stage.twin.model
    floor = functools.partial(_names, model, _ACTUATOR, range(model.nu))
    return Pair(Side(stage.call("robot_action_keys", robot_name=ROBOT)), Side(floor))


@row(floor="The model's names and `actuator_ctrlrange`")
def actuator_ranges(stage: Stage) -> Pair:
    model = stage.twin.model
    floor = Side(lambda: (_names(model, _ACTUATOR, range(model.nu)), model.actuator_ctrlrange.tolist()))
    return Pair(Side(stage.call("actuator_ranges", robot_name=ROBOT)), floor)


@row(floor="`mj_ray`")
def get_ground_height(stage: Stage) -> Pair:
    twin = stage.restart()
    above = np.array([-3.0, 0.0, 10.0])
    down = np.array([0.0, 0.0, -1.0])
    floor = functools.partial(mujoco.mj_ray, twin.model, twin.data, above, down, None, 1, -1, None)
    return Pair(Side(stage.call("get_ground_height", x=-3, y=0)), Side(floor))


@row(floor="A copy of the `MjModel`")
def bind_policy_sim_context(stage: Stage) -> Pair:
    policy = SimpleNamespace(set_sim_context=lambda model, namespace: None)
    ours = stage.call("bind_policy_sim_context", policy=policy, robot_name=ROBOT)
    return Pair(Side(ours), Side(functools.partial(copy.copy, stage.twin.model)))


@row(floor="`mj_kinematics`, `mj_ray`")
def raycast(stage: Stage) -> Pair:
    twin = stage.twin
    origin = np.array([0.0, 0.0, 3.0])
    down = np.array([0.0, 0.0, -1.0])

    def floor() -> float:
        mujoco.mj_kinematics(twin.model, twin.data)
        return mujoco.mj_ray(twin.model, twin.data, origin, down, None, True, -1, np.zeros(1, np.int32))

    return stage.after_step(stage.call("raycast", origin=origin.tolist(), direction=down.tolist()), floor)
