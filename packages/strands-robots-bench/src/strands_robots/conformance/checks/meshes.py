"""Mesh objects as their files describe them, and the friction that an object is given."""

from __future__ import annotations

import inspect
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Lab, NotApplicable
from strands_robots.conformance.rig import Rig, rig_clause, slope, table
from strands_robots.simulation import SimEngine, result_text
from strands_robots.simulation.capabilities import BODY_STATE, CAMERAS, FORCES, FRAMES, MESHES, OBJECTS, TEXTURES

_SQUARE = ((-1, -1), (1, -1), (1, 1), (-1, 1))
_RED = (255, 0, 0)
_GREEN = (0, 255, 0)
_BLUE = (0, 0, 255)
_YELLOW = (255, 255, 0)
_SLOPE = slope(40)
_DOWN, _, _NORMAL = _SLOPE
_PRIORITY = "An object's friction arrives as a geom_friction with a high geom_priority."


def _square_solid(rings: Sequence[tuple[float, float]]) -> str:
    """An OBJ object whose walls run through level squares, each with a half-width and a height."""
    lines = ["o solid", *(f"v {half * x} {half * y} {z}" for half, z in rings for x, y in _SQUARE)]
    first = -4 * len(rings)
    for ring in range(first, -4, 4):
        lines += [f"f {ring + i} {ring + (i + 1) % 4} {ring + 4 + (i + 1) % 4} {ring + 4 + i}" for i in range(4)]
    return "\n".join([*lines, f"f {first + 3} {first + 2} {first + 1} {first}", "f -4 -3 -2 -1", ""])


def _add(lab: Lab, sim: SimEngine, name: str, **arguments: Any) -> None:
    _require_arguments(sim, *arguments)
    lab.ok(sim.add_object(name, **arguments))


def _require_arguments(sim: SimEngine, *names: str) -> None:
    """`PhysicsEngine.add_object` has more of them than the contract asks for."""
    try:
        inspect.signature(sim.add_object).bind_partial(**dict.fromkeys(names))
    except TypeError as error:
        raise NotApplicable(f"add_object {error}") from None


@clause(MESHES, OBJECTS, BODY_STATE, hint="A concave mesh arrives as several convex geoms on one body. Build them all.")
def a_bowl_is_hollow(lab: Lab) -> None:
    """A ball rests on the bottom of a loose bowl, and on its rim's level if the bowl is to be its convex hull."""
    bowl = str(lab.file("bowl.obj", _square_solid([(0.06, 0), (0.1, 0.08), (0.09, 0.08), (0.055, 0.01)])))
    for convex_hull, level in ((False, 0.01), (True, 0.08)):
        sim = lab.world()
        _add(lab, sim, "bowl", shape="mesh", mesh_path=bowl, mass=0.5, convex_hull=convex_hull)
        _add(lab, sim, "ball", shape="sphere", position=[0, 0, 0.11], size=[0.04])
        lab.run(sim, 0.8)
        heights = [lab.body(sim, "bowl")[2], lab.body(sim, "ball")[2]]
        lab.near(f"their heights for convex_hull={convex_hull}", heights, [0, level + 0.02], 2e-3)


@clause(
    MESHES, OBJECTS, BODY_STATE, FORCES, hint="Use body_inertia. Do not let the engine work it out from the shapes."
)
def overlapping_parts_count_once(lab: Lab) -> None:
    """A stepped post, saved as two boxes of which one reaches into the other, turns as one even solid does."""
    parts = _square_solid([(0.1, 0), (0.1, 0.2)]) + _square_solid([(0.05, 0.02), (0.05, 0.4)])
    sim = lab.world(gravity=0, ground_plane=False)
    _add(lab, sim, "post", shape="mesh", mesh_path=str(lab.file("post.obj", parts)), mass=5, convex_hull=False)
    moment = (4 * 0.2**2 + 1 * 0.1**2) / 6  # four kilograms are in the wide step, and one is above it
    lab.ok(sim.apply_force("post", torque=[0, 0, 0.1]))
    lab.run(sim, 0.2)
    lab.near("its mass", lab.body(sim, "post", "mass"), 5)
    lab.close("its spin", lab.body(sim, "post", "angular_velocity")[2], 0.1 / moment * 0.2, 0.01)


@clause(MESHES, OBJECTS, BODY_STATE, hint="Refuse a size that no loose thing has, and multiply the vertices by scale.")
def millimetres(lab: Lab) -> None:
    """A part that is 40 units wide is refused with the cure, and with that it rests as a cube of 40 mm."""
    part = str(lab.file("part.obj", _square_solid([(20, -20), (20, 20)])))
    sim = lab.world()
    _require_arguments(sim, "scale")
    result = sim.add_object("part", "mesh", mesh_path=part)
    lab.same("the status, and the cure", [result["status"], "scale=0.001" in result_text(result)], ["error", True])
    _add(lab, sim, "part", shape="mesh", position=[0, 0, 0.03], mesh_path=part, scale=0.001)
    lab.run(sim, 0.4)
    lab.near("its height", lab.body(sim, "part")[2], 0.02, 1e-3)


