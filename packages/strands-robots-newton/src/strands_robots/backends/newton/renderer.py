"""Ray-traces any pinhole camera with Newton's sensor, which needs no OpenGL."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np
import warp as wp
from numpy.typing import NDArray

import newton
from newton.sensors import SensorCamera
from strands_robots.backends.newton.mjcf import keyword
from strands_robots.rendering import CameraParams

_VISIBLE_GROUPS = 3  # MJCF files keep collision shapes in the groups above
_SKY = 0xFFE0CDB8  # ABGR
_FLOOR_HALF_SIZE = 100.0  # m
_XYZW = [1, 2, 3, 0]


class Renderer:
    """A model of its own, with one world of visible shapes, so that stepping never pays for them."""

    def __init__(self, scene_model: Any, device: str) -> None:
        builder = newton.ModelBuilder()
        for _ in range(scene_model.nbody):
            builder.add_link(is_kinematic=True)
        for i in np.flatnonzero(scene_model.geom_group < _VISIBLE_GROUPS).tolist():
            _add_shape(builder, scene_model, i)
        self._model = builder.finalize(device, skip_all_validations=True)
        self._state = self._model.state()
        config = SensorCamera.RenderConfig(enable_textures=True)
        self._sensor = SensorCamera(
            self._model, default_render_config=config, default_clear_data=SensorCamera.ClearData(clear_color=_SKY)
        )
        self._sensor.create_default_light(
            enable_shadows=False, direction=wp.vec3f(*scene_model.light_dir[0]), color=(0.55,) * 3
        )
        self._sensor.set_ambient_light((0.45,) * 3, (0.2,) * 3)
        self._rays: tuple[bytes, Any] = b"", None

    def render(
        self, positions: Any, orientations: Any, camera: CameraParams, *, depth: bool
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32] | None]:
        """RGB, and if asked depth along the optical axis, with the bodies at these poses."""
        self._state.body_q.assign(np.hstack([positions, orientations[:, _XYZW]]))
        self._model.bvh_refit_shapes(self._state)
        size, pose = (1, camera.width, camera.height), camera.T_world_cam
        view = np.append(pose[:3, 3], np.array(wp.quat_from_matrix(wp.mat33(pose[:3, :3]))))
        colour, distance = self._sensor.allocate_image_color(*size), self._sensor.allocate_image_depth_forward(*size)
        views = wp.array([view], dtype=wp.transformf)
        self._sensor.update(self._state, views, self._rays_of(camera), color_image=colour, forward_depth_image=distance)
        rgb = colour.numpy()[0, ..., None].view(np.uint8)[..., :3].copy()
        metres = distance.numpy()[0]
        return rgb, np.where(metres > 0, np.minimum(metres, camera.zfar), np.float32(camera.zfar)) if depth else None

    def _rays_of(self, camera: CameraParams) -> Any:
        """Each starts on the near plane, and goes through its pixel's centre."""
        key = np.append(camera.K, [camera.width, camera.height, camera.znear]).tobytes()
        if key != self._rays[0]:
            (fx, _, cx), (_, fy, cy), _ = camera.K
            u, v = np.meshgrid(np.arange(camera.width) + 0.5, np.arange(camera.height) + 0.5)
            towards = np.stack([(u - cx) / fx, (cy - v) / fy, -np.ones_like(u)], axis=-1)
            rays = np.stack(
                [camera.znear * towards, towards / np.linalg.norm(towards, axis=-1, keepdims=True)], axis=-2
            )
            self._rays = key, wp.array(rays[:, :, None], dtype=wp.vec3f)
        return self._rays[1]


def _add_shape(builder: Any, model: Any, i: int) -> None:
    kind, material = keyword(mujoco.mjtGeom, model.geom_type[i]), model.geom_matid[i]
    plain = material < 0 or model.geom_rgba[i].tolist() != [0.5, 0.5, 0.5, 1]  # a geom's own colour wins
    *colour, alpha = (model.geom_rgba[i] if plain else model.mat_rgba[material]).tolist()
    if not alpha:
        return
    pose = wp.transform(model.geom_pos[i], model.geom_quat[i, _XYZW])
    config = newton.ModelBuilder.ShapeConfig(density=0, has_shape_collision=False, has_particle_collision=False)
    shape = {"body": int(model.geom_bodyid[i]), "xform": pose, "cfg": config, "color": colour}
    if kind in ("mesh", "plane"):
        mesh = _mesh(model, model.geom_dataid[i]) if kind == "mesh" else _floor(model, i)
        builder.add_shape_mesh(mesh=mesh, **shape)
    else:
        builder.add_shape(type=getattr(newton.GeoType, kind.upper()), scale=model.geom_size[i].tolist(), **shape)


def _mesh(model: Any, mesh: int) -> Any:
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    return newton.Mesh(vertices, faces.ravel(), compute_inertia=False)


def _floor(model: Any, i: int) -> Any:
    """A plane as a square, with its material's texture repeated by the metre."""
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [
        half or _FLOOR_HALF_SIZE for half in model.geom_size[i, :2]
    ]
    material, look = model.geom_matid[i], {}
    if material >= 0 and (texture := model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)]) >= 0:
        look = {"texture": model.texture(texture).data.copy(), "uvs": corners * model.mat_texrepeat[material] / 2}
    return newton.Mesh(np.pad(corners, ((0, 0), (0, 1))), [0, 1, 2, 0, 2, 3], compute_inertia=False, **look)
