"""Cameras that move, points from pixels, depth images and rays."""

from __future__ import annotations

import functools
import io
import math

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import G, Lab, NotApplicable
from strands_robots.simulation import SimEngine
from strands_robots.simulation.capabilities import (
    CAMERA_PARAMS,
    CAMERAS,
    FRAMES,
    MODEL_FILES,
    OBJECTS,
    RAYCAST,
    TELEPORT,
)

_SEEING = (FRAMES, CAMERA_PARAMS, CAMERAS, OBJECTS)


def _facing_a_cube(lab: Lab) -> SimEngine:
    """The camera sees the face at x = 0.1 of a 20 cm cube from the side and above, and the sky over it."""
    sim = lab.world()
    lab.ok(sim.add_object("cube", position=[0, 0, 0.5], size=[0.2] * 3, is_static=True))
    lab.ok(sim.add_camera("eye", [1, 0.4, 0.7], [0, 0.1, 0.6], width=320, height=240))
    if sim.get_frame("eye")[1] is None:
        raise NotApplicable("it gives no depth")
    return sim


@clause(*_SEEING, hint="Depth and camera parameters disagree: check z-depth, the row order and the pixel centre.")
def world_point(lab: Lab) -> None:
    """`get_world_point` finds points on a cube's face within 5 mm, and drops pixels that see nothing."""
    sim = _facing_a_cube(lab)
    wanted = np.array([[0.1, 0.0, 0.5], [0.1, 0.06, 0.56], [0.1, -0.06, 0.44]])
    camera = sim.get_camera_params("eye")
    x, y, z, _ = np.linalg.inv(camera.T_world_cam) @ np.vstack([wanted.T, np.ones(3)])
    pixels = np.floor(camera.K @ [x / -z, y / z, np.ones(3)])[:2].T.tolist()
    found = lab.ok(sim.get_world_point("eye", [*pixels, [0, 0]]))
    lab.near("the points and their median", [*found["points"][:3], found["point"]], [*wanted, wanted[0]], 5e-3)
    lab.same(
        "the sky's point, and the counts", [found["points"][3], found["n_valid"], found["n_requested"]], [None, 3, 4]
    )


@clause(*_SEEING, hint="Leave get_world_point to SimEngine.")
def world_point_arguments(lab: Lab) -> None:
    """Pixels are up to 1,024 whole pairs inside the image, of which at least one sees something."""
    sim = _facing_a_cube(lab)
    wrong = (None, (), [[0, 0]], [[320, 9]], [[-1, 9]], [[1.5, 9]], [[9]], [160, 120], [[160, 120]] * 1025)
    lab.refuses(
        sim,
        functools.partial(sim.get_world_point, camera_name="eye", pixels=[[160, 200]]),
        pixels=wrong,
        camera_name=["nothing"],
    )


@clause(FRAMES, CAMERA_PARAMS, CAMERAS, MODEL_FILES, TELEPORT, hint="Position and target are in the parent's frame.")
def mounted_camera(lab: Lab) -> None:
    """A camera on a robot's link moves with it, and goes when the robot does."""
    sim = lab.with_robot()
    lab.ok(sim.add_camera("wrist", [0.3, 0, 0], [0.3, 0, -1], width=16, height=16, parent_body="bot/trunk"))
    lab.ok(sim.set_joint_positions({"waist": 1.0}, "bot"))
    pose = sim.get_camera_params("wrist").T_world_cam
    lab.near(
        "its position and right",
        [*pose[:3, 3], *pose[:3, 0]],
        [0.3 * math.cos(1), 0.3 * math.sin(1), 0.5, math.cos(1), math.sin(1), 0],
    )
    depth = sim.get_frame("wrist")[1]
    if depth is not None:
        lab.near("the depth of the floor", depth, 0.5, 2e-3)
    lab.ok(sim.remove_robot("bot"))
    lab.raises("the camera after remove_robot", KeyError, lambda: sim.get_frame("wrist"))


@clause(*_SEEING, hint="Leave render_depth to SimEngine, and give depth in metres along the optical axis.")
def depth_image(lab: Lab) -> None:
    """From above, `render_depth` gives the depths of a cube's top and of the floor, and draws the top brighter."""
    from PIL import Image

    sim = _facing_a_cube(lab)
    lab.ok(sim.add_camera("top", [0, 0, 1.5], [0, 0, 0], width=32, height=24))
    result = sim.render_depth("top")
    facts = lab.ok(result)
    lab.near("depth_min and depth_max", [facts["depth_min"], facts["depth_max"]], [0.9, 1.5], 5e-3)
    [image] = [block["image"] for block in result["content"] if "image" in block]
    grey = np.array(Image.open(io.BytesIO(image["source"]["bytes"])).convert("L"))
    lab.same("its shape, and that the top is brighter", [grey.shape, bool(grey[12, 16] > grey[0, 0])], [(24, 32), True])


@clause(RAYCAST, OBJECTS, hint="Cast against the present poses, and give the distance along the unit direction.")
def raycast(lab: Lab) -> None:
    """A ray meets a falling cube where it is now, and what is excluded lets it through to the floor, or to nothing."""
    sim = lab.with_cube(1.0)
    lab.run(sim, 0.2)
    down = functools.partial(sim.raycast, origin=[0, 0, 2], direction=[0, 0, -3])
    lab.near("the distance to the cube", lab.ok(down())["distance"], 0.95 + G * 0.2**2 / 2, 5e-3)
    lab.near("the point on the floor", lab.ok(down(exclude_body="cube"))["hit_point"], [0, 0, 0], 1e-4)
    lab.same("a hit with neither", lab.ok(down(exclude_body="cube", include_static=False))["hit"], False)
    lab.refuses(sim, down, origin=[[0, 0]], direction=[[0, 0, 0]], exclude_body=["nothing", -2], include_static=[0])
