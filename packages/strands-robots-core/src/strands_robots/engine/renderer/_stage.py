"""A model in one state, and what a shot sees of it. Nothing here calls OpenGL."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.engine.loader.appearance import clip_planes, colors
from strands_robots.engine.loader.inspection import set_coordinates
from strands_robots.engine.patterns import Patterns
from strands_robots.engine.renderer._scenery import Scenery
from strands_robots.engine.renderer._shots import Mirror, Shot
from strands_robots.rendering import CameraParams

OPAQUE = 0.995
"""The least alpha at which MuJoCo takes a geom as solid."""
BEYOND = 2
"""MuJoCo draws the sky inside its far plane, with a depth. That plane is this many times as far as the camera's.

Much more makes shadows speckle, because they share its range.
"""
SKY_DISTANCE = 0.7
"""Of that plane's. The sky hides whatever is farther."""
_FINER = 4
"""How many times finer what is fixed is drawn. That costs a fixed camera nothing."""
_POSING = (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex, mujoco.mj_tendon)


class Sight(NamedTuple):
    """What a shot sees, as arrays over the geoms."""

    shot: Shot
    is_drawn: Any
    is_see_through: Any
    levels: Any
    """Of detail."""
    mirror: Mirror | None
    """The one whose reflection is to be added."""
    has_layers: bool
    """Whether it may be drawn a part at a time. Otherwise MuJoCo draws it whole."""


