"""`move_to` and `set_gripper`. They lock the world for one control step at a time, as a loop of `send_action` would."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.engine._members.robots import describe
from strands_robots.engine._observations import observe_state
from strands_robots.engine._world import World
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.env import SubstepSchedule
from strands_robots.simulation.results import Result, failure, success, unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.interfaces import ToolGoal, ToolMove

_ORIENTATION_TOLERANCE = 0.1  # rad
_SMALLEST_TOLERANCE = 1e-6  # m or rad
_MOST_STEPS = 10_000


class _DrivenRobot:
    """A robot that takes control steps through the engine's own `send_action`."""

    def __init__(self, sim: Simulator, world: World, robot_name: str | None, call: str) -> None:
        self._sim = sim
        self._world = world
        with world.clock.lock:
            world.clock.require_idle(call)
            world.built()
            self.description = describe(world, world.robot(robot_name))
            timestep = world.record.timestep
        self._schedule = SubstepSchedule(min(DEFAULT_CONTROL_FREQUENCY, 1 / timestep), timestep)
        self.period = 1 / self._schedule.control_frequency

    def positions(self) -> Mapping[str, float]:
        """Of its joints, with no sensor noise."""
        world = self._world
        with world.clock.lock:
            return observe_state(world.built(), world.robot(self.description.name))

    def act(self, action: dict[str, float]) -> None:
        """Take one control step."""
        unwrap(self._sim.send_action(action, self.description.name, self._schedule.substeps))
        self._schedule.advance()


def make_goal(position: object, orientation: object, tol: object, orientation_tol: object) -> ToolGoal:
    """From the arguments of `move_to`."""
    from strands_robots.interfaces import ToolGoal

    point = checks.vector("position", position, 3)
    turn = checks.optional(checks.quaternion, "orientation", orientation)
    distance = checks.number("tol", tol, _SMALLEST_TOLERANCE, checks.MAX_COORDINATE)
    angle = checks.optional(checks.number, "orientation_tol", orientation_tol, _SMALLEST_TOLERANCE, 2 * np.pi)
    if turn is None and angle is not None:
        raise checks.refuse("orientation_tol", "None when there is no orientation", orientation_tol)
    return ToolGoal(
        np.array(point), None if turn is None else np.array(turn), distance, angle or _ORIENTATION_TOLERANCE
    )


def move_to(
    sim: Simulator, world: World, robot_name: str | None, gripper: str | None, goal: ToolGoal, max_steps: object
) -> Result:
    """See `move_to`."""
    from strands_robots.interfaces import ToolMove

    most_steps = checks.whole("max_steps", max_steps, 1, _MOST_STEPS)
    robot = _DrivenRobot(sim, world, robot_name, "move_to")
    with located(f"move_to cannot move {robot.description.name!r}"):
        move = ToolMove(robot.description, gripper, goal, robot.positions(), robot.period)
    while move.steps < most_steps and not move.is_done:
        robot.act(move.next_action())
        move.observe(robot.positions())
    return _outcome(move, goal)


def _outcome(move: ToolMove, goal: ToolGoal) -> Result:
    facts = move.report()
    errors = goal.describe_errors(facts["position_error_m"], facts["orientation_error_rad"])
    text = f"After {move.steps} steps the tool is {errors}."
    if facts["reached"]:
        return success(text, facts)
    if move.steps <= move.planned_steps:
        return failure(f"{text} The path takes {move.planned_steps} steps: call again, or raise max_steps.", facts)
    return failure(f"{text} Something is in its way, or its servos cannot hold it there.", facts)


def set_gripper(
    sim: Simulator, world: World, robot_name: str | None, gripper: str | None, state: object, steps: object
) -> Result:
    """See `set_gripper`."""
    from strands_robots.interfaces import GripperMove

    wanted = checks.choice("gripper state", state, ("open", "close"))
    count = checks.whole("steps", steps, 1, _MOST_STEPS)
    robot = _DrivenRobot(sim, world, robot_name, "set_gripper")
    with located(f"set_gripper cannot drive {robot.description.name!r}"):
        move = GripperMove(robot.description, gripper, opens=wanted == "open")
    for _ in range(count):
        robot.act(move.action)
    opening = move.opening(robot.positions())
    text = f"Told the gripper to {wanted}. After {count} steps it is {opening:.0%} open."
    return success(text, {"state": wanted, "steps": count, "opening": opening})
