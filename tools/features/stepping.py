"""The members that step a world or change its state. A change is timed with the next step, which may finish it."""

from __future__ import annotations

import functools

import mujoco
import numpy as np
from mujoco.batch import Batch

from features import bare
from features.rows import row
from features.stage import BOX, ROBOT, Stage, Twin
from features.timing import Pair, Side, Work, each
from strands_robots.policies import PDGains
from strands_robots.simulation import SimEngine, unwrap

_STATE = mujoco.mjtState.mjSTATE_INTEGRATION


def _then_step(stage: Stage, ours: Work, floor: Work) -> Pair:
    return Pair(Side(each(ours, stage.call("step"))), Side(each(floor, stage.restart().step)))


def _writer(array: np.ndarray) -> Work:
    """Writes into one of MuJoCo's arrays what it holds now."""
    return functools.partial(np.copyto, array, array.copy())


def holding_action(sim: SimEngine, twin: Twin) -> dict[str, float]:
    """The controls that the world starts with."""
    actuators = sim.world.robots[ROBOT].actuator_ids
    return dict(zip(sim.robot_action_keys(ROBOT), twin.controls[actuators].tolist(), strict=True))


@row(floor="`mj_step`")
def step(stage: Stage) -> Pair:
    twin = stage.restart()
    stage.cleanups.callback(twin.require_same_state, stage.sim)
    return Pair(Side(stage.call("step")), Side(twin.step))


@row(detail="one control step", floor="`ctrl` and `mj_step`")
def send_action(stage: Stage) -> Pair:
    twin = stage.restart()
    stage.cleanups.callback(twin.require_same_state, stage.sim)
    ours = stage.call("send_action", action=holding_action(stage.sim, twin), n_substeps=twin.substeps)
    return Pair(Side(ours), Side(twin.control_step))


@row(detail="and a step", floor="`mj_resetData`, `mj_step`")
def reset(stage: Stage) -> Pair:
    return _then_step(stage, stage.call("reset"), stage.twin.reset)


def _robot_coordinates(stage: Stage) -> np.ndarray:
    twin = stage.restart()
    last_joint = stage.sim.world.robots[ROBOT].joint_ids[-1]
    return twin.data.qpos[: twin.model.jnt_qposadr[last_joint] + 1]


@row(detail="and a step", floor="`qpos`, `mj_step`")
def apply_keyframe(stage: Stage) -> Pair:
    return _then_step(stage, stage.call("apply_keyframe"), _writer(_robot_coordinates(stage)))


@row(detail="and a step", floor="`qpos`, `mj_step`")
def set_joint_positions(stage: Stage) -> Pair:
    model = stage.twin.model
    driven = [model.joint(index) for index in model.actuator_trnid[:, 0]]
    addresses = [joint.qposadr[0] for joint in driven]
    values = np.clip(stage.twin.start[addresses], *np.transpose([joint.range for joint in driven]))
    positions = dict(zip((joint.name for joint in driven), values.tolist(), strict=True))
    floor = functools.partial(np.put, stage.twin.data.qpos, addresses, values)
    return _then_step(stage, stage.call("set_joint_positions", positions=positions), floor)


@row(detail="and a step", floor="`qvel`, `mj_step`")
def set_joint_velocities(stage: Stage) -> Pair:
    model = stage.twin.model
    driven = [model.joint(index) for index in model.actuator_trnid[:, 0]]
    floor = functools.partial(np.put, stage.twin.data.qvel, [joint.dofadr[0] for joint in driven], 0.1)
    velocities = {joint.name: 0.1 for joint in driven}
    ours = each(stage.call("set_joint_velocities", velocities=velocities), stage.call("step"))
    twin = stage.restart()
    return Pair(Side(ours, stage.sim.reset), Side(each(floor, twin.step), twin.reset))  # or the energy would build up


@row(detail="and a step", floor="`qpos`, `mj_step`")
def move_object(stage: Stage) -> Pair:
    twin = stage.restart()
    pose = twin.data.joint(twin.model.body(BOX).jntadr[0]).qpos
    return _then_step(stage, stage.call("move_object", name=BOX, position=pose[:3].tolist()), _writer(pose))


@row(detail="and a step", floor="`xfrc_applied`, `mj_step`")
def apply_force(stage: Stage) -> Pair:
    floor = functools.partial(np.copyto, stage.twin.data.body(BOX).xfrc_applied, [0.1, 0, 0, 0, 0, 0])
    return _then_step(stage, stage.call("apply_force", body_name=BOX, force=[0.1, 0, 0]), floor)


@row(floor="`mj_getState`")
def save_state(stage: Stage) -> Pair:
    twin = stage.twin
    size = mujoco.mj_stateSize(twin.model, _STATE)
    return stage.after_step(
        stage.call("save_state"), lambda: mujoco.mj_getState(twin.model, twin.data, np.empty(size), _STATE)
    )


@row(detail="and a step", floor="`mj_setState`, `mj_step`")
def load_state(stage: Stage) -> Pair:
    twin = stage.restart()
    saved = np.empty(mujoco.mj_stateSize(twin.model, _STATE))
    mujoco.mj_getState(twin.model, twin.data, saved, _STATE)
    unwrap(stage.sim.save_state())
    floor = functools.partial(mujoco.mj_setState, twin.model, twin.data, saved, _STATE)
    return _then_step(stage, stage.call("load_state"), floor)


