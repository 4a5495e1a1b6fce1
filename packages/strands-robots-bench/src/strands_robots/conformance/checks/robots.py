"""Adding, naming, posing and removing robots."""

from __future__ import annotations

import functools
import json
import math

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import TIMESTEP, G, Lab
from strands_robots.simulation import (
    SimEngine,
)
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    JOINTS,
    MODEL_FILES,
    ROBOTS,
    TELEPORT,
)

_ORDER = ["waist", "shoulder", "elbow", "neck"]
_BENT = [0.1, 0.2, 0.3, 0.4]


def _angles(lab: Lab, sim: SimEngine, name: str = "bot") -> list[float]:
    observation = lab.observe(sim, name)
    return [observation[joint] for joint in _ORDER]


@clause(ROBOTS, hint="Keep robots in a dict, in the order they came.")
def listed_in_order(lab: Lab) -> None:
    """`list_robots` keeps the order of adding, and `robot_name` is the name of the only robot."""
    sim = lab.world()
    names = [sim.robot_name]
    for x, name in enumerate(("zed", "amy")):
        lab.ok(lab.add(sim, name, position=[2 * x, 0, 0]))
        names.append(sim.robot_name)
    lab.same("list_robots", sim.list_robots(), ["zed", "amy"])
    lab.same("robot_name with none, one and two", names, [None, "zed", None])


@clause(ROBOTS, hint="Remove the robot from the record and from the engine.")
def removal(lab: Lab) -> None:
    """A removed robot is gone from every member."""
    sim = lab.with_robot()
    lab.run(sim, 0.01)
    lab.ok(sim.remove_robot("bot"))
    found = [sim.list_robots(), sim.get_observation("bot"), sim.send_action({}, "bot")["status"]]
    lab.same("list_robots, get_observation, send_action", found, [[], {}, "error"])
    lab.run(sim, 0.01)


@clause(ROBOTS, hint="Never put a default robot in the place of one that cannot be found.")
def unknown_model(lab: Lab) -> None:
    """A model that cannot be found is an error."""
    sim = lab.world()
    lab.refuses(
        sim, functools.partial(sim.add_robot, "bot"), data_config=["no_such_robot"], urdf_path=["no such file.xml"]
    )


@clause(JOINTS, hint="An empty list would read as a robot with no joints.")
def unknown_name_raises(lab: Lab) -> None:
    """The members that return lists raise ValueError for an unknown robot, naming those that exist."""
    sim = lab.with_robot()
    for member in ("robot_joint_names", "robot_action_keys", "actuator_ranges", "saturated_actuators"):
        message = lab.raises(member, ValueError, functools.partial(getattr(sim, member), "nobody"))
        lab.same(f"{member} names 'bot'", "bot" in message.replace("robot", ""), True)


@clause(JOINTS, MODEL_FILES, hint="The engine's order is probably breadth-first. Map joints by name.")
def joint_order(lab: Lab) -> None:
    """A branched robot's joints are in its file's depth-first order, and a free joint is among them."""
    lab.same("the joints", lab.with_robot().robot_joint_names("bot"), _ORDER)
    lab.same("a floating robot's joints", lab.with_robot("flyer").robot_joint_names("bot"), ["root"])


@clause(JOINTS, MODEL_FILES, hint="Sort actuators by the joint they drive, and leave out passive and free joints.")
def action_key_order(lab: Lab) -> None:
    """Action keys are the actuators' names, in the order of their joints."""
    lab.same("the keys", lab.with_robot().robot_action_keys("bot"), ["waist", "shoulder", "elbow_servo", "neck"])
    lab.same(
        "the keys beside a passive joint", lab.with_robot("rig").robot_action_keys("bot"), ["servo", "motor", "wild"]
    )


@clause(JOINTS, MODEL_FILES, hint="Leave out actuators with no control range.")
def actuator_ranges(lab: Lab) -> None:
    """`actuator_ranges` gives the control range of each actuator that has one."""
    ranges = lab.with_robot("rig").actuator_ranges("bot")
    lab.same("the ranges", {key: tuple(bounds) for key, bounds in ranges.items()}, {"motor": (-5, 5)})


@clause(JOINTS, MODEL_FILES, hint="Apply a keyframe by joint name, and only when one is asked for.")
def start_pose(lab: Lab) -> None:
    """A robot starts at its zero pose, or at the keyframe of that name or index."""
    for keyframe, angles in ((None, [0] * 4), ("bent", _BENT), (1, [-0.5, 0, 0, 0])):
        lab.near(f"the angles for keyframe={keyframe!r}", _angles(lab, lab.with_robot(keyframe=keyframe)), angles)


@clause(JOINTS, MODEL_FILES, hint="Store the keyframe's positions and servo targets, and apply both again in reset.")
def keyframe_is_sticky(lab: Lab) -> None:
    """`reset` returns a robot to its keyframe, and its servos hold it there."""
    sim = lab.with_robot(keyframe="bent")
    lab.ok(sim.send_action([0.0] * 4, "bot", 50))
    lab.ok(sim.reset())
    lab.run(sim, 0.3)
    lab.near("the angles", _angles(lab, sim), _BENT, 1e-3)


