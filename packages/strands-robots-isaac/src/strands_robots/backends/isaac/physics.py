"""The port, over a worker."""

from __future__ import annotations

import contextlib
import math
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.backends.isaac import process
from strands_robots.backends.isaac.actuation import Actuation
from strands_robots.backends.isaac.camera import Camera
from strands_robots.backends.isaac.contacts import find_geoms
from strands_robots.backends.isaac.coordinates import Coordinates
from strands_robots.backends.isaac.mechanism import Mechanism
from strands_robots.backends.isaac.usd import export_scene, gravity_attributes
from strands_robots.backends.isaac.usd.bodies import FASTEST, Bodies
from strands_robots.backends.isaac.worker.driver import SCENE, SOURCE, Stage
from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import (
    LOOKS,
    Array,
    Contacts,
    Drive,
    Envs,
    Parameter,
    Part,
    Physics,
    Scene,
    State,
    default_state,
)

_DIVERGED = FASTEST / 10  # PhysX clamps a speed that runs away, so it never becomes infinite


class IsaacPhysics(Physics):
    """The state, the controls and the wrenches are kept here, so a step is one round trip and a read is none."""

    def __init__(
        self, scene: Scene, num_envs: int, borrow: Callable[[], process.Worker], device: str, max_contacts: int
    ) -> None:
        super().__init__(scene, num_envs)
        model = scene.model
        if not math.isclose(rate := 1 / model.opt.timestep, round(rate), rel_tol=1e-6):
            raise ArgumentError(f"Isaac Sim takes a whole number of steps a second, and this timestep makes {rate:g}.")
        self._mechanism = mechanism = Mechanism(model)
        self._coordinates = Coordinates(mechanism)
        self._actuation = Actuation(mechanism, {})
        self._state = default_state(model, num_envs)
        self._controls = np.zeros((num_envs, model.nu))
        self._wrenches = np.zeros((num_envs, len(mechanism.links), 6), np.float32)
        self._looks: dict[str, Any] = {}
        self._known: dict[str, Any] = {}
        """What was worked out since the last change. `stepped` is there if that change was a step."""
        self._stale: set[str] = set()
        """The kinds of command that were sent under other drives."""
        with contextlib.ExitStack() as self._cleanups:
            usd = Path(self._cleanups.enter_context(tempfile.TemporaryDirectory(prefix="strands-isaac-")), "scene.usdc")
            written = export_scene(mechanism, usd, shadows=scene.shadows)
            self._worker = borrow()
            self._cleanups.callback(self._give_back)
            self._worker.call("load", self._layout(written.bodies, usd, device, max_contacts))
            self._camera = Camera(model, written, self._worker)
            self.write_state(self._state)
            self._cleanups = self._cleanups.pop_all()

    def _layout(self, bodies: Bodies, usd: Path, device: str, max_contacts: int) -> Stage:
        mechanism = self._mechanism
        start = len(SOURCE) + 1
        return {
            "usd": str(usd),
            "num_envs": self.num_envs,
            "timestep": self.scene.model.opt.timestep,
            "device": device,
            "max_contacts": max_contacts,
            "links": [path[start:] for path in bodies.links],
            "centres": self.scene.model.body_ipos[[link.body for link in mechanism.links]].astype(np.float32),
            "trees": [
                {
                    "path": path[start:],
                    "floating": tree.root == "free",
                    "joints": [bodies.joints[joint].rpartition("/")[2] for joint in mechanism.joints_of(tree)],
                }
                for tree, path in zip(mechanism.articulations, bodies.articulations, strict=True)
            ],
            "free": mechanism.loose("free"),
            "carried": mechanism.loose("carried"),
        }

    def _give_back(self) -> None:
        with contextlib.suppress(process.WorkerError):
            if self._worker.reusable:
                self._worker.call("unload")
        process.give_back(self._worker)

    def close(self) -> None:
        self._cleanups.close()

    def reset(self, envs: Envs = None) -> None:
        rows = slice(None) if envs is None else list(envs)
        self._controls[rows] = self._wrenches[rows] = 0
        self.write_state(default_state(self.scene.model, self.num_envs if envs is None else len(envs)), envs)

    def write_state(self, state: State, envs: Envs = None) -> None:
        rows = np.arange(self.num_envs) if envs is None else np.array(envs)
        self._state = State(*map(np.copy, self._state))
        for array, values in zip(self._state, state, strict=True):
            array[rows] = values
        self._known = {}
        self._send_state(rows)

    def _send_state(self, rows: Any) -> None:
        state = State(*(array[rows] for array in self._state))
        self._worker.call(
            "write", rows.astype(np.int32), self._coordinates.for_driver(state), state.mocap.astype(np.float32)
        )

    def write_controls(self, controls: Array) -> None:
        self._controls[...] = controls

    def write_drives(self, drives: Mapping[int, Drive]) -> None:
        actuation = Actuation(self._mechanism, drives)
        gains = actuation.stiffness, actuation.damping, actuation.limit
        self._worker.call("set_gains", *(array.astype(np.float32) for array in gains))
        self._stale |= self._actuation.commands(self._controls).keys()
        self._actuation = actuation

    def write_wrenches(self, wrenches: Array) -> None:
        mechanism = self._mechanism
        wrenches = np.asarray(wrenches)
        self._wrenches[...] = 0
        for body in np.flatnonzero(wrenches.any(axis=(0, 2))):
            link = mechanism.link_of[body]
            self._wrenches[:, link] += wrenches[:, body]
            if (carrier := mechanism.links[link].body) != body:  # a frame, whose lever arm is taken as it is now
                arm = rotations.unrotate(
                    mechanism.rest.xquat[carrier], np.subtract(*mechanism.rest.xipos[[body, carrier]])
                )
                arms = rotations.rotate(self.read_poses()[1][:, carrier], arm)
                self._wrenches[:, link, 3:] += np.cross(arms, wrenches[:, body, :3])

    def write_parameter(self, name: Parameter, values: Array) -> None:
        values = np.asarray(values, dtype=float)
        if name in LOOKS:
            self._looks[name] = values.copy()
        elif name == "gravity":
            if np.ptp(values, axis=0).any():
                raise ArgumentError("In Isaac Sim, all environments have the same gravity.")
            self._worker.call("edit", {f"{SCENE}.{key}": value for key, value in gravity_attributes(values[0]).items()})
        else:
            self._worker.call("scale", name.partition("_")[2], self._factors(name, values))

    def _factors(self, name: str, values: Any) -> Any:
        """How many times its nominal value each link has."""
        mechanism = self._mechanism
        model = self.scene.model
        if name == "geom_friction":
            parts = mechanism.colliders
            links = mechanism.link_of[model.geom_bodyid[mechanism.colliders]]
            values = values[:, parts, :1]
            nominal = model.geom_friction[parts, :1]
        else:
            links = np.array([i for i, link in enumerate(mechanism.links) if not link.filler], dtype=int)
            parts = np.array([mechanism.links[link].body for link in links], dtype=int)
            values = np.atleast_3d(values)[:, parts]
            nominal = np.atleast_3d(getattr(model, name)[None])[0, parts]
        counted = nominal[:, 0] > 0
        factors = np.ones((self.num_envs, len(mechanism.links)))
        factors[:, links[counted]] = values[:, counted, 0] / nominal[counted, 0]
        if not np.allclose(factors[:, links, None] * nominal, values, atol=0):
            raise ArgumentError(f"In Isaac Sim, {name} can only be scaled, by one factor for each link.")
        return factors.astype(np.float32)

    def _advance(self, n_steps: int) -> list[Any]:
        commands = self._actuation.commands(self._controls)
        if self._stale:
            zeros = np.zeros((self.num_envs, len(self._mechanism.joints)), np.float32)
            commands = dict.fromkeys(self._stale, zeros) | commands
            self._stale = set()
        pushes = self._wrenches if self._wrenches.any() else None
        arrays: list[Any] = self._worker.call("step", n_steps, commands, pushes, self._actuation.thrust(self._controls))
        return arrays

    def step(self, n_steps: int) -> Mapping[int, str]:
        arrays = self._advance(n_steps)
        before = self._state
        with np.errstate(all="ignore"):
            state = self._state = self._coordinates.from_driver(arrays, before)
            bad = np.flatnonzero(~((np.abs(state.qvel) < _DIVERGED).all(axis=1) & np.isfinite(state.qpos).all(axis=1)))
        self._known = {"stepped": True}
        if bad.size:
            self.write_state(State(*(array[bad] for array in before)), bad.tolist())
        return dict.fromkeys(bad.tolist(), "a velocity is huge or not a number")

    def read_state(self) -> State:
        return self._state

    def _once(self, work: Callable[[State], Any]) -> Any:
        if work.__name__ not in self._known:
            self._known[work.__name__] = work(self._state)
        return self._known[work.__name__]

    def read_poses(self) -> tuple[Array, Array]:
        positions, orientations = self._once(self._coordinates.poses)
        return positions, orientations

    def read_velocities(self) -> tuple[Array, Array]:
        linear, angular = self._once(self._coordinates.velocities)
        return linear, angular

    def read_efforts(self) -> Array:
        return self._actuation.forces(self._controls, *self._coordinates.joints(self._state))

    def _contacts(self, _: State) -> tuple[Any, Any, Contacts]:
        """Those of every environment, with their environments and normals.

        PhysX finds them only in a step. So after a write, one is taken and undone.
        """
        if not self._mechanism.colliders.size or not self.scene.model.nv:
            none = np.empty(0)
            vectors = np.empty((0, 3))
            return none.astype(int), vectors, Contacts(np.empty((0, 2), dtype=int), vectors, none, none)
        trial = "stepped" not in self._known
        if trial:
            self._advance(1)
        envs, links, points, normals, distances, forces = self._worker.call("contacts")
        if trial:
            self._send_state(np.arange(self.num_envs))
        geoms = find_geoms(self._mechanism, self.read_poses(), envs, links, points)
        return envs, normals, Contacts(geoms, points, distances, forces)

    def list_contacts(self, env: int) -> Contacts:
        envs, _, contacts = self._once(self._contacts)
        return Contacts(*(array[envs == env] for array in contacts))

    def read_contact_forces(self) -> Array:
        """Of normal forces alone: PhysX reports friction by patch, apart from the contacts."""
        envs, normals, contacts = self._once(self._contacts)
        ids = {"geom": contacts.geoms, "body": self.scene.model.geom_bodyid[contacts.geoms]}

        def side(part: Part | None) -> Any:
            return np.ones(contacts.geoms.shape, dtype=bool) if part is None else ids[part.kind] == part.id

        net = np.zeros((self.num_envs, len(self.scene.watched), 3))
        for column, pair in enumerate(self.scene.watched):
            first, second = map(side, pair)
            signs = np.where(first[:, 0] & second[:, 1], 1, -1 * (first[:, 1] & second[:, 0]))
            np.add.at(net[:, column], envs, (signs * contacts.force)[:, None] * normals)
        return np.linalg.norm(net, axis=-1)

    def render(
        self, env: int, camera: CameraParams, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        looks = {name: values[env] for name, values in self._looks.items()}
        rgb, metres = self._camera.render([array[env] for array in self.read_poses()], looks, camera)
        return rgb, metres if depth else None
