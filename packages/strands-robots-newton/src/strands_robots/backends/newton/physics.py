"""The port on Newton."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import warp as wp
from numpy.typing import NDArray

from newton import ModelFlags
from strands_robots.backends.newton import kernels, runtime
from strands_robots.backends.newton.building import build_model, build_solver, find_indices
from strands_robots.backends.newton.contacts import ContactReader
from strands_robots.backends.newton.parameters import carried_floors, set_actuators, set_parameter
from strands_robots.backends.newton.renderer import Renderer
from strands_robots.backends.newton.stepper import CAUSES, Stepper
from strands_robots.backends.newton.transfers import Outbox, as_warp, on_device
from strands_robots.simulation.device_physics import DevicePhysics, Outcome, Starts
from strands_robots.simulation.physics import (
    LOOKS,
    OPTIONAL_PARAMETERS,
    Array,
    Contacts,
    Drive,
    Envs,
    Parameter,
    Scene,
    State,
    default_state,
)

P = ParamSpec("P")
T = TypeVar("T")

_CONTACTS = {"forces", "watched", "listed"}
"""The solver's own contacts, their sums between the watched pairs, and the host's list of them."""


def _on_device(method: Callable[Concatenate[NewtonPhysics, P], T]) -> Callable[Concatenate[NewtonPhysics, P], T]:
    @functools.wraps(method)
    def scoped(self: NewtonPhysics, /, *args: P.args, **kwargs: P.kwargs) -> T:
        with runtime.lock, wp.ScopedDevice(self._warp_device):
            return method(self, *args, **kwargs)

    return scoped


def _assign(target: Any, values: Array) -> None:
    """Copy from the host, or from any DLPack array of single-precision floats on the device."""
    if not target.size:
        return
    if isinstance(values, np.ndarray):
        target.assign(values.astype(np.float32).reshape(target.shape))
    else:
        wp.copy(target, as_warp(values).reshape(target.shape))


def _uploaded(starts: Starts) -> Starts:
    envs, controls, *state = on_device([starts.envs, starts.controls, *starts.state])
    return Starts(envs, State(*state), controls)


class NewtonPhysics(DevicePhysics):
    """What is read is converted on the device, once for each change, into an `Outbox` in the port's layout."""

    optional_parameters = OPTIONAL_PARAMETERS

    def __init__(
        self, scene: Scene, num_envs: int, device: str, max_contacts: int | None = None, *, deterministic: bool = False
    ) -> None:
        super().__init__(scene, num_envs)
        self.device = device
        self._warp_device = device
        self._drives: Mapping[int, Drive] = {}
        self._actuator_scales = np.ones((num_envs, scene.model.nu))
        self._build(max_contacts, deterministic)

    @_on_device
    def _build(self, max_contacts: int | None, deterministic: bool) -> None:
        own = self.scene.model
        n = self.num_envs
        self.model = build_model(own, n, self._warp_device)
        self.solver = build_solver(self.model, own, max_contacts, deterministic=deterministic)
        self._outbox = Outbox(self.scene, n)
        self._stepper = Stepper(self.model, self.solver, own.opt.timestep, self._outbox.outcomes)
        self._indices = find_indices(self.model, own)
        self._floors = carried_floors(own, self._indices)
        self._contacts = ContactReader(self.scene, self.solver, self._indices.shapes, self._outbox.watched)
        self._joints = wp.array(self._indices.joints, dtype=int)
        self._bodies = wp.array(self._indices.bodies, dtype=int)
        self._anchors = wp.array(self._indices.anchors, dtype=int)
        self._reference = wp.array(own.qpos0, dtype=float)
        self._chosen = wp.zeros(n + 1, dtype=wp.bool)  # the last entry is Newton's global world

        def zeros(*shape: int) -> Any:
            return wp.zeros((n, *shape), dtype=float)

        self._incoming = State(zeros(own.nq), zeros(own.nv), self.solver.mjw_data.act, self._outbox.state.mocap)
        """Where `write_state` puts its rows. Those of the joints are then converted."""
        self._wrenches = zeros(own.nbody, 6)
        self._controls = self._stepper.by_world(self._stepper.control.mujoco.ctrl) if own.nu else zeros(0)
        self._fresh: set[str] = set()
        """Which of `motion`, `efforts` and `_CONTACTS` are up to date."""
        self._left_out = np.zeros(n, dtype=bool)
        self._renderer: Renderer | None = None
        self.reset()

    # Writing

    def _flat(self, array: Any) -> Any:
        return array.reshape((len(array), array.size // len(array)))

    def _indices_of(self, envs: Envs) -> NDArray[Any]:
        return np.arange(self.num_envs) if envs is None else np.array(envs, dtype=int)

    def _choose(self, envs: Any) -> None:
        self._chosen.zero_()
        wp.launch(kernels.choose, len(envs), [envs, self._chosen])

    @_on_device
    def reset(self, envs: Envs = None) -> None:
        indices = self._indices_of(envs)
        chosen, *state = on_device([indices, *default_state(self.scene.model, len(indices))])
        self._clear(chosen)
        self._import_state(chosen, State(*state))

    def _clear(self, envs: Any) -> None:
        """Their solver's memory, their controls and their wrenches."""
        self._choose(envs)
        self.solver.reset(self._stepper.state, self._chosen)
        for array in map(self._flat, (self._controls, self._wrenches)):
            wp.launch(kernels.clear_chosen, array.shape, [self._chosen, array])
        self._import_wrenches()

    @_on_device
    def write_state(self, state: State, envs: Envs = None) -> None:
        chosen, *rows = on_device([self._indices_of(envs), *state])
        self._choose(chosen)
        self._import_state(chosen, State(*rows))

    def _import_state(self, envs: Any, state: State) -> None:
        """Into the worlds that `_choose` was given."""
        for rows, target in zip(state, self._incoming, strict=True):
            if rows.size:
                wp.launch(kernels.scatter_rows, self._flat(rows).shape, [envs, self._flat(rows), self._flat(target)])
        self._stepper.replay(self._convert_incoming)
        self._stepper.update_bodies()
        self._fresh.clear()

    def _convert_incoming(self) -> None:
        stepper = self._stepper
        qpos, qvel, _, mocap = self._incoming
        com = stepper.by_world(self.model.body_com)
        inputs = [self._chosen, self._joints, self._reference, com, qpos, qvel, stepper.q, stepper.qd]
        wp.launch(kernels.import_joints, (self.num_envs, len(self._joints)), inputs)
        if self._anchors.size:
            frames = stepper.by_world(self.model.joint_X_p)
            wp.launch(kernels.import_anchors, mocap.shape[:2], [self._anchors, mocap, frames])
        if self._floors:
            frames = stepper.by_world(self.model.shape_transform)
            wp.launch(kernels.import_floors, (self.num_envs, len(self._floors[0])), [*self._floors, mocap, frames])
            self.solver.notify_model_changed(ModelFlags.SHAPE_PROPERTIES)

    @_on_device
    def restart(self, starts: Starts) -> None:
        envs, state, controls = _uploaded(starts)
        self._clear(envs)
        self._import_state(envs, state)
        self.write_controls(controls)

    @_on_device
    def write_controls(self, controls: Array) -> None:
        _assign(self._controls, controls)
        self._fresh -= {*_CONTACTS, "efforts"}

    @_on_device
    def write_drives(self, drives: Mapping[int, Drive]) -> None:
        self._drives = dict(drives)
        self._write_actuators()

    def _write_actuators(self) -> None:
        if self.scene.model.nu:
            set_actuators(self.model, self.scene.model, self._drives, self._actuator_scales)
            self._notify(ModelFlags.ACTUATOR_PROPERTIES)

    @_on_device
    def write_wrenches(self, wrenches: Array) -> None:
        _assign(self._wrenches, wrenches)
        self._import_wrenches()
        self._fresh -= _CONTACTS

    def _import_wrenches(self) -> None:
        forces = self._stepper.by_world(self._stepper.state.body_f)
        wp.launch(kernels.import_wrenches, self._wrenches.shape[:2], [self._bodies, self._wrenches, forces])

    @_on_device
    def write_parameter(self, name: Parameter, values: Array) -> None:
        host = values if isinstance(values, np.ndarray) else wp.from_dlpack(values).numpy()
        if name in LOOKS:
            self.looks[name] = np.array(host)
        elif name == "actuator_scale":
            self._actuator_scales[...] = host
            self._write_actuators()
        else:
            self._notify(set_parameter(self.model, self.scene.model, self._indices, name, host))

    def _notify(self, flags: Any) -> None:
        self.solver.notify_model_changed(flags)
        self._fresh.clear()

    # Stepping

    @_on_device
    def step(self, n_steps: int) -> Mapping[int, str]:
        self.start_step(n_steps)
        return self.finish_step(self._outcomes_on_host())

    @_on_device
    def start_step(self, n_steps: int) -> Array:
        self._advance(n_steps)
        self._start_watching()
        return self._out(self._outbox.outcomes)

    def _advance(self, n_steps: int) -> None:
        self._stepper.start_step(n_steps)
        self._fresh.clear()
        self._export_efforts()

    def _outcomes_on_host(self) -> NDArray[Any]:
        return self._outbox.outcomes.numpy() if self.device == "cpu" else self.to_numpy(self._outbox.outcomes)

    @_on_device
    def finish_step(self, outcomes: NDArray[Any]) -> Mapping[int, str]:
        if not outcomes.any():
            return {}
        if Outcome.UNSETTLED in outcomes:
            faults = self._settle()
        else:
            faults = {env: CAUSES[Outcome(outcomes[env])] for env in np.flatnonzero(outcomes).tolist()}
        if faults:
            self._fresh.discard("efforts")
        return faults

    def _settle(self) -> dict[int, str]:
        """The pool overflowed, in the step or in the trial after it."""
        self._fresh &= {"efforts"}
        if self._stepper.has_lost_contacts():
            self._stepper.step_again()
            self._export_efforts()
        return self._stepper.causes()

    @_on_device
    def step_and_restart(self, n_steps: int, starts: Starts) -> Mapping[int, str]:
        starts = _uploaded(starts)
        self.write_controls(starts.controls)
        self._advance(n_steps)
        self._restart_after_step(starts)
        self._start_watching()
        outcomes = np.array(self._outcomes_on_host())
        faults = self.finish_step(outcomes)
        if Outcome.UNSETTLED in outcomes:  # taking the step again has undone the starts
            self._restart_after_step(starts)
        return faults

    def _restart_after_step(self, starts: Starts) -> None:
        efforts = self._fresh & {"efforts"}
        self.restart(starts)
        self._fresh |= efforts

    # Reading

    def _out(self, array: Any) -> Array:
        return array.numpy() if self.device == "cpu" else array

    @_on_device
    def to_numpy(self, array: Array) -> NDArray[Any]:
        """The first call after a change downloads all that the later ones may ask for."""
        self._export_motion()
        if not self._outbox.is_on_host:
            self._watch_for_download()
        return self._outbox.to_numpy(array)

    def _start_watching(self) -> bool:
        """Sum the watched forces before they are asked for, which spares a device a wait. Returns whether it did."""
        if self.device == "cpu" or not self.scene.watched or self._fresh & {"forces", "watched"}:
            return False
        self._stepper.start_updating_forces()
        self._left_out = np.zeros(self.num_envs, dtype=bool)
        self._stepper.replay(self._contacts.sum_watched)
        self._outbox.changed()
        self._fresh |= {"forces", "watched"}
        return True

    def _watch_for_download(self) -> None:
        if self._start_watching() and Outcome.UNSETTLED in self._outbox.to_numpy(self._outbox.outcomes):
            self._fresh -= _CONTACTS

    def _export(self) -> None:
        stepper = self._stepper
        outbox = self._outbox
        inputs = [self._joints, self._reference, stepper.by_world(self.model.body_com), stepper.q, stepper.qd]
        wp.launch(kernels.export_joints, (self.num_envs, len(self._joints)), [*inputs, *outbox.state[:2]])
        inputs = [self._bodies, stepper.by_world(stepper.state.body_q), stepper.by_world(stepper.state.body_qd)]
        outputs = [*outbox.poses, *outbox.velocities]
        wp.launch(kernels.export_bodies, (self.num_envs, len(self._bodies)), [*inputs, *outputs])
        wp.copy(outbox.state.act, self.solver.mjw_data.act)

    def _export_motion(self) -> None:
        if "motion" not in self._fresh:
            self._stepper.replay(self._export)
            self._outbox.changed()
            self._fresh.add("motion")

    def _export_efforts(self) -> None:
        wp.copy(self._outbox.efforts, self.solver.mjw_data.actuator_force)
        self._outbox.changed()
        self._fresh.add("efforts")

    @_on_device
    def _read(self, arrays: Any) -> list[Array]:
        self._export_motion()
        return [self._out(array) for array in arrays]

    def read_state(self) -> State:
        return State(*self._read(self._outbox.state))

    def read_poses(self) -> tuple[Array, Array]:
        positions, orientations = self._read(self._outbox.poses)
        return positions, orientations

    def read_velocities(self) -> tuple[Array, Array]:
        linear, angular = self._read(self._outbox.velocities)
        return linear, angular

    def _update_forces(self) -> None:
        if "forces" not in self._fresh:
            self._left_out = self._stepper.update_forces()
            self._fresh.add("forces")

    def _update_forces_of_those_left_out(self) -> None:
        self._stepper.update_forces_of(self._left_out)
        self._fresh -= {"forces", "listed"}

    @_on_device
    def read_efforts(self) -> Array:
        if "efforts" not in self._fresh:
            self._update_forces()
            self._export_efforts()
        return self._out(self._outbox.efforts)

    @_on_device
    def read_contact_forces(self) -> Array:
        if "watched" not in self._fresh:
            self._export_motion()
            self._watch_for_download()
        if "watched" not in self._fresh:
            self._sum_watched()
        return self._out(self._outbox.watched)

    def _sum_watched(self) -> None:
        """Even if some worlds overflow the pool."""
        self._update_forces()
        self._stepper.replay(self._contacts.sum_watched)
        if self._left_out.any():
            self._update_forces_of_those_left_out()
            self._stepper.replay(self._contacts.add_watched)
        self._outbox.changed()
        self._fresh.add("watched")

    @_on_device
    def list_contacts(self, env: int) -> Contacts:
        self._update_forces()
        if self._left_out[env]:
            self._update_forces_of_those_left_out()
        if "listed" not in self._fresh:
            self._stepper.replay(self._contacts.tabulate)
            self._contacts.download()
        if "forces" in self._fresh:
            self._fresh.add("listed")
        return self._contacts.listed(env)

    def state_renderer(self) -> Renderer:
        self._renderer = self._renderer or Renderer(self.scene.model, self._warp_device, shadows=self.scene.shadows)
        return self._renderer
