"""URDF robots, meshes, materials and scenes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import ROBOTS, G, Lab
from strands_robots.simulation import SimEngine, result_text
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CAMERA_PARAMS,
    CAMERAS,
    FRAMES,
    GLOSS,
    INVENTORY,
    JOINTS,
    LOAD_SCENE,
    MESHES,
    MODEL_FILES,
    OBJECTS,
    TEXTURES,
)

_PINCER = ("mimic_joints", "joint_force_limits")
"""The model features of the kit's URDF."""


def _pincer(lab: Lab, *, fixed: bool) -> SimEngine:
    sim = lab.world()
    base = dict[str, Any](fixed_base=fixed)
    lab.ok(sim.add_robot("bot", str(ROBOTS / "pincer.urdf"), position=[0, 0, 2], **base))
    return sim


@clause(MODEL_FILES, JOINTS, features=_PINCER, hint="A mimic joint needs a constraint, and no actuator of its own.")
def urdf_mimic(lab: Lab) -> None:
    """A URDF's joints track position targets, and a mimic joint follows by its multiplier."""
    sim = _pincer(lab, fixed=True)
    lab.same("the action keys", sim.robot_action_keys("bot"), ["grip", "spin"])
    lab.ok(sim.send_action({"grip": 0.08}, "bot", 300))
    lab.near("the two fingers", [lab.observe(sim)[joint] for joint in ("grip", "follow")], [0.08, -0.04], 1e-3)


@clause(MODEL_FILES, JOINTS, features=_PINCER, hint="Rotate the inertia by the <inertial> origin's rpy.")
def urdf_rotated_inertia(lab: Lab) -> None:
    """A link accelerates at its effort limit over the moment of inertia that its rotated frame puts on the axis."""
    sim = _pincer(lab, fixed=True)
    lab.ok(sim.send_action({"spin": 3.0}, "bot", 100))
    lab.near("the disc's speed after 0.2 s", lab.observe(sim)["spin.vel"], 0.4 / 0.08 * 0.2, 0.02)


@clause(
    MODEL_FILES,
    BODY_STATE,
    INVENTORY,
    features=_PINCER,
    hint="Importers weld the base and merge fixed links, losing their mass.",
)
def urdf_floating_base(lab: Lab) -> None:
    """A floating URDF keeps every link and its whole mass, and falls."""
    sim = _pincer(lab, fixed=False)
    bodies = lab.ok(sim.list_bodies("bot"))["bodies"]
    lab.same("the links", sorted(bodies), [f"bot/{link}" for link in ("disc", "left", "palm", "right", "tag")])
    lab.near("the mass", sum(lab.body(sim, body, "mass") for body in bodies), 4.5)
    start = lab.observe(sim)["base_pos"][2]
    lab.run(sim, 0.3)
    lab.near("the drop", start - lab.observe(sim)["base_pos"][2], G * 0.3**2 / 2, 0.01)


@clause(MODEL_FILES, hint="Never weld a robot to the world on a guess.")
def urdf_ambiguous_base(lab: Lab) -> None:
    """A URDF that is not a plain arm, and does not say how its base is held, is refused with the cure."""
    result = lab.world().add_robot("bot", str(ROBOTS / "pincer.urdf"))
    lab.same(
        "the status, and it names fixed_base", [result["status"], "fixed_base" in result_text(result)], ["error", True]
    )


@clause(MESHES, OBJECTS, BODY_STATE, hint="Keep the file's origin, and stretch the mesh to size when one is given.")
def mesh_object(lab: Lab) -> None:
    """A mesh rests on its hull, at its file's size or stretched to the full extent that is given."""
    wedge = str(ROBOTS / "wedge.obj")
    for size, height in ((None, 0.05), ([0.4, 0.4, 0.3], 0.15)):
        sim = lab.world()
        lab.refuses(sim, functools.partial(sim.add_object, "it", "mesh"), mesh_path=(None, "no such file.stl"))
        lab.ok(sim.add_object("it", "mesh", [0, 0, 0.2], size=size, mass=0.7, mesh_path=wedge))
        lab.run(sim, 0.8)
        lab.near(
            f"the height and the mass for size={size}",
            [lab.body(sim, "it")[2], lab.body(sim, "it", "mass")],
            [height, 0.7],
            2e-3,
        )


@clause(TEXTURES, OBJECTS, FRAMES, CAMERAS, hint="Draw the material's pattern; do not fall back to a flat colour.")
def texture(lab: Lab) -> None:
    """A checkered box shows each of its two colours on half of a face."""
    sim = lab.world()
    material = {"builtin": "checker", "rgb1": [1, 0, 0], "rgb2": [0, 0, 1]}
    lab.ok(sim.add_object("box", position=[0, 0, 0.5], size=[1] * 3, is_static=True, material=material))
    lab.ok(sim.add_camera("top", [0, 0, 1.5], [0, 0, 0], fov=88, width=64, height=64))
    red, _, blue = np.moveaxis(sim.get_frame("top")[0].astype(int), -1, 0)
    lab.near("the red and the blue share", [np.mean(red > blue + 50), np.mean(blue > red + 50)], 0.5, 0.08)


@clause(OBJECTS, hint="Refuse what you cannot build; never add a plain box in its place.")
def looks_are_honoured_or_refused(lab: Lab) -> None:
    """A mesh, a pattern or a shine is accepted exactly when its capability is declared."""
    sim = lab.world()
    looks: dict[str, dict[str, Any]] = {
        MESHES: {"shape": "mesh", "mesh_path": str(ROBOTS / "wedge.obj")},
        TEXTURES: {"material": {"builtin": "checker"}},
        GLOSS: {"material": {"shininess": 0.9}},
    }
    for name, arguments in looks.items():
        lab.same(
            f"{name} is accepted", sim.add_object(name, **arguments)["status"] == "success", name in sim.capabilities()
        )


@clause(LOAD_SCENE, BODY_STATE, CAMERA_PARAMS, hint="Keep the file's own floor, gravity and cameras.")
def load_scene(lab: Lab) -> None:
    """A scene replaces the world with the file's; a file that cannot be read leaves the world alone."""
    sim = lab.with_robot()
    lab.refuses(sim, sim.load_scene, scene_path=("no such scene.xml", None))
    lab.ok(sim.load_scene(str(ROBOTS / "room.xml")))
    lab.same("the robots and the time", [sim.list_robots(), lab.time(sim)], [[], 0])
    for seconds, height in ((0.5, -1.62 * 0.5**2 / 2), (1.5, -0.4)):
        lab.run(sim, seconds)
        lab.near(f"the ball's height {seconds} s later", lab.body(sim, "ball")[2], height, 3e-3)
    lab.near("the camera's position", sim.get_camera_params("ceiling").T_world_cam[:3, 3], [0, 0, 2])
