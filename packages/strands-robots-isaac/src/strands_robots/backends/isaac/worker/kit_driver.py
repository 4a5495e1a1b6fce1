"""The driver for Isaac Sim 6.2. It was written from Isaac Sim's source, and has not yet been run against it."""

from __future__ import annotations

import gc
from typing import Any

import numpy as np
import omni.physx  # type: ignore[import-not-found]
import warp as wp
from isaacsim.core.cloner import GridCloner
from isaacsim.core.experimental.prims import Articulation, RigidPrim
from isaacsim.core.experimental.utils import app as app_utils
from isaacsim.core.experimental.utils import stage as stage_utils
from isaacsim.core.rendering_manager import RenderingManager
from isaacsim.core.simulation_manager import SimulationManager
from isaacsim.sensors.experimental.rtx import CameraSensor, RtxCamera
from isaacsim.simulation_app import SimulationApp

from .driver import CAMERA, ENVS, SCENE, SOURCE, Array, Driver, Stage

_FRAMES_IN_FLIGHT = 3
_MOST_WARM_UP_FRAMES = 300
_MOST_SENSORS = 4


def _host(arrays: tuple[Any, ...]) -> Array:
    """Warp's arrays, side by side."""
    return np.concatenate([array.numpy() for array in arrays], axis=-1)


def _tensors() -> Any:
    return SimulationManager.get_physics_simulation_view()


