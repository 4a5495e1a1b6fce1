"""What belongs to the whole model: fluids, flags, flexes and plugins."""

from __future__ import annotations

import math

from strands_robots.conformance.lab import G, Lab
from strands_robots.conformance.rig import MASS, RADIUS, Rig, actuators, ball, loose, motors, rig_clause, table, weight

_SIDE = 0.2
_CUBE = loose(inside=f'<geom type="box" size="{_SIDE / 2} {_SIDE / 2} {_SIDE / 2}" mass="{MASS}"/>')
_WEIGHT = MASS * G


@rig_clause(
    "fluid_forces", hint="Drag is 3 pi opt.viscosity times the body's size, against its speed through opt.wind."
)
def viscosity_and_wind(lab: Lab) -> None:
    """In a thick fluid a cube drifts with the wind, and sinks at Stokes's speed."""
    rig = Rig(lab, _CUBE, '<option viscosity="20" wind="0.4 0 0"/>').run(0.6)
    lab.close("its velocity", rig.body("b", "linear_velocity")[::2], [0.4, -_WEIGHT / (3 * math.pi * 20 * _SIDE)])


@rig_clause("fluid_forces", hint="Drag is half opt.density times the face's area times the speed squared.")
def density(lab: Lab) -> None:
    """In a dense fluid a cube sinks at the speed at which drag carries it."""
    rig = Rig(lab, _CUBE, '<option density="1000"/>').run(0.6)
    lab.close("its speed", rig.body("b", "linear_velocity")[2], -math.sqrt(2 * _WEIGHT / (1000 * _SIDE**2)))


@rig_clause("ellipsoid_fluid", hint="A geom with geom_fluid has drag of its own, in place of its body's.")
def ellipsoid_drag(lab: Lab) -> None:
    """A ball with a `fluidshape` sinks at Stokes's speed for its own radius."""
    rig = Rig(lab, ball('fluidshape="ellipsoid"'), '<option viscosity="40"/>').run(0.6)
    lab.close("its speed", rig.body("ball", "linear_velocity")[2], -_WEIGHT / (6 * math.pi * 40 * RADIUS))


@rig_clause("disabled_physics", hint="Honour the bits of opt.disableflags.")
def flags(lab: Lab) -> None:
    """A weight falls freely once a flag switches off what held it, and stays with gravity off."""
    sphere = f'<geom size="{RADIUS}" pos="0 0 {RADIUS}"/>'
    holders = {
        "limit": (weight(joint='range="0 1"'),),
        "constraint": (weight(joint='range="0 1"'),),
        "frictionloss": (weight(joint='frictionloss="50"'),),
        "spring": (weight(joint='stiffness="500"'),),
        "damper": (weight(joint='damping="50"'),),
        "contact": (table() + weight(inside=sphere),),
        "equality": (weight(), '<equality><joint joint1="z"/></equality>'),
        "actuation": (weight(), actuators('<position joint="z" kp="500"/>')),
        "gravity": (weight(),),
    }
    for flag, model in holders.items():
        rig = Rig(lab, *model, f'<option><flag {flag}="disable"/></option>').run(0.3)
        lab.near(f"its speed with {flag} off", rig.speed("z"), 0 if flag == "gravity" else -G * 0.3, 0.02)


@rig_clause("disabled_actuators", hint="An actuator whose actuator_group is a bit of opt.disableactuator has no force.")
def actuator_groups(lab: Lab) -> None:
    """Of two motors, only the one whose group is enabled pushes."""
    off = actuators('<motor name="off" joint="z" group="2"/>')
    rig = Rig(lab, weight(), motors("z"), off, '<option actuatorgroupdisable="2"/>', gravity=0.0)
    lab.close("its speed", rig.run(0.5, z=2.0, off=10.0).speed("z"), 2 / MASS * 0.5)


@rig_clause("sleeping", hint="With the flag sleep, a tree that stays below opt.sleep_tolerance stops.")
def sleep(lab: Lab) -> None:
    """With `sleep` on, a body that stays slower than the tolerance stops."""
    rig = Rig(lab, loose(), '<option sleep_tolerance="0.05"><flag sleep="enable"/></option>', gravity=-0.1).run(1)
    lab.near("its speed", rig.body("b", "linear_velocity")[2], 0)


@rig_clause("flexes", hint="A flex's edges are springs between its bodies.")
def flex(lab: Lab) -> None:
    """A weight on an elastic cord hangs by its weight over the cord's stiffness."""
    edge = '<edge stiffness="200" damping="40"/>'
    cord = f'<flex name="cord" dim="1" body="top z" vertex="0 0 0 0 0 0" element="0 1">{edge}</flex>'
    rig = Rig(lab, '<body name="top" pos="0 0 1"/>' + weight(), f"<deformable>{cord}</deformable>").run(1.5)
    lab.close("where it hangs", rig.position("z"), -_WEIGHT / 200)


@rig_clause("plugins", hint="The model names a plugin of MuJoCo's, which another engine does not have.")
def plugin(lab: Lab) -> None:
    """MuJoCo's PID plugin holds a weight below its target by the weight over the gain."""
    gains = '<config key="kp" value="200"/><config key="kd" value="40"/>'
    servo = actuators(f'<plugin name="u" joint="z" plugin="mujoco.pid">{gains}</plugin>')
    rig = Rig(lab, weight(), '<extension><plugin plugin="mujoco.pid"/></extension>', servo).run(1.5, u=0.3)
    lab.close("where it settles", rig.position("z"), 0.3 - _WEIGHT / 200)
