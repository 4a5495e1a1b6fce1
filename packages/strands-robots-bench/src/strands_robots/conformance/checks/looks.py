"""Lights, and what files say of their cameras and their look. They hold for any model of shading."""

from __future__ import annotations

import functools
import inspect
import math
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, Lab, NotApplicable
from strands_robots.conformance.rig import model_file
from strands_robots.simulation import SimEngine
from strands_robots.simulation.capabilities import (
    CAMERA_PARAMS,
    CAMERAS,
    FRAMES,
    LIGHTS,
    LOAD_SCENE,
    MODEL_FILES,
    OBJECTS,
    RANDOMIZE,
)

_RED = {"color": [0.8, 0, 0]}
_VISUAL = 'group="1" contype="0" conaffinity="0"'
_FLOOR = '<geom type="plane" size="2 2 0.05" rgba="1 1 1 1"/>'
_FROM_ABOVE = '<camera name="top" pos="0 0 2" resolution="32 32"/>'


def _hue(pixel: Any) -> str:
    """`red`, `green` or `blue` where one channel has twice the others; or else `dark` or `pale`."""
    _, second, first = np.sort(pixel).tolist()
    if first < 20:
        return "dark"
    return ("red", "green", "blue")[int(np.argmax(pixel))] if first > 2 * second else "pale"


def _hues(sim: SimEngine, *columns: int) -> list[str]:
    """Along the middle row of the camera `top`."""
    row = sim.get_frame("top")[0][16]
    return [_hue(row[column]) for column in columns]


def _white_ball(lab: Lab) -> SimEngine:
    """Seen from above, with its side towards -x in column 9, its top in 16, and its side towards +x in 22."""
    sim = lab.world()
    lab.ok(sim.add_object("ball", "sphere", [0, 0, 1], size=[1] * 3, color=[1, 1, 1], is_static=True))
    lab.ok(sim.add_camera("top", [0, 0, 3], [0, 0, 0], fov=45, width=32, height=32))
    return sim


@clause(LIGHTS, OBJECTS, CAMERAS, FRAMES, hint="A light's direction is the way that its rays travel.")
def directional_lights(lab: Lab) -> None:
    """Two lights from opposite sides colour a white ball's two sides, and no other light is left."""
    sim = _white_ball(lab)
    lights = {"west": {"direction": [1, 0, 0], **_RED}, "east": {"direction": [-1, 0, 0], "color": [0, 0, 0.8]}}
    lab.ok(sim.set_lights(lights, ambient=0))
    lab.same("the ball's sides", _hues(sim, 9, 22), ["red", "blue"])


@clause(LIGHTS, OBJECTS, CAMERAS, FRAMES, hint="A spot's cutoff is the angle from its axis to its edge, in degrees.")
def spot_and_point_lights(lab: Lab) -> None:
    """A spot lights only what is in its cone, and a point light whatever faces it."""
    sim = _white_ball(lab)
    lab.ok(sim.set_lights({"lamp": {"kind": "spot", "position": [0, 0, 2.5], "cutoff": 9, **_RED}}, ambient=0))
    lab.same("the ball under a spot", _hues(sim, 9, 16, 22), ["dark", "red", "dark"])
    lab.ok(sim.set_lights({"lamp": {"kind": "point", "position": [2, 0, 1.3], **_RED}}, ambient=0))
    lab.same("its sides beside a point light", _hues(sim, 9, 22), ["dark", "red"])


@clause(LIGHTS, OBJECTS, CAMERAS, FRAMES, hint="Keep the lights in the world's record, and build the scene from it.")
def lights_last_and_come_back(lab: Lab) -> None:
    """Lights last through a reset and an edit, and `previous` undoes the call."""
    sim = _white_ball(lab)
    first = sim.get_frame("top")[0]
    own = lab.ok(sim.set_lights({"lamp": _RED}, ambient=0))["previous"]
    lab.ok(sim.reset())
    lab.ok(sim.add_object("far", position=[9, 0, 1]))
    red = lab.ok(sim.set_lights({}, ambient=[0, 0.8, 0]))["previous"]
    lab.same("the ball in ambient light", _hues(sim, 16), ["green"])
    lab.ok(sim.set_lights(**red))
    lab.same("the ball under the lamp again", _hues(sim, 16), ["red"])
    lab.ok(sim.set_lights(**own))
    lab.near("the ball in the world's own light", sim.get_frame("top")[0][16, 9:23], first[16, 9:23], 2)


@clause(LIGHTS, hint="Check every light before changing any.")
def light_arguments(lab: Lab) -> None:
    """Unknown kinds and keys, zero directions, colours out of range and too many lights are refused."""
    sim = lab.world()
    wrong = ({"kind": "laser"}, {"colour": 1}, {"direction": [0, 0, 0]}, {"color": [2, 0, 0]}, {"kind": "spot"}, 1)
    lights = [*({"lamp": light} for light in wrong), {str(n): {} for n in range(8)}, [_RED]]
    lab.refuses(sim, sim.set_lights, lights=lights, ambient=(-0.1, math.nan, [1, 1], "dim"))
    lab.same("the lighting that they left", lab.ok(sim.set_lights())["previous"], {"lights": None, "ambient": None})


@clause(
    LIGHTS, RANDOMIZE, OBJECTS, CAMERAS, FRAMES, hint="Scale each light's colour; do not put the sun's in its place."
)
def lights_are_randomized(lab: Lab) -> None:
    """Random lighting changes how bright a red light is, and leaves it red."""
    sim = _white_ball(lab)
    lab.ok(sim.set_lights({"lamp": {"color": [0.5, 0, 0]}}, ambient=0))
    tops = []
    for seed in range(4):
        lab.ok(sim.randomize(randomize_colors=False, seed=seed))
        tops.append(sim.get_frame("top")[0][16, 16])
    lab.same("the hues", [_hue(top) for top in tops], ["red"] * 4)
    lab.same("four draws gave at least three shades", len({top[0] for top in tops}) > 2, True)