class KitDriver(Driver):
    """A view of rigid links holds environment after environment."""

    def __init__(self, app: SimulationApp) -> None:
        self._app = app
        self._forget()
        self._error_stream = omni.physx.get_physx_interface().get_error_event_stream()
        self._subscription = self._error_stream.create_subscription_to_pop(self._note_error)

    def _forget(self) -> None:
        self._jointed: list[tuple[Articulation, Any, slice]] = []
        """Each articulation with joints: its own indices of them, and their columns in our arrays."""
        self._floating: list[Articulation] = []
        self._carried: list[Articulation] = []
        self._links: RigidPrim | None = None
        self._link_numbers: dict[str, int] = {}
        self._nominal: dict[str, Array] = {}
        self._shapes: Any = None
        """The links in `omni.physics.tensors`, whose calls for materials Isaac Sim does not wrap."""
        self._sensors: dict[tuple[int, int], CameraSensor] = {}
        self._reported: list[str] = []

    def _note_error(self, event: Any) -> None:
        self._reported.append(str(event.payload["errorString"]))

    def _errors(self) -> list[str]:
        self._error_stream.pump()  # Kit would deliver them only with its next frame
        return self._reported

    def load(self, layout: Stage) -> None:
        self.layout = layout
        self._errors().clear()
        opened, self.stage = stage_utils.open_stage(layout["usd"])
        if not opened:
            raise RuntimeError(f"Kit could not open {layout['usd']}.")
        self._app.update()
        if SimulationManager.get_active_physics_engine() != "physx":
            raise RuntimeError("Isaac Sim's active physics engine is not PhysX.")
        SimulationManager.setup_simulation(device=layout["device"])
        envs = self._clone()
        paths = [f"{env}/{link}" for env in envs for link in layout["links"]]
        self._link_numbers = {path: number for number, path in enumerate(paths)}
        if paths:
            room = 2 * layout["max_contacts"] * len(envs)  # both links report a contact
            self._links = RigidPrim(paths, resolve_paths=False, max_contact_count=room)
        views = [Articulation([f"{env}/{tree['path']}" for env in envs]) for tree in layout["trees"]]
        app_utils.play()
        self._app.update()
        column = 0
        for tree, view in zip(layout["trees"], views, strict=True):
            if tree["joints"]:
                columns = slice(column, column + len(tree["joints"]))
                column = columns.stop
                self._jointed.append((view, view.get_dof_indices(tree["joints"]), columns))
            if tree["floating"]:
                self._floating.append(view)
            if tree["carried"]:
                self._carried.append(view)

    def _clone(self) -> list[str]:
        """On the GPU, PhysX keeps environments apart by their ids. On the CPU it takes collision groups."""
        cloner = GridCloner(spacing=0.0)
        on_gpu = self.layout["device"] != "cpu"
        cloner.define_base_env(ENVS)
        envs = cloner.generate_paths(f"{ENVS}/env", self.layout["num_envs"])
        if len(envs) > 1:
            cloner.clone(SOURCE, envs, replicate_physics=on_gpu, enable_env_ids=on_gpu)
            if not on_gpu:
                cloner.filter_collisions(SCENE, "/World/collisions", envs)
        return list(envs)

    def unload(self) -> None:
        app_utils.stop()
        self._forget()
        gc.collect()  # views and sensors let go of the stage when they are collected
        stage_utils.create_new_stage()
        self._app.update()

    def close(self) -> None:
        self._app.close(wait_for_replicator=False)

    def _rows(self, envs: Array, links: list[int]) -> Array:
        return np.add.outer(envs * len(self.layout["links"]), links).ravel().astype(np.int32)

    def read(self) -> list[Array]:
        n = self.layout["num_envs"]
        free = self.layout["free"]
        positions = [view.get_dof_positions(dof_indices=dofs).numpy() for view, dofs, _ in self._jointed]
        velocities = [view.get_dof_velocities(dof_indices=dofs).numpy() for view, dofs, _ in self._jointed]
        poses = [_host(view.get_world_poses())[:, None] for view in self._floating]
        twists = [_host(view.get_velocities())[:, None] for view in self._floating]
        if self._links and free:
            rows = self._rows(np.arange(n), free)
            poses.append(_host(self._links.get_world_poses(indices=rows)).reshape(n, -1, 7))
            twists.append(_host(self._links.get_velocities(indices=rows)).reshape(n, -1, 6))
        groups = ((positions, ()), (velocities, ()), (poses, (7,)), (twists, (6,)))
        return [np.concatenate([np.empty((n, 0, *tail), np.float32), *parts], axis=1) for parts, tail in groups]

    def write(self, envs: Array, state: list[Array], carried: Array) -> None:
        positions, velocities, poses, twists = state
        for view, dofs, columns in self._jointed:
            view.set_dof_positions(positions[:, columns], indices=envs, dof_indices=dofs)
            view.set_dof_velocities(velocities[:, columns], indices=envs, dof_indices=dofs)
        for root, view in enumerate(self._floating):
            view.set_world_poses(poses[:, root, :3], poses[:, root, 3:], indices=envs)
            view.set_velocities(twists[:, root, :3], twists[:, root, 3:], indices=envs)
        for root, view in enumerate(self._carried):  # PhysX sets a root's transform whether it is fixed or not
            view.set_world_poses(carried[:, root, :3], carried[:, root, 3:], indices=envs)
        free = self.layout["free"]
        first = len(self._floating)
        if self._links and (moved := free + self.layout["carried"]):
            flat = np.concatenate([poses[:, first:], carried[:, len(self._carried) :]], axis=1).reshape(-1, 7)
            self._links.set_world_poses(flat[:, :3], flat[:, 3:], indices=self._rows(envs, moved))
        if self._links and free:
            flat = twists[:, first:].reshape(-1, 6)
            self._links.set_velocities(flat[:, :3], flat[:, 3:], indices=self._rows(envs, free))
        if self._jointed or self._floating:  # on a GPU, the links' poses would lag until the next step
            _tensors().update_articulations_kinematic()

    def set_gains(self, stiffness: Array, damping: Array, limit: Array) -> None:
        for view, dofs, columns in self._jointed:
            view.set_dof_gains(stiffness[columns], damping[columns], dof_indices=dofs)
            view.set_dof_max_efforts(limit[columns], dof_indices=dofs)

    def scale(self, quantity: str, factors: Array) -> None:
        links = self._links
        column = factors.reshape(-1, 1)
        if links and quantity == "mass":
            links.set_masses(self._nominal.setdefault(quantity, links.get_masses().numpy()) * column)
        elif links:
            links.set_inertias(self._nominal.setdefault(quantity, links.get_inertias().numpy()) * column)

    def _nominal_frictions(self) -> Array:
        assert self._links
        if self._shapes is None:
            self._shapes = _tensors().create_rigid_body_view(self._links.paths)
            self._nominal["friction"] = self._shapes.get_material_properties().numpy()[..., 0].copy()
        return self._nominal["friction"]

    def _set_materials(self, frictions: Array, modes: Array) -> None:
        """`set_material_properties` would make every mode `average`. A compliant one of no stiffness is rigid."""
        materials = np.zeros((*frictions.shape, 4), np.float32)  # two frictions, a stiffness and a damping
        materials[..., :2] = frictions[..., None]
        all_modes = np.zeros((*modes.shape, 3), np.uint8)  # for friction, stiffness and damping
        all_modes[..., 0] = modes
        self._shapes.set_compliant_material_properties(
            wp.array(materials, dtype=wp.float32, device="cpu"),
            wp.array(all_modes, dtype=wp.uint8, device="cpu"),
            wp.array(np.arange(len(frictions)), dtype=wp.int32, device="cpu"),
        )

    def _command(self, quantity: str, values: Array) -> None:
        for view, dofs, columns in self._jointed:
            if quantity == "position":
                view.set_dof_position_targets(values[:, columns], dof_indices=dofs)
            elif quantity == "velocity":
                view.set_dof_velocity_targets(values[:, columns], dof_indices=dofs)
            else:
                view.set_dof_efforts(values[:, columns], dof_indices=dofs)

    def _link_poses(self) -> tuple[Array, Array]:
        assert self._links
        poses = _host(self._links.get_world_poses()).reshape(self.layout["num_envs"], -1, 7)
        return poses[..., :3], poses[..., 3:]

    def _push(self, forces: Array, torques: Array, points: Array) -> None:
        assert self._links
        force, torque, point = (array.reshape(-1, 3) for array in (forces, torques, points))
        rows = np.flatnonzero(force.any(axis=1) | torque.any(axis=1)).astype(np.int32)  # never a kinematic link
        if len(rows):
            self._links.apply_forces_and_torques_at_pos(force[rows], torque[rows], positions=point[rows], indices=rows)

    def _advance(self) -> None:
        SimulationManager.step()

    def contacts(self) -> list[Array]:
        assert self._links
        raw = self._links.get_raw_contact_data(dt=self.layout["timestep"])
        forces, points, normals, distances, counts, starts, actors = (array.numpy() for array in raw)
        if counts.sum() >= len(forces):
            raise RuntimeError("There is no room to report all the contacts, so raise the option max_contacts.")
        own = np.repeat(np.arange(len(counts)), counts)
        rows = starts[own].astype(int) + np.arange(len(own)) - (np.cumsum(counts, dtype=int) - counts)[own]
        ids, which = np.unique(actors[rows], return_inverse=True)
        paths = self._links.get_actor_paths_from_ids(wp.array(ids, dtype=wp.uint64, device="cpu")) if len(ids) else []
        other = np.array([self._link_numbers[path] for path in paths], dtype=int)[which]
        once = own < other
        envs, links = np.divmod(np.column_stack([own, other])[once], len(self.layout["links"]))
        rows = rows[once]
        normals = normals[rows] * np.where(np.signbit(forces[rows]), -1, 1)  # one side's force has a minus sign
        return [envs[:, 0], links, points[rows], normals, distances[rows, 0], np.abs(forces[rows, 0])]

    def capture(self, width: int, height: int) -> list[Array]:
        sensor = self._sensors.pop((height, width), None)
        if sensor is None:
            camera = RtxCamera(CAMERA, reset_xform_op_properties=False)
            sensor = CameraSensor(camera, resolution=(height, width), annotators=["rgb", "distance_to_image_plane"])
        self._sensors[height, width] = sensor
        if len(self._sensors) > _MOST_SENSORS:
            least_recent = next(iter(self._sensors))
            del self._sensors[least_recent]
        for frame in range(1, _MOST_WARM_UP_FRAMES):
            RenderingManager.render()
            if frame >= _FRAMES_IN_FLIGHT:
                rgb = sensor.get_data("rgb")[0]
                depth = sensor.get_data("distance_to_image_plane")[0]
                if rgb is not None and depth is not None:
                    return [rgb.numpy(), depth.numpy()[..., 0]]
        raise RuntimeError("The RTX renderer gave no image.")