@clause(ROBOTS, hint="Strip a model's keyframes and assets, or prefix them, before attaching it.")
def comes_and_goes(lab: Lab) -> None:
    """A model can be added twice, removed and added again, and the newcomer inherits nothing."""
    sim = lab.with_robot(position=[0, 0, 5])
    fresh = lab.numbers(sim)
    lab.ok(lab.add(sim, "twin", position=[2, 0, 5]))
    lab.ok(sim.send_action(lab.action(sim), "bot", 20))
    lab.ok(sim.remove_robot("bot"))
    lab.ok(lab.add(sim, position=[0, 0, 5]))
    lab.near("the state of the robot that came back", lab.numbers(sim), fresh)


@clause(ROBOTS, hint="Carry the state, the controls and the clock across a rebuild, by name.")
def adding_disturbs_nothing(lab: Lab) -> None:
    """Adding a robot leaves the clock, and another's state and controls, as they were."""
    sim = lab.with_robot(position=[0, 0, 5])
    alone = lab.with_robot(position=[0, 0, 5])
    for engine in (sim, alone):
        lab.ok(engine.send_action(lab.action(engine), "bot", 20))
    lab.ok(lab.add(sim, "twin", position=[2, 0, 5]))
    for engine in (sim, alone):
        lab.run(engine, 0.04)
    lab.near("the time and the state", [lab.time(sim), *lab.numbers(sim)], [0.08, *lab.numbers(alone)], 1e-4)


@clause(JOINTS, MODEL_FILES, hint="Offset each robot's actuators and joints by what came before it.")
def two_are_independent(lab: Lab) -> None:
    """An action moves only the robot that it names, and a newcomer's controls start at their defaults."""
    sim = lab.with_robot(keyframe="bent")
    lab.ok(lab.add(sim, "twin", position=[2, 0, 0]))
    lab.ok(sim.send_action({"neck": -0.6}, "twin", 500))
    lab.near("both robots' angles", _angles(lab, sim) + _angles(lab, sim, "twin"), [*_BENT, 0, 0, 0, -0.6], 5e-3)


@clause(MODEL_FILES, hint="Attaching a model drops its <option>. Copy it to the world.")
def timestep_survives(lab: Lab) -> None:
    """A robot's timestep becomes the world's unless the caller chose one, and of two the smaller wins."""
    sim = lab.with_robot("rig", world={"timestep": None})
    lab.near("the timestep that the file asks for", sim.physics_timestep(), 0.001, 1e-12)
    lab.same("a conflict is reported", "timestep" in json.dumps(lab.add(sim, "twin")["content"][0]), True)
    lab.near("the timestep with both", sim.physics_timestep(), 0.001, 1e-12)
    lab.near("the timestep that the caller chose", lab.with_robot("rig").physics_timestep(), TIMESTEP, 1e-12)


@clause(MODEL_FILES, hint="The model's cone and impratio were lost, so its grasps will slip.")
def friction_options_survive(lab: Lab) -> None:
    """A robot whose solver options stop creep stays put on a 30 degree slope."""
    sim = lab.with_robot("sled", world={"gravity": [G / 2, 0, -G * math.sqrt(3) / 2]})
    lab.run(sim, 0.5)
    start = lab.observe(sim)["base_pos"][0]
    lab.run(sim, 1)
    lab.near("the creep in 1 s, in metres", lab.observe(sim)["base_pos"][0] - start, 0, 1e-4)


@clause(TELEPORT, MODEL_FILES, BODY_STATE, hint="Run forward kinematics after writing the joints.")
def joint_teleport(lab: Lab) -> None:
    """`set_joint_positions` moves the bodies at once. The servos pull back unless `hold` is given."""
    sim = lab.with_robot()
    lab.ok(sim.set_joint_positions({"waist": 0.5, "shoulder": -0.5}, "bot"))
    c = math.cos(0.5)
    s = math.sin(0.5)
    lab.near("the elbow's position", lab.body(sim, "bot/lower"), [0.2 * c - 0.1 * s + 0.2, 0.2 * s + 0.1 * c, 0.5])
    lab.ok(sim.set_joint_positions({"neck": 0.7}, "bot", hold=True))
    lab.run(sim, 2)
    lab.near("the angles 2 s later", _angles(lab, sim), [0, 0, 0, 0.7], 0.01)


@clause(TELEPORT, MODEL_FILES, hint="Write the positions, zero the velocities, and move the servo targets.")
def keyframe_teleport(lab: Lab) -> None:
    """`apply_keyframe` puts a moving robot at rest in that pose."""
    sim = lab.with_robot()
    lab.ok(sim.send_action(lab.action(sim), "bot", 20))
    lab.ok(sim.apply_keyframe("bent", "bot"))
    lab.run(sim, 0.05)
    lab.near("the angles", _angles(lab, sim), _BENT, 1e-4)
