"""Moving an arm's tool, and its gripper."""

from __future__ import annotations

import functools
import math

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, Lab
from strands_robots.conformance.rig import RADIANS, actuators, cart, model_file, rotor, weight
from strands_robots.core.robots import Gripper, Roles
from strands_robots.simulation import SimEngine, register_urdf
from strands_robots.simulation.capabilities import JOINTS, MODEL_FILES, TOOL_CONTROL
from strands_robots.simulation.model_registry import unregister_urdf

_NEEDS = (TOOL_CONTROL, MODEL_FILES, JOINTS)
_MODEL = "conformance_gantry"
_GRIPPER = Gripper(body="wrist", tool_position=(0.1, 0.0, 0.0), action_key="finger", open=0.04, closed=0.0)
_RANGE = 'range="-0.5 0.5"'


def _gantry(lab: Lab) -> SimEngine:
    """Slides along x, y and z carry a wrist, whose tool is 10 cm out. It stands at (1, 0, 1), turned to face +y."""
    wrist = rotor("wrist", inside=cart("finger"))
    bodies = cart("x", _RANGE, inside=cart("y", _RANGE, axis="0 1 0", inside=weight("z", _RANGE, inside=wrist)))
    gains = dict.fromkeys("xyz", (4000, 300)) | {"wrist": (100, 8), "finger": (2000, 120)}
    servos = (f'<position name="{joint}" joint="{joint}" kp="{kp}" kv="{kv}"/>' for joint, (kp, kv) in gains.items())
    register_urdf(_MODEL, model_file(lab, bodies, RADIANS, actuators(*servos)), roles=Roles(gripper=_GRIPPER))
    lab.cleanups.callback(unregister_urdf, _MODEL)
    sim = lab.world(ground_plane=False)
    lab.ok(sim.add_robot("bot", data_config=_MODEL, position=[1, 0, 1], orientation=QUARTER_TURN))
    return sim


@clause(*_NEEDS, hint="The target is in the world frame, and the servos must carry the arm's weight.")
def tool_reaches_a_pose(lab: Lab) -> None:
    """`move_to` takes simulated time, and brings a gantry's joints to the positions that give the pose."""
    sim = _gantry(lab)
    moved = lab.ok(sim.move_to("bot", [0.85, 0.1, 1.1], [0, 0, 0, 1]))
    joints = lab.observe(sim)
    lab.near("the slides' positions", [joints[name] for name in "xyz"], [0.1, 0.05, 0.1], 2e-3)
    lab.near("the wrist's angle", joints["wrist"], math.pi / 2, 0.01)
    lab.near("ee_position", moved["ee_position"], [0.85, 0.1, 1.1], 2e-3)
    lab.near("the time that passed", lab.time(sim), moved["steps"] / 50)


@clause(*_NEEDS, hint="Send the role's open or closed control, and leave the other servos' targets.")
def gripper_opens_and_closes(lab: Lab) -> None:
    """`set_gripper` brings the finger to each end, and `move_to` leaves it there."""
    sim = _gantry(lab)
    lab.near("the opening", lab.ok(sim.set_gripper("bot", "open"))["opening"], 1, 0.05)
    lab.ok(sim.move_to("bot", [1, 0.1, 1.02]))
    lab.near("the finger's position after a move", lab.observe(sim)["finger"], _GRIPPER.open, 1e-3)
    lab.ok(sim.set_gripper("bot", "close"))
    lab.near("the finger's position", lab.observe(sim)["finger"], _GRIPPER.closed, 2e-3)


@clause(*_NEEDS, hint="Check every argument, and that the target can be reached, before the first step.")
def arguments(lab: Lab) -> None:
    """A target out of reach, a robot with no gripper and bad arguments are refused, and nothing moves."""
    sim = _gantry(lab)
    lab.ok(lab.add(sim, "plain", position=[5, 0, 0]))
    lab.refuses(
        sim,
        functools.partial(sim.move_to, robot_name="bot", position=[1, 0.1, 1]),
        robot_name=["plain", "nobody"],
        position=[None, [1, 0], [1, 0, math.nan], [1, 0, 2]],
        orientation=[[0, 0, 0, 0], [0, 1, 0, 0]],
        tol=[0],
        max_steps=[0],
    )
    close = functools.partial(sim.set_gripper, robot_name="bot", state="close")
    lab.refuses(sim, close, robot_name=["plain"], state=[None, "shut"], steps=[0])
