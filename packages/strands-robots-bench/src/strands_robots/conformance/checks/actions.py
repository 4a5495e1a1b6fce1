"""What `send_action` does."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import TIMESTEP, Lab, NotApplicable
from strands_robots.simulation import (
    Result,
    result_json,
)
from strands_robots.simulation.capabilities import (
    JOINTS,
    MODEL_FILES,
    STEP,
)


def _as_if_never_sent(lab: Lab, spoil: Callable[[dict[str, float]], Any]) -> Result:
    """Send a good action with one flaw, and require that nothing of it was written."""
    sim = lab.with_robot(position=[0, 0, 5])
    twin = lab.with_robot(position=[0, 0, 5])
    result = sim.send_action(spoil(lab.action(sim)), "bot", 5)
    lab.same("the status", result["status"], "error")
    for engine in (sim, twin):
        lab.run(engine, 0.05)
    lab.near("the time and the state, against a twin", [lab.time(sim), *lab.numbers(sim)], [0.05, *lab.numbers(twin)])
    return result


@clause(STEP, hint="send_action writes the controls and then steps; the rollout loop does not step again.")
def advances(lab: Lab) -> None:
    """`send_action` advances by `n_substeps`, one by default, and moves the robot."""
    sim = lab.with_robot(position=[0, 0, 5])
    idle = lab.with_robot(position=[0, 0, 5])
    lab.ok(sim.send_action(lab.action(sim)))
    lab.ok(sim.send_action(lab.action(sim), "bot", 24))
    lab.near("the time", lab.time(sim), 25 * TIMESTEP, 1e-9)
    lab.run(idle, 25 * TIMESTEP)
    lab.same(
        "it differs from an idle robot", np.abs(np.subtract(lab.numbers(sim), lab.numbers(idle))).max() > 1e-3, True
    )


@clause(STEP, hint="Resolve every key before writing any.")
def unknown_key_applies_nothing(lab: Lab) -> None:
    """One unknown key refuses the whole action, with `unresolved_keys` and an empty `applied`."""
    facts = result_json(_as_if_never_sent(lab, lambda action: action | {"no_such_key": 0.1}))
    lab.same("unresolved_keys and applied", [facts.get("unresolved_keys"), facts.get("applied")], [["no_such_key"], []])


@clause(STEP, hint="Check every value before writing any. Clamping does not catch NaN.")
def bad_value_applies_nothing(lab: Lab) -> None:
    """One value that is not a finite number refuses the whole action."""
    _as_if_never_sent(lab, lambda action: action | {list(action)[-1]: math.nan})
    sim = lab.with_robot()
    key = next(iter(lab.action(sim)))
    lab.refuses(sim, sim.send_action, action=[{key: value} for value in (math.inf, "0.1", None, [0.1, 0.2])])


@clause(STEP, hint="Do not pad or cut a vector to fit.")
def wrong_length_applies_nothing(lab: Lab) -> None:
    """A vector must have one value for each action key."""
    _as_if_never_sent(lab, lambda action: [*action.values(), 0.1])


@clause(STEP, hint="Bind a vector to robot_action_keys, in that order.")
def vector_follows_keys(lab: Lab) -> None:
    """A list or an array means the same as a mapping in the order of `robot_action_keys`."""
    sim = lab.with_robot(position=[0, 0, 5])
    states = []
    action = {key: value / (i + 1) for i, (key, value) in enumerate(lab.action(sim).items())}
    forms: list[Any] = [dict(reversed(action.items())), list(action.values()), np.array(list(action.values()))]
    for form in forms:
        lab.ok(sim.reset())
        lab.ok(sim.send_action(form, "bot", 20))
        states.append(lab.numbers(sim))
    lab.near("the states after a list and an array", states[1:], [states[0]] * 2)


@clause(STEP, hint="Keep the controls between calls, and change only the keys that an action names.")
def controls_persist(lab: Lab) -> None:
    """Controls last through later steps, and through actions that do not name them."""
    sim = lab.with_robot(position=[0, 0, 5])
    lab.ok(sim.send_action(lab.action(sim), "bot", 30))
    whole = lab.numbers(sim)
    lab.ok(sim.reset())
    for result in (sim.send_action(lab.action(sim), "bot", 10), sim.step(10), sim.send_action({}, "bot", 10)):
        lab.ok(result)
    lab.near("the state, against one long action", lab.numbers(sim), whole)


@clause(STEP, hint="With several robots, None names none of them.")
def needs_one_robot(lab: Lab) -> None:
    """Without a name, an action is for the only robot, and is refused if there are several."""
    sim = lab.with_robot()
    lab.ok(lab.add(sim, "twin", position=[2, 0, 0]))
    lab.refuses(sim, functools.partial(sim.send_action, lab.action(sim)), robot_name=(None, ""))


@clause(JOINTS, MODEL_FILES, hint="Look up the actuator that drives the joint.")
def joint_name_commands_its_actuator(lab: Lab) -> None:
    """A driven joint's name works as an action key, and a passive joint's does not."""
    sim = lab.with_robot()
    lab.ok(sim.send_action({"elbow": 0.5}, "bot", 1000))
    lab.near("the elbow", lab.observe(sim)["elbow"], 0.5, 0.01)
    lab.same("the status for a passive joint", lab.with_robot("rig").send_action({"swing": 0.1})["status"], "error")


@clause(JOINTS, MODEL_FILES, hint="Clamp to the control range, and list the key under 'clamped'.")
def clamps(lab: Lab) -> None:
    """A value past the control range is clamped, and reported."""
    sim = lab.with_robot()
    clamped = lab.ok(sim.send_action({"neck": 1.4, "waist": 0.0}, "bot", 1000))["clamped"]
    lab.same("what was clamped", clamped, {"neck": {"commanded": 1.4, "bounds": [-1, 1]}})
    lab.near("the neck", lab.observe(sim)["neck"], 1, 0.01)


@clause(JOINTS, MODEL_FILES, hint="Compare the actuator's force with its limit; return None if you cannot.")
def saturation(lab: Lab) -> None:
    """`saturated_actuators` names an actuator only while its force is at its limit."""
    sim = lab.with_robot("rig")
    if sim.saturated_actuators("bot") is None:
        raise NotApplicable("it says that it cannot tell")
    lab.ok(sim.send_action({"servo": 3.0, "motor": 1.0}, "bot", 5))
    lab.same("far from the target", sim.saturated_actuators("bot"), ["servo"])
    lab.ok(sim.send_action({"motor": 5.0}, "bot", 1000))
    lab.same("at the target, with the motor at full effort", sim.saturated_actuators("bot"), ["motor"])