@row(detail="and a step", floor="`opt.gravity`, `mj_step`")
def set_gravity(stage: Stage) -> Pair:
    gravity = stage.twin.model.opt.gravity
    nudged = (gravity * 1.01).tolist()
    ours = each(stage.call("set_gravity", gravity=gravity.tolist()), stage.call("step"))
    before = each(functools.partial(stage.sim.set_gravity, nudged), stage.sim.step)
    return Pair(Side(ours, before), Side(each(_writer(gravity), stage.restart().step)))


@row(detail="and a step", floor="`opt.timestep`, `mj_step`")
def set_timestep(stage: Stage) -> Pair:
    options = stage.twin.model.opt
    ours = each(stage.call("set_timestep", timestep=options.timestep), stage.call("step"))
    before = each(functools.partial(stage.sim.set_timestep, options.timestep / 2), stage.sim.step)
    floor = functools.partial(setattr, options, "timestep", options.timestep)
    return Pair(Side(ours, before), Side(each(floor, stage.restart().step)))


def _with_constants(twin: Twin, *writes: Work) -> Work:
    """`mj_setConst` overwrites the state, so it gets data of its own."""
    return each(*writes, functools.partial(mujoco.mj_setConst, twin.model, mujoco.MjData(twin.model)))


@row(detail="and a step", floor="`body_mass`, `mj_setConst`, `mj_step`")
def set_body_properties(stage: Stage) -> Pair:
    mass = stage.twin.model.body(BOX).mass
    ours = stage.call("set_body_properties", body_name=BOX, mass=mass.item())
    pair = _then_step(stage, ours, _with_constants(stage.twin, _writer(mass)))
    before = each(functools.partial(stage.sim.set_body_properties, BOX, 2 * mass.item()), stage.sim.step)
    return pair._replace(ours=pair.ours._replace(before=before))


@row(detail="with physics, and a step", floor="Draws into the model, `mj_setConst`, `mj_step`")
def randomize(stage: Stage) -> Pair:
    call = stage.caller(stage.furnish(stage.new_engine()))
    twin = Twin(call.sim)
    random = np.random.default_rng(0)
    model = twin.model
    arrays = model.geom_rgba, model.light_diffuse, model.body_mass, model.body_inertia, model.geom_friction
    nominal = [array.copy() for array in arrays]

    def draw() -> None:
        for array, values in zip(arrays, nominal, strict=True):
            array[:] = values * random.uniform(0.9, 1, values.shape)

    ours = each(call("randomize", randomize_physics=True), call("step"))
    return Pair(Side(ours), Side(each(_with_constants(twin, draw), twin.step)))


@row(detail="and a step", floor="The actuators' gains, `mj_step`")
def set_joint_drives(stage: Stage) -> Pair:
    model = stage.twin.model
    gains = dict.fromkeys(stage.sim.robot_action_keys(ROBOT), PDGains(20, 1))
    undo = functools.partial(stage.sim.set_joint_drives, {})
    floor = each(_writer(model.actuator_gainprm), _writer(model.actuator_biasprm))
    pair = _then_step(stage, stage.call("set_joint_drives", gains=gains), floor)
    return pair._replace(ours=pair.ours._replace(after=undo))


class _Batches:
    """Our engine with several environments, and a bare batch in the same state."""

    def __init__(self, stage: Stage) -> None:
        count = stage.input.episodes
        self.sim = stage.furnish(stage.new_engine(num_envs=count))
        self.twin = Twin(self.sim)
        self.bare = Batch(self.twin.model, count, bare.CORES, persistent=True)
        self.bare.qpos[:] = self.twin.start
        self.bare.ctrl[:] = self.twin.controls
        self.bare_step = functools.partial(self.bare.step, None, 1)


@row(detail="one control step", floor="`mujoco.batch`")
def send_action_batch(stage: Stage) -> Pair:
    both = _Batches(stage)
    substeps = both.twin.substeps
    actions = np.tile(list(holding_action(both.sim, both.twin).values()), (stage.input.episodes, 1))
    floor = each(_writer(both.bare.ctrl), functools.partial(both.bare.step, None, substeps))
    return Pair(Side(functools.partial(both.sim.send_action_batch, actions, n_substeps=substeps)), Side(floor))


@row(floor="Copies of a batch's `qpos` and `qvel`")
def get_observation_batch(stage: Stage) -> Pair:
    both = _Batches(stage)
    floor = Side(lambda: (both.bare.qpos.copy(), both.bare.qvel.copy()), both.bare_step)
    return Pair(Side(both.sim.get_observation_batch, both.sim.step), floor)


@row(detail="and a step", floor="A batch's `reset` and `step`")
def reset_envs(stage: Stage) -> Pair:
    both = _Batches(stage)

    def floor() -> None:
        both.bare.reset([1])
        both.bare.qpos[1] = both.twin.start
        both.bare.ctrl[1] = both.twin.controls
        both.bare_step()

    return Pair(Side(each(functools.partial(both.sim.reset_envs, [1]), both.sim.step)), Side(floor))
