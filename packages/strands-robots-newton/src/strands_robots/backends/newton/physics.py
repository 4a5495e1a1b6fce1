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
from strands_robots.backends.newton.parameters import carried_floors, place_floors, set_drives, set_parameter
from strands_robots.backends.newton.renderer import Renderer
from strands_robots.backends.newton.stepper import Stepper
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import (
    LOOKS,
    Array,
    Contacts,
    Drive,
    Envs,
    Parameter,
    Physics,
    Scene,
    State,
    default_state,
)

P = ParamSpec("P")
T = TypeVar("T")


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
        wp.copy(target, (values if isinstance(values, wp.array) else wp.from_dlpack(values)).reshape(target.shape))


class NewtonPhysics(Physics):
    """What is read is converted on the device, once for each change, into buffers in the port's layout."""

    def __init__(
        self, scene: Scene, num_envs: int, device: str, max_contacts: int | None = None, *, deterministic: bool = False
    ) -> None:
        super().__init__(scene, num_envs)
        self.device = device
        self._warp_device = device
        self._build(max_contacts, deterministic)

    @_on_device
    def _build(self, max_contacts: int | None, deterministic: bool) -> None:
        own = self.scene.model
        n = self.num_envs
        self.model = build_model(own, n, self._warp_device)
        self.solver = build_solver(self.model, own, max_contacts, deterministic=deterministic)
        self._stepper = Stepper(self.model, self.solver, own.opt.timestep)
        self._indices = find_indices(self.model, own)
        self._floors = carried_floors(own)
        self._contacts = ContactReader(self.scene, self.solver, self._indices.shapes)
        self._joints = wp.array(self._indices.joints, dtype=int)
        self._bodies = wp.array(self._indices.bodies, dtype=int)
        self._anchors = wp.array(self._indices.anchors, dtype=int)
        self._reference = wp.array(own.qpos0, dtype=float)
        self._chosen = wp.zeros(n + 1, dtype=wp.bool)  # the last entry is Newton's global world

        def zeros(*shape: int) -> Any:
            return wp.zeros((n, *shape), dtype=float)

        self._state = State(zeros(own.nq), zeros(own.nv), self.solver.mjw_data.act, zeros(own.nmocap, 7))
        self._incoming = State(*map(wp.zeros_like, self._state))
        self._body_state = [zeros(own.nbody, width) for width in (3, 4, 3, 3)]
        self._wrenches = zeros(own.nbody, 6)
        self._controls = self._stepper.by_world(self._stepper.control.mujoco.ctrl) if own.nu else zeros(0)
        self._fresh: set[str] = set()
        self._left_out = np.zeros(n, dtype=bool)
        self._looks: dict[str, Any] = {}
        self._renderer: Renderer | None = None
        self.reset()

    def _out(self, array: Any) -> Array:
        return array.numpy() if self.device == "cpu" else array

    def to_numpy(self, array: Array) -> NDArray[Any]:
        with runtime.lock:
            return np.asarray(array.numpy())

    def _choose(self, envs: Envs) -> Any:
        mask = np.zeros(self.num_envs + 1, dtype=bool)
        mask[slice(0, -1) if envs is None else list(envs)] = True
        self._chosen.assign(mask)
        return self._chosen

    def _flat(self, array: Any) -> Any:
        return array.reshape((self.num_envs, array.size // self.num_envs))

    @_on_device
    def reset(self, envs: Envs = None) -> None:
        self.solver.reset(self._stepper.state, self._choose(envs))
        for array in (self._controls, self._wrenches):
            if array.size:
                wp.launch(
                    kernels.copy_chosen,
                    self._flat(array).shape,
                    [self._chosen, *map(self._flat, (wp.zeros_like(array), array))],
                )
        self._import_wrenches()
        self.write_state(default_state(self.scene.model, self.num_envs if envs is None else len(envs)), envs)

    @_on_device
    def write_state(self, state: State, envs: Envs = None) -> None:
        stepper = self._stepper
        incoming = self._incoming
        chosen = self._choose(envs)
        for buffer, values in zip(incoming, state, strict=True):
            if envs is None:
                _assign(buffer, values)
            elif buffer.size:
                rows = wp.zeros((len(envs), *buffer.shape[1:]), dtype=float)
                _assign(rows, values)
                wp.copy(buffer[wp.array(list(envs), dtype=int)], rows)
        com = stepper.by_world(self.model.body_com)
        inputs = [chosen, self._joints, self._reference, com, incoming.qpos, incoming.qvel, stepper.q, stepper.qd]
        wp.launch(kernels.import_joints, (self.num_envs, len(self._joints)), inputs)
        for source, target in ((incoming.act, self._state.act), (incoming.mocap, self._state.mocap)):
            if target.size:
                wp.launch(kernels.copy_chosen, self._flat(target).shape, [chosen, *map(self._flat, (source, target))])
        if self._anchors.size:
            frames = stepper.by_world(self.model.joint_X_p)
            wp.launch(kernels.import_anchors, self._state.mocap.shape[:2], [self._anchors, self._state.mocap, frames])
            if self._floors:
                place_floors(self.model, self._floors, self._indices, self._state.mocap)
                self._notify(ModelFlags.SHAPE_PROPERTIES)
        stepper.update_bodies()
        self._fresh.clear()

    @_on_device
    def write_controls(self, controls: Array) -> None:
        _assign(self._controls, controls)
        self._fresh -= {"forces", "efforts"}

    @_on_device
    def write_drives(self, drives: Mapping[int, Drive]) -> None:
        if self.scene.model.nu:
            set_drives(self.model, self.scene.model, drives)
            self._notify(ModelFlags.ACTUATOR_PROPERTIES)

    @_on_device
    def write_wrenches(self, wrenches: Array) -> None:
        _assign(self._wrenches, wrenches)
        self._import_wrenches()
        self._fresh.discard("forces")

    def _import_wrenches(self) -> None:
        forces = self._stepper.by_world(self._stepper.state.body_f)
        wp.launch(kernels.import_wrenches, self._wrenches.shape[:2], [self._bodies, self._wrenches, forces])

    @_on_device
    def write_parameter(self, name: Parameter, values: Array) -> None:
        host = values if isinstance(values, np.ndarray) else wp.from_dlpack(values).numpy()
        if name in LOOKS:
            self._looks[name] = np.array(host)
        else:
            self._notify(set_parameter(self.model, self.scene.model, self._indices, name, host))

    def _notify(self, flags: Any) -> None:
        self.solver.notify_model_changed(flags)
        self._fresh.clear()

    @_on_device
    def step(self, n_steps: int) -> Mapping[int, str]:
        faults = self._stepper.step(n_steps)
        self._fresh = set() if faults else {"efforts"}
        return faults

    def _export(self) -> None:
        stepper = self._stepper
        inputs = [self._joints, self._reference, stepper.by_world(self.model.body_com), stepper.q, stepper.qd]
        wp.launch(kernels.export_joints, (self.num_envs, len(self._joints)), [*inputs, *self._state[:2]])
        inputs = [self._bodies, stepper.by_world(stepper.state.body_q), stepper.by_world(stepper.state.body_qd)]
        wp.launch(kernels.export_bodies, (self.num_envs, len(self._bodies)), [*inputs, *self._body_state])

    @_on_device
    def _read(self, arrays: Any) -> list[Array]:
        if "motion" not in self._fresh:
            self._stepper.replay(self._export)
            self._fresh.add("motion")
        return [self._out(array) for array in arrays]

    def read_state(self) -> State:
        return State(*self._read(self._state))

    def read_poses(self) -> tuple[Array, Array]:
        positions, orientations = self._read(self._body_state[:2])
        return positions, orientations

    def read_velocities(self) -> tuple[Array, Array]:
        linear, angular = self._read(self._body_state[2:])
        return linear, angular

    def _update_forces(self) -> None:
        if "forces" not in self._fresh:
            self._left_out = self._stepper.update_forces()
            self._fresh |= {"forces", "efforts"}

    def _update_forces_of_those_left_out(self) -> None:
        self._stepper.update_forces_of(self._left_out)
        self._fresh -= {"forces", "efforts"}

    @_on_device
    def read_efforts(self) -> Array:
        if "efforts" not in self._fresh:
            self._update_forces()
        return self._out(self.solver.mjw_data.actuator_force)

    @_on_device
    def read_contact_forces(self) -> Array:
        self._update_forces()
        self._stepper.replay(self._contacts.sum_watched)
        if self._left_out.any():
            self._update_forces_of_those_left_out()
            self._stepper.replay(self._contacts.add_watched)
        return self._out(self._contacts.watched)

    @_on_device
    def list_contacts(self, env: int) -> Contacts:
        self._update_forces()
        if self._left_out[env]:
            self._update_forces_of_those_left_out()
        self._stepper.replay(self._contacts.find_normal_forces)
        return self._contacts.listed(env)

    @_on_device
    def render(
        self, env: int, camera: CameraParams, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        self._read(())
        self._renderer = self._renderer or Renderer(self.scene.model, self._warp_device, shadows=self.scene.shadows)
        positions, orientations = (array.numpy()[env] for array in self._body_state[:2])
        self._renderer.set_looks({name: values[env] for name, values in self._looks.items()})
        return self._renderer.render(positions, orientations, camera, depth=depth)