@clause(LOAD_SCENE, FRAMES, hint="Draw with the scene's lights and headlight, and not your own.")
def scene_lights(lab: Lab) -> None:
    """A white floor has the colour of a scene's one light, or of its headlight."""
    sim = lab.world()
    light = '<light pos="0 0 3" directional="true" diffuse="0.9 0 0" specular="0 0 0"/>'
    lab.ok(sim.load_scene(model_file(lab, _FLOOR + _FROM_ABOVE + light, '<visual><headlight active="0"/></visual>')))
    lab.same("under a red light", _hues(sim, 16), ["red"])
    headlight = '<visual><headlight diffuse="0 0 0.9" ambient="0 0 0" specular="0 0 0"/></visual>'
    lab.ok(sim.load_scene(model_file(lab, _FLOOR + _FROM_ABOVE, headlight)))
    lab.same("in a blue headlight", _hues(sim, 16), ["blue"])


@clause(LOAD_SCENE, FRAMES, hint="Draw the skybox behind everything, or list 'its sky' in the result's unused.")
def scene_sky(lab: Lab) -> None:
    """A scene's sky is drawn, or the result says that it is not."""
    sim = lab.world()
    sky = '<asset><texture type="skybox" builtin="flat" rgb1="0 0.8 0" rgb2="0 0.8 0" width="8" height="48"/></asset>'
    unused = lab.ok(sim.load_scene(model_file(lab, f'<geom size="0.1"/>{_FROM_ABOVE}', sky))).get("unused", [])
    lab.same("it is drawn or named", _hues(sim, 0) == ["green"] or any("sky" in part for part in unused), True)


@clause(MODEL_FILES, CAMERAS, FRAMES, hint="Draw the geoms that appearance.visible_geoms lists, and no others.")
def collision_shapes_are_unseen(lab: Lab) -> None:
    """A collision shape in a drawn group is unseen if it has a separate visual, and seen if it has none."""
    box = '<geom type="box" size="0.21 0.21 0.21" rgba="0 1 0 1"/>'
    bodies = f'<body pos="-0.4 0 0.3">{box}<geom size="0.2" rgba="1 0 0 1" {_VISUAL}/></body>'
    bodies += f'<body pos="0.4 0 0.3">{box}</body>'
    sim = lab.world()
    lab.ok(sim.add_robot("bot", urdf_path=model_file(lab, bodies)))
    lab.ok(sim.add_camera("top", [0, 0, 2], [0, 0, 0], fov=45, width=32, height=32))
    lab.same("the two bodies", _hues(sim, 6, 25), ["red", "green"])


@clause(MODEL_FILES, FRAMES, CAMERA_PARAMS, hint="Take the size from resolution, and K from the sensor and the lens.")
def file_camera(lab: Lab) -> None:
    """A file's camera has its own resolution, focal lengths and principal point, in `K` and in the picture."""
    lens = 'resolution="96 54" sensorsize="0.0096 0.0054" focalpixel="100 80" principalpixel="8 -5"'
    ball = f'<geom pos="0.2 0.1 0.5" size="0.05" rgba="1 0 0 1" {_VISUAL}/>'
    sim = lab.world()
    lab.ok(
        sim.add_robot("bot", urdf_path=model_file(lab, f'<body>{ball}<camera name="eye" pos="0 0 1.5" {lens}/></body>'))
    )
    lab.near("K", sim.get_camera_params("bot/eye").K, [[100, 0, 40], [0, 80, 32], [0, 0, 1]], 1e-3)
    rgb = sim.get_observation("bot")["eye"]
    lab.same("the image's shape", rgb.shape, (54, 96, 3))
    rows, columns = np.nonzero(np.apply_along_axis(lambda pixel: _hue(pixel) == "red", -1, rgb))
    lab.near("the ball's pixel", [columns.mean() + 0.5, rows.mean() + 0.5], [40 + 20, 32 - 8], 0.6)


@clause(
    MODEL_FILES, CAMERAS, CAMERA_PARAMS, hint="up and orientation are in the parent's frame, which may be a site's."
)
def oriented_camera(lab: Lab) -> None:
    """`up` or `orientation` sets a camera's roll, and a site carries it as a body does."""
    sim = lab.world()
    if "orientation" not in inspect.signature(sim.add_camera).parameters:
        raise NotApplicable("add_camera has no argument orientation")
    site = '<site name="mount" pos="0.1 0 0" euler="0 0 90"/>'
    lab.ok(
        sim.add_robot("bot", urdf_path=model_file(lab, f'<body pos="0 0 1"><joint/><geom size="0.01"/>{site}</body>'))
    )
    add: Any = functools.partial(sim.add_camera, position=[0, 0, 0.5])
    lab.ok(add("up", target=[0, 0, 0], up=[-1, 0, 0]))
    lab.ok(add("turned", orientation=QUARTER_TURN))
    lab.ok(add("carried", orientation=[1, 0, 0, 0], parent_body="mount"))
    for name, (x, z) in {"up": (0, 0.5), "turned": (0, 0.5), "carried": (0.1, 1.5)}.items():
        pose = sim.get_camera_params(name).T_world_cam
        lab.near(f"the pose of {name!r}", pose[:3], [[0, -1, 0, x], [1, 0, 0, 0], [0, 0, 1, z]])
    lab.refuses(
        sim, functools.partial(add, "bad", target=[0, 0, 0]), up=([0, 0, 1], [0, 0, 0]), orientation=[QUARTER_TURN]
    )
