"""The margins that tasks for legged robots share. Each is zero or more where its name holds, and about 1 at best."""

from __future__ import annotations

import math
from collections.abc import Sequence

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.safety.margins import Context, Margin, condition_margin
from strands_robots.safety.readings import Readings, Tensor
from strands_robots.simulation.predicates import Side, contact


def above_terrain(fraction: float = 0.5, floor: float | None = None) -> Margin:
    """The base is high enough above the ground under it. The margin is 1 at the height at which the robot starts.

    Args:
        fraction: The least height, as a share of that one.
        floor: The z to measure from, in metres, for a robot that stands on objects. By default the terrain's.
    """
    least = checks.number("fraction", fraction, 0, 0.99)
    level = checks.optional(checks.number, "floor", floor)

    def margin(env: Context) -> Tensor:
        x, y, z = _readings(env).base_pos.T
        ground = env.stage.learner.state.ground_height(x, y) if level is None else level
        return env.tensor(((z - ground) / env.stage.standing_height - least) / (1 - least))

    return margin


def upright(degrees: float = 60.0) -> Margin:
    """The base is tilted by no more than an angle. The margin is 1 when it is level.

    Args:
        degrees: That angle.
    """
    cosine = math.cos(math.radians(checks.positive("degrees", degrees, 180)))

    def margin(env: Context) -> Tensor:
        return env.tensor((-_readings(env).gravity[:, 2] - cosine) / (1 - cosine))

    return margin


def at_rest(speed: float = 0.25, turn_rate: float = 0.5) -> Margin:
    """The base is nearly still. The margin is 1 when it does not move at all.

    Args:
        speed: The most, in m/s.
        turn_rate: The most about any axis, in rad/s.
    """
    linear = checks.positive("speed", speed)
    angular = checks.positive("turn_rate", turn_rate)

    def margin(env: Context) -> Tensor:
        readings = _readings(env)
        moving = readings.length(readings.base_lin_vel) / linear
        turning = readings.length(readings.base_ang_vel) / angular
        return env.tensor(1 - readings.library.maximum(moving, turning))

    return margin


def only_feet_touch(feet: Sequence[str]) -> Margin:
    """Nothing of the robot but its feet presses on the ground or on an object. The margin is 1 or -1.

    Args:
        feet: Names of geoms, or of bodies whose geoms are all foot. The Go2's are `FL`, `FR`, `RL` and `RR`.
    """
    names = tuple(checks.names("feet", feet))
    if not names:
        raise checks.refuse("feet", "one name or more", feet)
    touched = condition_margin(contact(Side("robot", without=names), Side("surroundings")))

    def margin(env: Context) -> Tensor:
        return -touched(env)

    vars(margin)["terms"] = vars(touched)["terms"]
    return margin


def _readings(env: Context) -> Readings:
    readings: Readings = env.arrays
    if not readings.base_pos.shape[1]:
        raise ArgumentError(f"The robot {env.stage.robot.name!r} has no floating base, which this margin reads.")
    return readings
