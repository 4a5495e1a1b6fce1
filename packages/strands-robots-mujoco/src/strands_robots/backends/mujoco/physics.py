"""The port on `mujoco.batch`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import mujoco
from mujoco.batch import Batch, SimulationError
from strands_robots.core import rotations
from strands_robots.core.machine import usable_cores
from strands_robots.engine.renderer import Renderer
from strands_robots.simulation.physics import (
    LOOKS,
    OPTIONAL_PARAMETERS,
    Array,
    Contacts,
    Drive,
    Envs,
    Parameter,
    Physics,
    Scene,
    State,
)

_NOTHING, _MOTION, _FORCES = (int(getattr(mujoco.mjtStage, f"mjSTAGE_{name}")) for name in ("NONE", "VEL", "ACC"))
_DRIVE_FIELDS = ("gainprm", "biastype", "biasprm", "ctrllimited", "forcelimited", "forcerange")
_WARNINGS = {
    "mjWARN_BADQVEL": "the velocity of {dof} is huge or not a number",
    "mjWARN_BADQACC": "the acceleration of {dof} is huge or not a number",
    "mjWARN_BADQPOS": "a position is huge or not a number",
    "mjWARN_BADCTRL": "a control is huge",
    "mjWARN_INERTIA": "the inertia of {dof} is close to singular",
    "mjWARN_CONTACTFULL": "there are too many contacts",
    "mjWARN_CNSTRFULL": "there are too many constraints",
}


@functools.cache
def _keep_logs_out_of_the_working_directory() -> None:
    config = mujoco.MjLogConfig.get()
    if config.logfile == "MUJOCO_LOG.TXT":
        config.logto_file = False
        config.set()


def _with_contact_sensors(scene: Scene) -> Any:
    """`Batch` cannot expose the contact list, so each watched pair gets a sensor."""
    spec = scene.spec.copy()
    for pair in scene.watched:
        sensor = spec.add_sensor(type=mujoco.mjtSensor.mjSENS_CONTACT, intprm=[2, 3, 1])  # force, net, one slot
        for role, part in zip(("obj", "ref"), filter(None, pair), strict=False):
            setattr(sensor, f"{role}type", getattr(mujoco.mjtObj, f"mjOBJ_{part.kind.upper()}"))
            setattr(sensor, f"{role}name", getattr(scene.model, part.kind)(part.id).name)
    return spec.compile()


class MuJoCoPhysics(Physics):
    """Derived quantities are computed when they are first read after a write."""

    prefers_watched_contacts = True
    optional_parameters = OPTIONAL_PARAMETERS

    def __init__(self, scene: Scene, num_envs: int, num_threads: int | None = None) -> None:
        super().__init__(scene, num_envs)
        _keep_logs_out_of_the_working_directory()
        self._model = _with_contact_sensors(scene) if scene.watched else scene.model
        threads = min(num_envs, num_threads or usable_cores())
        # Persistent, so that a step goes on from the poses that were computed for reading.
        self._batch = batch = Batch(self._model, num_envs, threads, persistent=True)
        self._poses = (batch.xpos, batch.xquat)
        self._efforts = batch.actuator_force
        self._bound: dict[str, Any] = {}
        self._joints = batch.qpos, batch.qvel, batch.act
        self._mocap = batch.mocap_pos, batch.mocap_quat
        self._controls = batch.ctrl
        self._rows = batch.state
        self._warnings = batch.warning
        self._no_warnings = self._warnings.tobytes()
        self._state: State | None = None
        """Live views, but for the mocap poses. No step moves those, so they are joined again only after a write."""
        self._roots = np.array(self._model.body_rootid, dtype=np.intp)
        self._stage = _NOTHING
        self._stepped = False
        """Whether the efforts are those of the last step, under the present controls."""
        self._efforts_are_read = False
        self._stage_after_step = _MOTION
        """Forces cost a third as much with a step as after it, but they replace its efforts. So they come with each
        step only for a caller that reads contact forces and never efforts, as a learner does."""
        self._drives: Mapping[int, Drive] = {}
        self._actuator_scales = np.ones((num_envs, self._model.nu))
        self._awake: Any = None
        self._data: Any = None
        self._renderer: Renderer | None = None

    def _compute(self, stage: int) -> None:
        if self._stage < stage:
            self._batch.forward(self._awake, stage=stage)
            self._stage = stage

    def _output(self, name: str, stage: int) -> Any:
        """A field that is bound on first use, because every bound field is copied out after every step."""
        if name not in self._bound:
            self._bound[name] = self._batch.bind(name)
            self._stage = _NOTHING
        self._compute(stage)
        return self._bound[name]

    def reset(self, envs: Envs = None) -> None:
        self._batch.reset(envs, stage=_NOTHING)
        self._state = None
        self._stage = _NOTHING

    def write_state(self, state: State, envs: Envs = None) -> None:
        rows = slice(None) if envs is None else list(envs)
        qpos, qvel, act, mocap = map(np.asarray, state)
        for array, values in zip(
            (*self._joints, *self._mocap), (qpos, qvel, act, mocap[..., :3], mocap[..., 3:]), strict=True
        ):
            array[rows] = values
        self._state = None
        self._stage = _NOTHING

    def write_controls(self, controls: Array) -> None:
        self._controls[...] = controls
        if self._stage == _FORCES:
            self._stage = _MOTION
        self._stepped = False

    def rest(self, envs: Sequence[int]) -> None:
        self._awake = np.setdiff1d(np.arange(self.num_envs), envs) if envs else None
        self._stage = _NOTHING

    def write_drives(self, drives: Mapping[int, Drive]) -> None:
        self._drives = dict(drives)
        self._write_actuators()

    def _write_actuators(self) -> None:
        fields = {name: self._batch.expand(f"actuator_{name}") for name in _DRIVE_FIELDS}
        for name, values in fields.items():
            values[...] = getattr(self._model, f"actuator_{name}")
        for i, drive in self._drives.items():
            numbers = drive.before_gear(self._model.actuator_gear[i, 0], mujoco.mjMAXVAL)
            fields["gainprm"][:, i, 0], fields["biasprm"][:, i, :3], fields["forcerange"][:, i] = numbers
            fields["biastype"][:, i] = int(mujoco.mjtBias.mjBIAS_AFFINE)
            fields["ctrllimited"][:, i] = False
            fields["forcelimited"][:, i] = True
        fields["gainprm"][..., :3] *= self._actuator_scales[..., None]
        fields["biasprm"][..., :3] *= self._actuator_scales[..., None]
        self._stage = _NOTHING

    def write_wrenches(self, wrenches: Array) -> None:
        self._batch.xfrc_applied[...] = wrenches
        self._stage = _NOTHING

    def write_parameter(self, name: Parameter, values: Array) -> None:
        if name in LOOKS:
            self.looks[name] = np.array(values, dtype=float)
            return
        if name == "actuator_scale":
            self._actuator_scales[...] = values
            self._write_actuators()
            return
        self._batch.expand("opt.gravity" if name == "gravity" else name)[...] = values
        if name not in ("geom_friction", "pair_friction"):  # nothing is derived from those
            self._batch.set_const()
        self._stage = _NOTHING

    def step(self, n_steps: int) -> Mapping[int, str]:
        before = self._rows.tobytes()
        self._stage = self._stage_after_step
        self._stepped = True
        try:
            self._batch.step(self._awake, n_steps, self._stage)
        except SimulationError as error:
            return self._undo(before, {int(env): self._batch.error(env) for env in error.ids})
        return {} if self._warnings.tobytes() == self._no_warnings else self._undo(before, {})

    def _undo(self, before: bytes, causes: dict[int, str]) -> dict[int, str]:
        """MuJoCo answers a divergence by silently resetting. Put back what those environments had."""
        for name, text in _WARNINGS.items():
            info, count = self._warnings[:, int(getattr(mujoco.mjtWarning, name))].T
            for env in np.flatnonzero(count).tolist():
                dof = repr(self._model.joint(self._model.dof_jntid[info[env]]).name) if "{" in text else ""
                causes.setdefault(env, text.format(dof=dof))
        envs = sorted(causes)
        self.reset(envs)
        self._rows[envs] = np.frombuffer(before).reshape(self._rows.shape)[envs]
        return causes

    def read_state(self) -> State:
        if self._state is None:
            self._state = State(*self._joints, np.concatenate(self._mocap, axis=-1))
        return self._state

    def read_poses(self) -> tuple[Array, Array]:
        if self._stage < _MOTION:
            self._compute(_MOTION)
        return self._poses

    def read_velocities(self) -> tuple[Array, Array]:
        twist = self._output("cvel", _MOTION)  # angular, and then linear at the centre of mass of the body's tree
        lever = self._output("xipos", _MOTION) - self._output("subtree_com", _MOTION).take(self._roots, axis=1)
        return twist[..., 3:] + rotations.cross(twist, lever), twist[..., :3]

    def read_efforts(self) -> Array:
        self._efforts_are_read = True
        self._stage_after_step = _MOTION
        if not (self._stepped and self._stage):
            self._compute(_FORCES)
        return self._efforts

    def read_contact_forces(self) -> Array:
        if self._stepped and not self._efforts_are_read:
            self._stage_after_step = _FORCES
        x, y, z = self._contact_readings
        self._compute(_FORCES)
        return np.hypot(np.hypot(x, y), z)

    @functools.cached_property
    def _contact_readings(self) -> list[Any]:
        """Live views of the three components of the watched pairs' forces, whose sensors come last."""
        readings = self._output("sensordata", _FORCES)
        first = readings.shape[1] - 3 * len(self.scene.watched)
        return [readings[:, first + axis :: 3] for axis in range(3)]

    def list_contacts(self, env: int) -> Contacts:
        self._compute(_FORCES)
        data = self._data = self._batch.get_data(env, self._data)
        wrenches = np.zeros((data.ncon, 6))
        for i, wrench in enumerate(wrenches):
            mujoco.mj_contactForce(self._model, data, i, wrench)
        contact = data.contact
        contacts = Contacts(contact.geom.copy(), contact.pos.copy(), contact.dist.copy(), wrenches[:, 0])
        if not self._model.nflex:
            return contacts
        rigid = (contacts.geoms >= 0).all(axis=1)  # a flex has no geom
        return Contacts._make(array[rigid] for array in contacts)

    def state_renderer(self) -> Renderer:
        self._renderer = self._renderer or Renderer(self.scene.model, shadows=self.scene.shadows)
        return self._renderer

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()
