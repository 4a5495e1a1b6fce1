"""Which joint each motor number of Unitree's SDK stands for. On a quadruped that is not the model's order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from strands_robots.core.errors import ArgumentError
from strands_robots.policies import RobotDescription


class _Motors(NamedTuple):
    names: Sequence[str]
    """By number, without the ending `_joint`, which some models leave out."""
    in_models_order: bool = False
    """Whether the model must list them in this order too. Other humanoids use the same names in another."""


def _sides(*parts: str, sides: Sequence[str] = ("left", "right")) -> list[str]:
    return [f"{side}_{part}" for side in sides for part in parts]


_SHANK = ("knee", "ankle_pitch", "ankle_roll")
_UPPER_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow")
_ARMS = _sides(*_UPPER_ARM, "wrist_roll", "wrist_pitch", "wrist_yaw")
_WAIST = ("waist_yaw", "waist_roll", "waist_pitch")
_ROBOTS = {
    "Go2 or B2": _Motors(_sides("hip", "thigh", "calf", sides=("FR", "FL", "RR", "RL"))),
    "G1": _Motors([*_sides("hip_pitch", "hip_roll", "hip_yaw", *_SHANK), *_WAIST, *_ARMS], in_models_order=True),
    "H1-2": _Motors([*_sides("hip_yaw", "hip_pitch", "hip_roll", *_SHANK), "torso", *_ARMS], in_models_order=True),
    "H1": _Motors(
        [
            *_sides("hip_roll", "hip_pitch", "knee", sides=("right", "left")),
            "torso",
            *_sides("hip_yaw"),
            "",  # no motor has this number
            *_sides("ankle"),
            *_sides(*_UPPER_ARM, sides=("right", "left")),
        ]
    ),
}


def joints_of(numbers: Sequence[int], robot: RobotDescription) -> list[str]:
    """The robot's names for these motors, which must be all that it has, apart from a hand's."""
    joints = robot.joints or [actuator.joint or actuator.key for actuator in robot.actuators]
    by_name = {joint.removesuffix("_joint"): joint for joint in joints}
    for motors in _ROBOTS.values():
        present = [motors.names.index(name) for name in by_name if name in motors.names]
        if set(present) == set(numbers) and (present == sorted(present) or not motors.in_models_order):
            return [by_name[motors.names[number]] for number in numbers]
    raise ArgumentError(
        f"The policy does not fit the robot {robot.name!r}: the {len(numbers)} motors of its joint_ids_map are not "
        f"that robot's. The motors' numbers are known for Unitree's {', '.join(_ROBOTS)}. For another robot, write a "
        "layout, which names the joints."
    )
