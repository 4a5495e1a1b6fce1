"""The port, over a worker."""

from __future__ import annotations

import contextlib
import math
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strands_robots.backends.isaac import process
from strands_robots.backends.isaac.camera import Camera
from strands_robots.backends.isaac.contacts import find_geoms
from strands_robots.backends.isaac.usd import Written, export_scene
from strands_robots.backends.isaac.usd.scene import gravity_attributes
from strands_robots.backends.isaac.worker.driver import SCENE, SOURCE, Stage
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.engine.translation import LinkContacts, LinkState, Material, SolverSettings, TranslatedPhysics
from strands_robots.rendering import CameraParams
from strands_robots.simulation.physics import Contacts, Parameter, Scene


def _single(array: Any) -> Any:
    return None if array is None else array.astype(np.float32)


class Options(NamedTuple):
    """The engine's, checked."""

    device: str
    max_contacts: int
    solver: SolverSettings


class IsaacPhysics(TranslatedPhysics):
    """A step is one round trip to the worker, and a read is none."""

    def __init__(self, scene: Scene, num_envs: int, borrow: Callable[[], process.Worker], options: Options) -> None:
        super().__init__(scene, num_envs)
        model = scene.model
        if not math.isclose(rate := 1 / model.opt.timestep, round(rate), rel_tol=1e-6):
            raise ArgumentError(f"Isaac Sim takes a whole number of steps a second, and this timestep makes {rate:g}.")
        self._has_stepped = False
        """Whether the last change was a step."""
        self._all_contacts: tuple[Any, Any, Contacts] | None = None
        self._maybe_set: set[str] = set()
        """The kinds of command that may not be zero in the simulator. A step zeroes those that it does not give."""
        is_loose = [link not in self.mechanism.articulated for link in self.mechanism.carried]
        self._carried_order = np.argsort(is_loose, kind="stable")
        """The driver takes the articulations' poses first."""
        with contextlib.ExitStack() as self._cleanups:
            usd = Path(self._cleanups.enter_context(tempfile.TemporaryDirectory(prefix="strands-isaac-")), "scene.usdc")
            room = options.max_contacts * num_envs
            written = export_scene(self.mechanism, usd, options.solver, contacts=room, shadows=scene.shadows)
            self._worker = borrow()
            self._cleanups.callback(self._give_back)
            self._worker.call("load", self._layout(written, usd, options))
            self._camera = Camera(model, written, self._worker)
            self.reset()
            self._cleanups = self._cleanups.pop_all()

    def _layout(self, written: Written, usd: Path, options: Options) -> Stage:
        bodies = written.bodies
        mechanism = self.mechanism
        start = len(SOURCE) + 1
        return {
            "usd": str(usd),
            "num_envs": self.num_envs,
            "timestep": self.scene.model.opt.timestep,
            "device": options.device,
            "max_contacts": options.max_contacts,
            "materials": np.reshape(written.materials, (-1, 2)).astype(np.float32),
            "links": [path[start:] for path in bodies.links],
            "centres": self.scene.model.body_ipos[[link.body for link in mechanism.links]].astype(np.float32),
            "trees": [
                {
                    "path": path[start:],
                    "floating": tree.root == "free",
                    "carried": tree.root == "carried",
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

    def place(self, envs: list[int], state: LinkState, carried: Floats) -> None:
        self._has_stepped = False
        self._all_contacts = None
        self._maybe_set |= {"position", "velocity"}
        self._worker.call("write", np.array(envs, np.int32), list(state), carried[:, self._carried_order])

    def update_drives(self) -> None:
        actuation = self.actuation
        self._worker.call("set_gains", *map(_single, (actuation.stiffness, actuation.damping, actuation.limit)))

    def update_parameter(self, name: Parameter, values: Floats) -> None:
        if name == "gravity":
            if np.ptp(values, axis=0).any():
                raise ArgumentError("In Isaac Sim, all environments have the same gravity.")
            self._worker.call("edit", {f"{SCENE}.{key}": value for key, value in gravity_attributes(values[0]).items()})
        elif name == "geom_friction":
            self._worker.call("scale_friction", self._friction_factors(values))
        else:
            self._worker.call("scale", name.partition("_")[2], self._factors(name, values))

    def _friction_factors(self, values: Floats) -> Any:
        """The combine modes that stand in for priority and `condim` hold only while all coefficients scale alike."""
        model = self.scene.model
        factors = self._factors("geom_friction", values)
        materials = {geom: Material.of(model, geom) for geom in self.mechanism.colliders.tolist()}
        if not any(material.priority or material.slides for material in materials.values()):
            return factors
        rough = [geom for geom, material in materials.items() if material.friction > 0]
        on_geoms = factors[:, self.mechanism.link_of[model.geom_bodyid[rough]]]
        if not np.allclose(on_geoms, on_geoms[:, :1]):
            raise ArgumentError(
                "In Isaac Sim, where geoms have a priority or condim 1, all frictions must scale alike."
            )
        return np.broadcast_to(on_geoms[:, :1], factors.shape) if rough else factors

    def _factors(self, name: str, values: Any) -> Any:
        """How many times its nominal value each link has."""
        mechanism = self.mechanism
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

    def advance(self, n_steps: int) -> LinkState:
        commands = {quantity: _single(values) for quantity, values in self.actuation.commands(self.controls).items()}
        zeros = np.zeros((self.num_envs, len(self.mechanism.joints)), np.float32)
        stale = dict.fromkeys(self._maybe_set - commands.keys(), zeros)
        self._maybe_set = set(commands)
        thrust = self.actuation.thrust(self.controls)
        self._has_stepped = True
        self._all_contacts = None
        return LinkState(*self._worker.call("step", n_steps, stale | commands, _single(self.wrenches), thrust))

    def _fetch_contacts(self) -> tuple[Any, Any, Contacts]:
        """Those of every environment, with their environments and normals."""
        if not self.mechanism.colliders.size or not self.scene.model.nv:
            none = np.empty(0)
            vectors = np.empty((0, 3))
            return none.astype(int), vectors, Contacts(np.empty((0, 2), dtype=int), vectors, none, none)
        is_trial = not self._has_stepped
        if is_trial:
            self.advance(1)
        envs, links, points, normals, distances, forces = self._worker.call("contacts")
        if is_trial:
            self.restart(list(range(self.num_envs)))
        geoms = find_geoms(self.mechanism, self.read_poses(), envs, links, points)
        return envs, normals, Contacts(geoms, points, distances, forces)

    def find_contacts(self, env: int) -> LinkContacts:
        self._all_contacts = self._all_contacts or self._fetch_contacts()
        envs, normals, contacts = self._all_contacts
        own = envs == env
        return LinkContacts(Contacts(*(array[own] for array in contacts)), normals[own])

    def render(
        self, env: int, camera: CameraParams, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        looks = {name: values[env] for name, values in self.looks.items()}
        rgb, metres = self._camera.render([array[env] for array in self.read_poses()], looks, camera)
        return rgb, metres if depth else None
