"""The observation's schema."""

from __future__ import annotations

import io
import logging

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import QUARTER_TURN, TIMESTEP, Lab, NotApplicable
from strands_robots.simulation.capabilities import (
    JOINTS,
    MODEL_FILES,
    OBSERVATION,
    ROBOT_STATE,
)

_BASE_SIZES = {"base_pos": 3, "base_quat": 4, "base_lin_vel": 3, "base_ang_vel": 3}


@clause(OBSERVATION, hint="Return {} and log a warning; do not raise, and do not pick a robot.")
def empty_when_unresolved(lab: Lab) -> None:
    """With no world, an unknown robot, or no name among several, the observation is empty and a warning is logged."""
    two = lab.with_robot()
    lab.ok(lab.add(two, "twin", position=[2, 0, 0]))
    logged = io.StringIO()
    handler = logging.StreamHandler(logged)
    handler.setLevel(logging.WARNING)
    logging.getLogger().addHandler(handler)
    lab.cleanups.callback(logging.getLogger().removeHandler, handler)
    found = [lab.engine().get_observation(), two.get_observation("nobody"), two.get_observation()]
    lab.same("the observations", found, [{}, {}, {}])
    lab.same("a warning for each", len(logged.getvalue().splitlines()) >= 3, True)


@clause(OBSERVATION, hint="None means the only robot.")
def only_robot_is_the_default(lab: Lab) -> None:
    """With one robot, its name may be left out."""
    sim = lab.with_robot()
    lab.same("the keys", sorted(sim.get_observation(skip_images=True)), sorted(lab.observe(sim)))


@clause(OBSERVATION, hint="Copy out of the engine's buffers.")
def is_a_copy(lab: Lab) -> None:
    """Later steps do not change an observation that was already returned."""
    sim = lab.with_robot("flyer", position=[0, 0, 5])
    kept = lab.observe(sim)
    before = repr(kept)
    lab.run(sim, 0.1)
    lab.observe(sim)
    lab.same("it is unchanged", repr(kept) == before, True)


@clause(JOINTS, MODEL_FILES, hint="Use the model's joint names with no prefix, and add '<joint>.vel' for each.")
def joint_keys(lab: Lab) -> None:
    """Each joint, driven or not, has a float and a `.vel` float. A fixed robot has no base keys."""
    observation = lab.observe(lab.with_robot("rig"))
    wanted = [joint + suffix for joint in ("swing", "servo", "motor", "wild") for suffix in ("", ".vel")]
    lab.same("the keys that are not floats", [key for key in wanted if not isinstance(observation.get(key), float)], [])
    lab.same("the base keys", [key for key in _BASE_SIZES if key in observation], [])


@clause(JOINTS, MODEL_FILES, hint="The velocities are in another order or unit than the positions.")
def velocity_is_the_rate_of_position(lab: Lab) -> None:
    """`<joint>.vel` is how fast `<joint>` changes."""
    sim = lab.with_robot()
    lab.ok(sim.send_action([0.9, -0.5, 0.3, -0.8], "bot", 30))
    before = lab.observe(sim)
    lab.ok(sim.step())
    after = lab.observe(sim)
    joints = sim.robot_joint_names("bot")
    rates = [(after[joint] - before[joint]) / TIMESTEP for joint in joints]
    lab.near("the velocities", [after[f"{joint}.vel"] for joint in joints], rates, 0.25)


@clause(OBSERVATION, hint="A free joint is not a scalar; report it through the four base keys.")
def base_keys(lab: Lab) -> None:
    """A floating base has all of `base_pos`, `base_quat`, `base_lin_vel` and `base_ang_vel`, where it was placed."""
    sim = lab.with_robot("flyer", position=[1, 2, 3], orientation=QUARTER_TURN)
    observation = lab.observe(sim)
    if MODEL_FILES not in sim.capabilities() and not observation.keys() & _BASE_SIZES:
        raise NotApplicable("its robot has no floating base")
    lab.same("the lengths", {key: len(observation.get(key, ())) for key in _BASE_SIZES}, _BASE_SIZES)
    lab.same("the free joint's scalars", [key for key in observation if key.startswith("root")], [])
    lab.near("the pose", [*observation["base_pos"], *observation["base_quat"]], [1, 2, 3, *QUARTER_TURN])


@clause(ROBOT_STATE, MODEL_FILES, hint="Read both from the same state.")
def robot_state_agrees(lab: Lab) -> None:
    """`get_robot_state` gives the same joints and base as the observation."""
    arm = lab.with_robot()
    flyer = lab.with_robot("flyer", orientation=QUARTER_TURN)
    for sim in (arm, flyer):
        lab.ok(sim.send_action(lab.action(sim), "bot", 20) if sim.robot_action_keys("bot") else sim.step(20))
    neck = lab.ok(arm.get_robot_state())["state"]["neck"]
    seen = lab.observe(arm)
    lab.near("a joint", [neck["position"], neck["velocity"]], [seen["neck"], seen["neck.vel"]])
    base = lab.ok(flyer.get_robot_state())["base"]
    for field, key in zip(("position", "quaternion", "linear_velocity", "angular_velocity"), _BASE_SIZES, strict=True):
        lab.near(f"the base's {field}", base[field], lab.observe(flyer)[key])
