"""URDF files as people publish them: with defaults left out, placeholders put in, and odd collision meshes."""

from __future__ import annotations

import itertools
from typing import Any

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import G, Lab
from strands_robots.simulation import SimEngine
from strands_robots.simulation.capabilities import BODY_STATE, JOINTS, MESHES, MODEL_FILES, OBJECTS

_SERVO = ("joint_force_limits",)
_BALL_RADIUS = 0.02
_BOX_FACES = ((1, 2, 4, 3), (5, 7, 8, 6), (1, 5, 6, 2), (3, 4, 8, 7), (1, 3, 7, 5), (2, 6, 8, 4))


def _link(name: str, mass: float, moment: float, inside: str = "") -> str:
    tensor = f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}"/>'
    return f'<link name="{name}"><inertial><mass value="{mass}"/>{tensor}</inertial>{inside}</link>'


def _joint(child: str, kind: str, limit: str, parent: str = "base", axis: str = "0 0 1") -> str:
    """It has its child's name."""
    ends = f'<parent link="{parent}"/><child link="{child}"/>'
    return f'<joint name="{child}" type="{kind}">{ends}<axis xyz="{axis}"/><limit {limit}/></joint>'


def _collision(form: str) -> str:
    return f"<collision><geometry>{form}</geometry></collision>"


def _robot(lab: Lab, *elements: str, base: str = "", mesh: str = "") -> SimEngine:
    """A world with `bot`, whose link `base` is fixed 1 m up. `mesh` is the text of `part.obj`."""
    urdf = f'<robot name="bot"><link name="base">{base}</link>{"".join(elements)}</robot>'
    path = lab.file("bot.urdf", urdf)
    path.with_name("part.obj").write_text(mesh, encoding="utf-8")
    sim = lab.world()
    fixed = dict[str, Any](fixed_base=True)
    lab.ok(sim.add_robot("bot", str(path), position=[0, 0, 1], **fixed))
    return sim


def _ball_height(lab: Lab, mesh: str, start: float) -> float:
    """Where a ball's bottom comes to rest over a fixed link with this collision mesh, in the link's frame."""
    sim = _robot(lab, base=_collision('<mesh filename="part.obj"/>'), mesh=mesh)
    lab.ok(sim.add_object("ball", "sphere", position=[0, 0, 1 + start + _BALL_RADIUS], size=[2 * _BALL_RADIUS]))
    lab.run(sim, 0.6)
    return float(lab.body(sim, "ball")[2]) - 1 - _BALL_RADIUS


@clause(MODEL_FILES, JOINTS, features=_SERVO, hint="A missing `lower` or `upper` is zero, and not the lack of a limit.")
def missing_limit(lab: Lab) -> None:
    """A slide that gives only `upper`, and is too weak for its load, rests at zero."""
    sim = _robot(lab, _link("lift", 1, 0.01), _joint("lift", "prismatic", f'upper="0.3" effort="{G / 2}"'))
    lab.run(sim, 0.5)
    lab.near("the slide", lab.observe(sim)["lift"], 0, 2e-3)


@clause(MODEL_FILES, JOINTS, BODY_STATE, features=_SERVO, hint="Keep the link's mass, and take its shape's tensor.")
def placeholder_inertia(lab: Lab) -> None:
    """A link whose tensor is all zeros keeps its mass, and turns as its collision box would."""
    box = _collision('<box size="0.6 0.2 0.1"/>')
    sim = _robot(lab, _link("rotor", 3, 0, box), _joint("rotor", "continuous", 'effort="0.5"'))
    lab.near("the mass", lab.body(sim, "bot/rotor", "mass"), 3)
    lab.ok(sim.send_action({"rotor": 3.0}, "bot", 100))
    moment = 3 * (0.6**2 + 0.2**2) / 12
    lab.close("the speed after 0.2 s", lab.observe(sim)["rotor.vel"], 0.5 / moment * 0.2)


@clause(MODEL_FILES, JOINTS, features=_SERVO, hint="A link between two joints needs a token mass.")
def massless_link(lab: Lab) -> None:
    """Two hinges with an empty link between them both track their targets."""
    limit = 'lower="-1" upper="1" effort="20"'
    cross = ('<link name="yaw"/>', _joint("yaw", "revolute", limit))
    sim = _robot(lab, *cross, _link("pitch", 1, 0.01), _joint("pitch", "revolute", limit, "yaw", "0 1 0"))
    lab.ok(sim.send_action({"yaw": 0.5, "pitch": -0.3}, "bot", 250))
    lab.near("the two hinges", [lab.observe(sim)[joint] for joint in ("yaw", "pitch")], [0.5, -0.3], 0.01)


@clause(MODEL_FILES, OBJECTS, MESHES, BODY_STATE, hint="Thicken a mesh that has no volume; do not drop it.")
def flat_collision_mesh(lab: Lab) -> None:
    """A collision mesh with no thickness holds a ball up."""
    sheet = "v -.2 -.2 0\nv .2 -.2 0\nv .2 .2 0\nv -.2 .2 0\nf 1 2 3 4\n"
    lab.near("the ball's height over the sheet", _ball_height(lab, sheet, 0.005), 0, 2e-3)


@clause(MODEL_FILES, OBJECTS, MESHES, BODY_STATE, hint="Give each convex part of a collision mesh a hull of its own.")
def convex_parts(lab: Lab) -> None:
    """A trough whose collision mesh is three convex parts is hollow."""
    floor = ((-0.1, 0.1), (-0.1, 0.1), (-0.02, 0))
    walls = [(across, (-0.1, 0.1), (0, 0.1)) for across in ((-0.1, -0.08), (0.08, 0.1))]
    lines = []
    for number, bounds in enumerate([floor, *walls]):
        lines += [f"o part{number}", *(f"v {x} {y} {z}" for x, y, z in itertools.product(*bounds))]
        lines += ["f " + " ".join(str(8 * number + corner) for corner in face) for face in _BOX_FACES]
    lab.near("the ball's height over the floor", _ball_height(lab, "\n".join(lines), 0.11), 0, 2e-3)
