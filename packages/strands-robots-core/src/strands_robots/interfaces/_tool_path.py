"""Plans one move of an arm's tool with the `Controller`, as joint positions for each control step."""

from __future__ import annotations

import math

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.interfaces._arm import Arm, Posture
from strands_robots.interfaces._controller import Controller
from strands_robots.interfaces._model import Term
from strands_robots.interfaces._terms import bind_term
from strands_robots.interfaces._tool_goal import ToolGoal, tool_in_world

_TOOL_SPEED = 0.35  # m/s, on average
_JOINT_SPEED = 1.8  # rad/s, on average
_SHORTEST_MOVE = 0.3  # s
_LINE_POINTS = 24
_ROUNDS_AT_THE_GOAL = 20
"""How often at most the controller is given the goal itself. Each time, a free orientation gives way a little more."""
_SETTLED = 1e-3  # rad or m
_OTHER_STARTS = 32
_AS_GOOD = 0.1
"""Postures count as equally good if their errors differ by less than this share of the tolerance."""

_POSITION = Term(term="tool_position", frame="world")
_ORIENTATION = Term(term="tool_orientation", frame="world", format="quaternion_wxyz")
_NO_TURN = Term(term="tool_orientation", format="rotation_vector", mode="delta", relative_to="target")
"""With zeros, it keeps the tool's orientation for as long as the position allows."""


def plan_path(arm: Arm, start: Floats, goal: ToolGoal, period: float) -> Floats:
    """All the arm's joint positions at the end of each control step. Raises if no posture is found for the goal.

    The tool goes in a straight line if it can. Otherwise the joints turn straight to the nearest posture that fits.
    """
    waypoints = _along_line(arm, start, goal)
    if not goal.is_met(*goal.errors(tool_in_world(arm, waypoints[-1:])))[0]:
        waypoints = np.linspace(start, _nearest_posture(arm, start, goal, waypoints[-1]), _LINE_POINTS)
    return _timed(arm, waypoints, period)


class _Solver:
    """The controller, on copies of the arm that are always where they were sent."""

    def __init__(self, arm: Arm, starts: Floats, goal: ToolGoal) -> None:
        terms = [_POSITION, _NO_TURN if goal.orientation is None else _ORIENTATION]
        self._controller = Controller(arm, [bind_term(term, arm) for term in terms], len(starts))
        self._arm = arm
        self._goal = goal
        self.joints = starts

    def aim(self, position: Floats, orientation: Floats | None) -> Floats:
        """Send each copy towards a pose, and return the joint positions."""
        envs = np.arange(len(self.joints))
        action = np.concatenate([position, np.zeros(3) if orientation is None else orientation])
        observations = dict(zip(self._arm.joints, self.joints.T, strict=True))
        self._controller.resolve(envs, np.tile(action, (len(envs), 1)), observations)
        self.joints = self._controller.joint_targets(envs)
        return self.joints

    def finish(self) -> Floats:
        """Send them to the goal, until they get no nearer."""
        for _ in range(_ROUNDS_AT_THE_GOAL):
            before = self.joints
            if np.abs(self.aim(self._goal.position, self._goal.orientation) - before).max() < _SETTLED:
                break
        return self.joints


def _along_line(arm: Arm, start: Floats, goal: ToolGoal) -> Floats:
    solver = _Solver(arm, start[None], goal)
    [position], [orientation] = tool_in_world(arm, start[None])
    waypoints = [start[None]]
    for share in np.linspace(0, 1, _LINE_POINTS)[1:-1]:
        facing = None if goal.orientation is None else _partly_turned(orientation, goal.orientation, share)
        waypoints.append(solver.aim(position + share * (goal.position - position), facing))
    return np.concatenate([*waypoints, solver.finish()])


def _partly_turned(start: Floats, end: Floats, share: float) -> Floats:
    turn = rotations.turns_between(start, end)
    angle = math.hypot(*turn)
    return rotations.multiply(rotations.from_turn((turn / (angle or 1)).tolist(), share * angle), start)


def _nearest_posture(arm: Arm, start: Floats, goal: ToolGoal, end_of_line: Floats) -> Floats:
    """The controller finds a posture near the one that it starts from, so it is started from all over the ranges."""
    postures = np.vstack([_Solver(arm, _spread(arm, start), goal).finish(), end_of_line])
    tools = tool_in_world(arm, postures)
    distances, angles = goal.errors(tools)
    shortfalls = goal.shortfall(distances, angles)
    best = np.argmin(shortfalls)
    if not goal.is_met(distances[best], angles[best]):
        raise ArgumentError(
            "the target is out of reach. The best posture that was found leaves the tool "
            f"{goal.describe_errors(distances[best], angles[best])}. Nothing was moved.",
            reached=False,
            steps=0,
            nearest_position=tools.positions[best].tolist(),
            nearest_orientation_wxyz=tools.orientations[best].tolist(),
        )
    fitting = postures[shortfalls <= min(1.0, shortfalls[best] + _AS_GOOD)]
    return np.asarray(fitting[np.argmin(np.abs(fitting - start).sum(axis=1))])


def _spread(arm: Arm, start: Floats) -> Floats:
    """The same postures each time, within the limits. A joint with none is within half a turn of where it is."""
    here = start[arm.chain]
    limits = arm.limits_of(arm.chain)
    low, high = np.where(np.isfinite(limits), limits, [here - math.pi, here + math.pi])
    starts = np.tile(start, (_OTHER_STARTS, 1))
    starts[:, arm.chain] = np.random.default_rng(0).uniform(low, high, (_OTHER_STARTS, len(here)))
    return starts


def _timed(arm: Arm, waypoints: Floats, period: float) -> Floats:
    """Neither the tool nor a joint goes too fast, and the move starts and ends slowly."""
    tool_travel = np.linalg.norm(np.diff(Posture(arm, waypoints).tool.positions, axis=0), axis=1)
    joint_travel = np.abs(np.diff(waypoints, axis=0)).max(axis=1)
    times = np.cumsum([0.0, *np.maximum(tool_travel / _TOOL_SPEED, joint_travel / _JOINT_SPEED)])
    steps = math.ceil(max(times[-1], _SHORTEST_MOVE) / period)
    eased = times[-1] * (1 - np.cos(np.pi * np.arange(1, steps + 1) / steps)) / 2
    return np.column_stack([np.interp(eased, times, column) for column in waypoints.T])