class Stage:
    """One thread's."""

    def __init__(self, scenery: Scenery) -> None:
        self._scenery = scenery
        self._model = scenery.model
        self.data = mujoco.MjData(scenery.model)
        self.looks: Mapping[str, Any] = {}
        self.patterns: Patterns | None = None
        self._alphas = scenery.alphas
        self._rotations = self.data.geom_xmat.reshape(-1, 3, 3)
        self._box_centres = self.data.geom_xpos
        self._half_sizes = scenery.model.geom_aabb[:, 3:]
        """Of each geom's bounding box, which turns with it."""

    def pose(self, qpos: Any, mocap: Any, looks: Mapping[str, Any], patterns: Patterns | None) -> None:
        """Take one environment's state, its own values of the model's fields, and its patterns."""
        data = self.data
        set_coordinates(data, qpos, mocap)
        self.looks = looks
        self.patterns = patterns
        with self._scenery.dressed(looks) as model:
            for stage in _POSING:
                stage(model, data)
            is_recoloured = "geom_rgba" in looks
            self._alphas = colors(model, looks["geom_rgba"])[:, 3] if is_recoloured else self._scenery.alphas
        self._box_centres = data.geom_xpos + np.einsum("gij,gj->gi", self._rotations, self._model.geom_aabb[:, :3])

    def geom_poses(self, geoms: Any) -> Any:
        """(geoms, 4, 4), in the world."""
        poses = np.zeros((len(geoms), 4, 4))
        poses[:, :3, :3] = self._rotations[geoms]
        poses[:, :3, 3] = self.data.geom_xpos[geoms]
        poses[:, 3, 3] = 1
        return poses

    def scenes_far_plane(self, camera: CameraParams) -> float:
        """The file's own. For a camera that sees farther, it moves out until the sky hides no geom."""
        _, stated = clip_planes(self._model)
        if camera.zfar <= stated:
            return stated
        farthest = self._farthest(camera, self._scenery.is_shown & (self._alphas > 0))
        return float(np.clip(farthest / SKY_DISTANCE, stated, BEYOND * camera.zfar))

    def _farthest(self, camera: CameraParams, is_counted: Any) -> float:
        """How far from a camera these geoms may reach. Planes do not count."""
        geoms = is_counted & ~self._scenery.is_plane
        distances = np.linalg.norm(self.data.geom_xpos[geoms] - camera.T_world_cam[:3, 3], axis=1)
        return float(np.max(distances + self._model.geom_rbound[geoms], initial=0))

    def look(self, shot: Shot) -> Sight:
        """Choose the geoms, and each one's level of detail."""
        scenery = self._scenery
        is_drawn = scenery.is_shown & (self._alphas > 0)
        is_see_through = self._alphas < OPAQUE
        if scenery.is_high_quality:
            return Sight(shot, is_drawn, is_see_through, np.zeros(len(is_drawn), dtype=int), None, has_layers=False)

        is_from_behind = self._planes_that_face_away(shot.camera)
        is_see_through |= is_from_behind  # as MuJoCo draws them
        mirror = self._mirror(shot, is_drawn & ~is_see_through)
        levels = self._levels(shot)
        if shot.mirror:  # MuJoCo reflects no plane that shows the mirror its other side
            is_drawn &= is_from_behind == self._planes_that_face_away(shot.eye)
        elif not shot.is_depth_only and self._needs_one_pass(shot, is_drawn, mirror):
            return Sight(shot, is_drawn, is_see_through, levels, None, has_layers=False)
        is_drawn &= scenery.is_plane | shot.sees(self._box_centres, self._rotations * self._half_sizes[:, None])
        return Sight(shot, is_drawn, is_see_through, levels, mirror, has_layers=True)

    def _planes_that_face_away(self, camera: CameraParams) -> Any:
        heights = np.einsum("gi,gi->g", self._rotations[:, :, 2], camera.T_world_cam[:3, 3] - self.data.geom_xpos)
        return self._scenery.is_plane & (heights < 0)

    def _levels(self, shot: Shot) -> Any:
        """By the nearest point of each geom's bounding box."""
        offsets = np.einsum("gij,gi->gj", self._rotations, shot.eye.T_world_cam[:3, 3] - self._box_centres)
        gaps = np.maximum(np.abs(offsets) - self._half_sizes, 0)
        pixel_sizes = shot.pixel_size(np.linalg.norm(gaps, axis=1))
        return self._scenery.meshes.choose_levels(np.where(self._scenery.is_fixed, pixel_sizes / _FINER, pixel_sizes))

    def _mirror(self, shot: Shot, is_solid: Any) -> Mirror | None:
        """MuJoCo lets only the first geom that reflects do so."""
        if shot.mirror or shot.is_depth_only:
            return None
        for geom in np.flatnonzero(is_solid & (self._scenery.reflectances > 0)).tolist():
            normal = self._rotations[geom, :, 2].copy()
            return Mirror(geom, self.data.geom_xpos[geom].copy(), normal, float(self._scenery.reflectances[geom]))
        return None

    def _needs_one_pass(self, shot: Shot, is_drawn: Any, mirror: Mirror | None) -> bool:
        """Layers would be wrong for a mirror that is not a plane geom, and for haze over anything but a solid floor."""
        scenery = self._scenery
        if scenery.has_reflecting_sites or (mirror and not scenery.is_plane[mirror.geom]):
            return True
        haze = self._model.vis.map.haze
        is_endless = is_drawn & scenery.is_plane & ~self._model.geom_size[:, :2].any(axis=1)
        if not haze or not is_endless.any():
            return False
        is_in_haze = self._farthest(shot.camera, is_drawn) > (1 - haze) * SKY_DISTANCE * shot.far
        return bool(is_in_haze or (self._alphas[is_endless] < OPAQUE).any())

    def backdrop_key(self, shot: Shot, geoms: Any) -> bytes:
        """A digest of all that a picture of these geoms depends on."""
        data = self.data
        camera = shot.camera
        mirror = shot.mirror
        settings = [camera.width, camera.height, camera.znear, shot.far, shot.is_depth_only]
        arrays = [np.array(settings), camera.K, camera.T_world_cam, shot.eye.T_world_cam]
        arrays += [np.array(mirror.geom if mirror else -1), geoms, data.geom_xpos[geoms], data.geom_xmat[geoms]]
        arrays += [data.light_xpos, data.light_xdir]
        arrays += [values[geoms] if name == "geom_rgba" else values for name, values in self.looks.items()]
        digest = hashlib.blake2b(" ".join(self.looks).encode(), digest_size=16)
        for array in arrays:
            digest.update(array.tobytes())
        if self.patterns:
            digest.update(self.patterns.key)
        return digest.digest()