def _coefficient(lab: Lab, sim: SimEngine, name: str) -> float:
    """From how far it has slid down the slope."""
    acceleration = 2 * lab.body(sim, name)[0] / lab.time(sim) ** 2
    return float((acceleration - _DOWN) / _NORMAL)


@clause(MESHES, OBJECTS, BODY_STATE, features=("friction_priority",), hint=_PRIORITY)
def friction_on_the_ground(lab: Lab) -> None:
    """A box and a mesh of two parts slide with the friction that each is given, though the ground's is larger."""
    parts = _square_solid([(0.15, 0), (0.15, 0.02)]) + _square_solid([(0.02, 0.02), (0.02, 0.06)])
    sim = lab.world(gravity=_SLOPE)
    _add(lab, sim, "box", position=[0, 1, 0.01], size=[0.3, 0.3, 0.02], friction=0.2)
    _add(lab, sim, "mesh", shape="mesh", mesh_path=str(lab.file("lid.obj", parts)), friction=0.5)
    lab.run(sim, 0.8)
    lab.near("their coefficients", [_coefficient(lab, sim, name) for name in ("box", "mesh")], [0.2, 0.5], 0.03)


@rig_clause("friction_priority", needs=[OBJECTS], hint=_PRIORITY)
def friction_on_a_pad(lab: Lab) -> None:
    """A box slides with its own friction on a geom that has priority, as a gripper's pads have."""
    pad = table('friction="2" priority="1"')
    sim = Rig(lab, f"<body>{pad}</body>", gravity=_SLOPE).sim
    _add(lab, sim, "box", position=[0, 0, 0.01], size=[0.3, 0.3, 0.02], friction=0.3)
    lab.run(sim, 0.8)
    lab.near("its coefficient", _coefficient(lab, sim, "box"), 0.3, 0.03)


@clause(OBJECTS, BODY_STATE, features=("friction_priority",), hint=_PRIORITY)
def high_friction(lab: Lab) -> None:
    """A box with a friction of 5 holds on a slope of 60 degrees, and does not sink into it."""
    sim = lab.world(gravity=slope(60))
    _add(lab, sim, "box", position=[0, 0, 0.01], size=[0.3, 0.3, 0.02], friction=5)
    lab.run(sim, 0.5)
    lab.near("its place", lab.body(sim, "box"), [0, 0, 0.01], 2e-3)


def _quarters_seen(lab: Lab, mesh: Path, **arguments: Any) -> list[Any]:
    """The hue in the middle of each quarter of a level square mesh, in reading order as seen from above."""
    sim = lab.world()
    _add(
        lab,
        sim,
        "it",
        shape="mesh",
        position=[0, 0, 0.5],
        mesh_path=str(mesh),
        is_static=True,
        collides=False,
        **arguments,
    )
    lab.ok(
        sim.add_camera("top", [0, -1e-3, 1.5], [0, 0, 0.5], fov=2 * math.degrees(math.atan(0.5)), width=32, height=32)
    )
    seen = sim.get_frame("top")[0][8::16, 8::16].reshape(4, 3)
    return [tuple(row) for row in (255 * (seen > 0.6 * seen.max(axis=1, keepdims=True))).tolist()]


@clause(
    MESHES, TEXTURES, OBJECTS, FRAMES, CAMERAS, hint="Draw a mesh's texture by mesh_texcoord; its first row is v = 0."
)
def own_texture(lab: Lab) -> None:
    """An OBJ file shows its texture the right way up, unless the object is given a colour."""
    from PIL import Image

    corners = "".join(f"v {x / 2} {y / 2} 0\nvt {(x + 1) / 2} {(y + 1) / 2}\n" for x, y in _SQUARE)
    mesh = lab.file("card.obj", f"mtllib card.mtl\nusemtl card\n{corners}f 1/1 2/2 3/3 4/4\n")
    mesh.with_suffix(".mtl").write_text("newmtl card\nKd 1 1 1\nmap_Kd card.png\n", encoding="utf-8")
    quarters = np.array([[_RED, _GREEN], [_BLUE, _YELLOW]], np.uint8)
    Image.fromarray(quarters.repeat(16, axis=0).repeat(16, axis=1)).save(mesh.with_suffix(".png"))
    lab.same("its quarters", _quarters_seen(lab, mesh), [_RED, _GREEN, _BLUE, _YELLOW])
    lab.same("its quarters, given green", _quarters_seen(lab, mesh, color=[0, 1, 0]), [_GREEN] * 4)


@clause(MESHES, TEXTURES, OBJECTS, FRAMES, CAMERAS, hint="Vertex colours arrive as a texture that must be filtered.")
def vertex_colors(lab: Lab) -> None:
    """A square that is red along one edge and blue along the opposite one shows each colour on its half."""
    corners = "".join(f"v {x / 2} {y / 2} 0 {int(x < 0)} 0 {int(x > 0)}\n" for x, y in _SQUARE)
    lab.same("its quarters", _quarters_seen(lab, lab.file("scan.obj", f"{corners}f 1 2 3 4\n")), [_RED, _BLUE] * 2)
