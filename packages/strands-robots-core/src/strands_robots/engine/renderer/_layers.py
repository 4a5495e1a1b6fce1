"""Draws some of a stage's geoms on a canvas, in one pass of MuJoCo's renderer."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader.appearance import UNSEEN_GROUP
from strands_robots.engine.renderer import _sieve
from strands_robots.engine.renderer._canvas import Canvas
from strands_robots.engine.renderer._floors import patch_in_sight
from strands_robots.engine.renderer._printer import Printer, multiply_picture
from strands_robots.engine.renderer._scenery import Scenery
from strands_robots.engine.renderer._shots import aim
from strands_robots.engine.renderer._stage import OPAQUE, SKY_DISTANCE, Sight, Stage

_PER_WRAP = 2
"""The most pieces that a taut tendon is drawn with, for each thing on its path."""
_POINT_LIGHT = int(mujoco.mjtLightType.mjLIGHT_POINT)
_ALL_ROUND = 180
"""OpenGL's cutoff for a light that shines every way."""
_GEOM = int(mujoco.mjtObj.mjOBJ_GEOM)
_NOTHING = int(mujoco.mjtGeom.mjGEOM_NONE)
_PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
_MESH = int(mujoco.mjtGeom.mjGEOM_MESH)
_AT_ORIGIN = (np.ones(3), np.zeros(3), np.eye(3).ravel(), np.ones(4, dtype=np.float32))
"""The size, position, rotation and colour of a geom that draws nothing."""
_SKYBOX = int(mujoco.mjtRndFlag.mjRND_SKYBOX)
_HAZE = int(mujoco.mjtRndFlag.mjRND_HAZE)
_SEGMENT = int(mujoco.mjtRndFlag.mjRND_SEGMENT)
_EFFECTS = [_HAZE, int(mujoco.mjtRndFlag.mjRND_SHADOW), int(mujoco.mjtRndFlag.mjRND_REFLECTION)]


