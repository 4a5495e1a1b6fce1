"""Small mechanisms whose motion has a closed form, written as MJCF where they are checked."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from strands_robots.conformance.catalogue import Body, clause
from strands_robots.conformance.lab import TIMESTEP, G, Lab
from strands_robots.simulation.capabilities import BODY_STATE, JOINTS, MODEL_FILES

MASS = 2.0
"""Of every body that is made here, in kg."""
INERTIA = 0.1
"""Of a cart or a rotor about any axis, in kg m^2."""
INERTIAL = f'<inertial pos="0 0 0" mass="{MASS}" diaginertia="{INERTIA} {INERTIA} {INERTIA}"/>'
RADIUS = 0.05
"""Of a ball, in metres."""
RADIANS = '<compiler angle="radian"/>'
SOFT = ("0.1 1", "0.5 0.5 0.001")
"""A `solref` and a `solimp`."""
SAG = G * (1 - 0.5) * 0.1**2
"""How far those give under a body's weight: g (1 - impedance) times the time constant squared."""


def rig_clause(*features: str, needs: Sequence[str] = (), hint: str) -> Callable[[Body], Body]:
    """Make a function a check on a `Rig` that uses these model features."""
    return clause(MODEL_FILES, JOINTS, BODY_STATE, *needs, features=features, hint=hint)


def cart(name: str = "x", joint: str = "", *, axis: str = "1 0 0", body: str = "", inside: str = "") -> str:
    """A body on a slide, both with that name. `joint` and `body` are more attributes, and `inside` more elements."""
    return (
        f'<body name="{name}" {body}><joint name="{name}" type="slide" axis="{axis}" {joint}/>{INERTIAL}{inside}</body>'
    )


def weight(name: str = "z", joint: str = "", *, body: str = "", inside: str = "") -> str:
    """A cart that slides up and down."""
    return cart(name, joint, axis="0 0 1", body=body, inside=inside)


def rotor(name: str = "a", joint: str = "", *, body: str = "", inside: str = "") -> str:
    """A body that turns about z, through its centre of mass."""
    return f'<body name="{name}" {body}><joint name="{name}" {joint}/>{INERTIAL}{inside}</body>'


def loose(name: str = "b", *, body: str = "", inside: str = INERTIAL) -> str:
    """A free body."""
    return f'<body name="{name}" {body}><freejoint/>{inside}</body>'


def ball(geom: str = "", height: float = RADIUS) -> str:
    """A free solid sphere called `ball`."""
    return loose("ball", body=f'pos="0 0 {height}"', inside=f'<geom name="ball" size="{RADIUS}" mass="{MASS}" {geom}/>')


def table(geom: str = "") -> str:
    """A wide box called `table`, whose top is at z = 0."""
    return f'<geom name="table" type="box" size="4 4 0.5" pos="0 0 -0.5" {geom}/>'


def actuators(*elements: str) -> str:
    """That section."""
    return f"<actuator>{''.join(elements)}</actuator>"


def motors(*joints: str) -> str:
    """A motor on each joint, with its name."""
    return actuators(*(f'<motor name="{joint}" joint="{joint}"/>' for joint in joints))


def slope(degrees: float) -> list[float]:
    """Gravity that makes level ground an incline, down along +x."""
    angle = math.radians(degrees)
    return [G * math.sin(angle), 0, -G * math.cos(angle)]


def model_file(lab: Lab, bodies: str, *sections: str) -> str:
    """The path of an MJCF file with this world body and these further sections."""
    return str(lab.file("model.xml", f"<mujoco>{''.join(sections)}<worldbody>{bodies}</worldbody></mujoco>"))


class Rig:
    """A world with one robot, `bot`, made of these bodies and further sections. By default it has no ground."""

    def __init__(
        self, lab: Lab, bodies: str, *sections: str, gravity: Any = -G, ground: bool = False, **options: Any
    ) -> None:
        self._lab = lab
        self.sim = lab.world(lab.engine(**options), gravity=gravity, ground_plane=ground)
        lab.ok(self.sim.add_robot("bot", urdf_path=model_file(lab, bodies, RADIANS, *sections)))

    def run(self, seconds: float, **controls: float) -> Rig:
        """Advance, with these controls from now on."""
        if controls:
            self._lab.ok(self.sim.send_action(controls, "bot", round(seconds / TIMESTEP)))
        else:
            self._lab.run(self.sim, seconds)
        return self

    def position(self, joint: str) -> float:
        """A hinge's or a slide's."""
        return float(self._lab.observe(self.sim)[joint])

    def speed(self, joint: str) -> float:
        """A hinge's or a slide's."""
        return self.position(f"{joint}.vel")

    def body(self, name: str, field: str = "position") -> Any:
        """A field of a body's state."""
        return self._lab.body(self.sim, f"bot/{name}", field)