class Layers:
    """One thread's `mujoco.MjvScene`. With `sieves`, large plain meshes lose the triangles that cannot be seen."""

    def __init__(self, scenery: Scenery, stage: Stage, canvas: Canvas, *, sieves: bool) -> None:
        model = scenery.model
        self._scenery = scenery
        self._stage = stage
        self._canvas = canvas
        self._sieves = sieves
        self.printer = Printer()
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + model.nsite + _PER_WRAP * model.nwrap + 1000)
        self._scene.flags[_HAZE] = model.vis.map.haze > 0
        self._slots = self._scene.geoms
        self._has_point_lights = _POINT_LIGHT in model.light_type
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_USER
        self._perturbation = mujoco.MjvPerturb()
        self.left_out_ornaments = False
        """Whether any layer has. They are what is drawn besides geoms: sites, tendons, skins and so on."""

    def begin(self, sight: Sight) -> None:
        """Set the camera and the lights for the layers that follow."""
        scene = self._scene
        shot = sight.shot
        aim(scene, shot.camera, shot.far)  # the headlight is the true camera's, in a reflection too
        with self._scenery.dressed(self._stage.looks) as model:
            mujoco.mjv_updateScene(model, self._stage.data, self._options, None, self._camera, 0, scene)
        if shot.mirror:
            aim(scene, shot.eye, shot.far)
        if self._has_point_lights:
            self._open_point_lights()
        scene.flags[_SEGMENT] = shot.is_depth_only

    def _open_point_lights(self) -> None:
        """MuJoCo passes point lights by. OpenGL draws them as spot lights with no cone."""
        for light in self._scene.lights[: self._scene.nlight]:
            if light.type == _POINT_LIGHT:
                light.type = int(mujoco.mjtLightType.mjLIGHT_SPOT)
                light.attenuation = self._scenery.model.light_attenuation[light.id]
                light.cutoff = _ALL_ROUND
                light.exponent = 0
                light.castshadow = False

    def draw_whole(self, sight: Sight) -> None:
        """All of it, as MuJoCo would."""
        self._scene.ngeom = 0
        self._choose_meshes(sight, self._add_geoms(sight, sight.is_drawn, with_ornaments=True))
        self._scene.flags[_SKYBOX] = True
        self._canvas.draw(self._scene, clears=True)

    def draw(self, sight: Sight, is_in_layer: Any, *, clears: bool = False, with_ornaments: bool = False) -> None:
        """These geoms, over what is on the canvas unless it `clears` that."""
        scene = self._scene
        scene.ngeom = 0
        self._add_command(self._canvas.open_viewport)
        plain_meshes = self._choose_meshes(sight, self._add_geoms(sight, is_in_layer, with_ornaments=with_ornaments))
        scene.flags[_SKYBOX] = False
        self._canvas.draw(scene, clears=clears)
        if plain_meshes:
            _sieve.draw_sieved(plain_meshes, sight.shot, scene.nlight)

    def draw_planes_and_sky(self, sight: Sight, is_in_layer: Any) -> None:
        """They fill the picture, so they come after the solids, which spares the pixels that those hide."""
        canvas = self._canvas
        is_mirror = np.arange(len(is_in_layer)) == (sight.mirror.geom if sight.mirror else -1)
        self._scene.ngeom = 0
        self._add_command(canvas.open_viewport)
        self._add_command(canvas.lose_ties)
        self._add_geoms(sight, is_in_layer & ~is_mirror, with_ornaments=False)
        if sight.mirror:
            self._add_command(canvas.start_marking)
            self._add_geoms(sight, is_mirror, with_ornaments=False)
            self._add_command(canvas.stop_marking)
        self._use_patches(sight)
        self._scene.flags[_SKYBOX] = not sight.shot.mirror
        canvas.draw(self._scene, clears=False)

    def _use_patches(self, sight: Sight) -> None:
        for slot in self._slots[: self._scene.ngeom]:
            if slot.type == _PLANE and (patch := patch_in_sight(self._scenery.model, slot, sight.shot)):
                slot.type = _MESH
                slot.dataid = self._canvas.list_for(patch)

    def print_patterns(self, sight: Sight, is_on_canvas: Any) -> None:
        """Draw the patterned ones among these geoms again, and the sky. Only what is seen of them passes the depths."""
        patterns = self._stage.patterns
        shot = sight.shot
        if patterns is None or shot.is_depth_only:
            return
        effects = self._scene.flags[_EFFECTS]
        self._scene.flags[_EFFECTS] = False
        try:
            for pattern, wears_it in patterns.surfaces:
                if (geoms := wears_it & is_on_canvas).any():
                    with self.printer.printing(pattern) as command:
                        self._print(sight, command, geoms)
            if not shot.mirror:
                with self.printer.printing(
                    patterns.sky, shot.eye.T_world_cam[:3, 3], SKY_DISTANCE * shot.far
                ) as command:
                    self._print(sight, command, None)
        finally:
            self._scene.flags[_EFFECTS] = effects

    def _print(self, sight: Sight, command: int, geoms: Any) -> None:
        """None is the sky."""
        scene = self._scene
        scene.ngeom = 0
        self._add_command(self._canvas.open_viewport)
        self._add_command(command)
        plain_meshes = []
        if geoms is not None:
            plain_meshes = self._choose_meshes(sight, self._add_geoms(sight, geoms, with_ornaments=False))
        for slot in self._slots[: scene.ngeom]:
            slot.reflectance = 0  # a mirror would be drawn out of its turn
        if sight.has_layers:
            self._use_patches(sight)
        scene.flags[_SKYBOX] = geoms is None
        self._canvas.draw(scene, clears=False)
        if plain_meshes:
            multiply_picture()  # `mjr_render` has turned it off
            _sieve.draw_sieved(plain_meshes, sight.shot, 0)

    def _add_command(self, display_list: int) -> None:
        """As a solid geom, since those are drawn in their order."""
        slot = self._slots[self._scene.ngeom]
        mujoco.mjv_initGeom(slot, _MESH, *_AT_ORIGIN)
        slot.dataid = display_list
        slot.segid = 0
        self._scene.ngeom += 1

    def _add_geoms(self, sight: Sight, is_in_layer: Any, *, with_ornaments: bool) -> list[Any]:
        """Returns the slots of the meshes among them."""
        scene = self._scene
        shot = sight.shot
        first = scene.ngeom
        fields = {**self._stage.looks, "geom_group": np.where(is_in_layer, 0, UNSEEN_GROUP)}
        if sight.has_layers:  # otherwise MuJoCo would take the first geom of each layer that reflects for the mirror
            fields["mat_reflectance"] = 0
        with self._scenery.dressed(fields) as model:
            everything = mujoco.mjtCatBit.mjCAT_ALL
            mujoco.mjv_addGeoms(model, self._stage.data, self._options, self._perturbation, everything, scene)
        mesh_slots = []
        for slot in self._slots[first : scene.ngeom]:
            if shot.mirror:
                slot.rgba[:3] *= shot.mirror.reflectance
            if shot.is_depth_only and slot.rgba[3] < OPAQUE:  # as in any depth image
                slot.segid = -1
            if slot.objtype == _GEOM:
                if self._scenery.is_mesh[slot.objid]:
                    mesh_slots.append(slot)
            elif sight.has_layers and slot.rgba[3] <= 0:  # a common way to hide a site
                slot.type = _NOTHING
            elif not with_ornaments:
                slot.type = _NOTHING
                self.left_out_ornaments = True
        return mesh_slots

    def _choose_meshes(self, sight: Sight, slots: list[Any]) -> list[_sieve.PlainMesh]:
        """Give each slot its level of detail. Returns those that are to be sieved, which MuJoCo then passes by."""
        if not slots:
            return []
        scenery = self._scenery
        geoms = np.array([slot.objid for slot in slots])
        wanted = zip(scenery.model.geom_dataid[geoms].tolist(), sight.levels[geoms].tolist(), strict=True)
        levels = scenery.meshes.levels(list(wanted))
        may_sieve = ~(scenery.is_textured | sight.is_see_through)[geoms] & (self._sieves and sight.has_layers)
        plain_meshes = []
        for slot, level, pose, is_plain in zip(slots, levels, self._stage.geom_poses(geoms), may_sieve, strict=True):
            if is_plain and len(level.corners) >= _sieve.FEWEST_TRIANGLES:
                slot.dataid = -1
                plain_meshes.append(_sieve.PlainMesh(slot, level, pose))
            else:
                slot.dataid = self._canvas.list_for(level)
        return plain_meshes
