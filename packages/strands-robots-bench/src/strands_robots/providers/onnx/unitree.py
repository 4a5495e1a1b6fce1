"""Reads the `deploy.yaml` of unitree_rl_lab and unitree_rl_mjlab, as Unitree's own controller does."""

from __future__ import annotations

import math
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import RobotDescription
from strands_robots.providers.onnx.layout import Layout
from strands_robots.providers.onnx.unitree_motors import joints_of

LIST_TAGS = ("tag:yaml.org,2002:python/object/apply:builtins.slice", "tag:yaml.org,2002:python/tuple")
"""The exporter leaves these in the file. Each is read as a list, and nothing is called."""

_KEYS = ("joint_ids_map", "step_dt", "stiffness", "damping", "default_joint_pos", "actions", "observations")
_ACTION = "JointPositionAction"
_SWITCHES = ("scale_first", "use_gym_history")
_TERMS = {
    "base_ang_vel": "base_angular_velocity",
    "projected_gravity": "gravity",
    "velocity_commands": "command",
    "keyboard_velocity_commands": "command",
    "joint_pos": "joint_positions",
    "joint_pos_rel": "joint_offsets",
    "joint_vel_rel": "joint_velocities",
    "last_action": "last_action",
    "gait_phase": "gait_phase",
}
_STANDING = 0.1
"""Under a command of this size, unitree_rl_mjlab's gait phase is zero. unitree_rl_lab's runs on."""


def is_deploy_file(data: object) -> bool:
    """Whatever its name is."""
    return isinstance(data, dict) and "joint_ids_map" in data


class DeployLayout(Layout):
    """Its `joints` are motor numbers, which get their names from a robot."""

    def __init__(self, data: object) -> None:
        fields = checks.mapping("The file", data, (*_KEYS, "commands"), _KEYS)
        numbers = checks.sequence("joint_ids_map", fields["joint_ids_map"])
        self._motors = [checks.integer("Each of joint_ids_map", number, 0) for number in numbers]
        if not numbers or len(set(numbers)) < len(numbers):
            raise checks.refuse("joint_ids_map", "a non-empty list of different numbers", numbers)
        joints = [f"motor {number}" for number in self._motors]
        super().__init__(
            {
                "joints": joints,
                "control_frequency": 1 / checks.positive("step_dt", fields["step_dt"]),
                "default_pose": checks.vector("default_joint_pos", fields["default_joint_pos"], len(joints)),
                "kp": self._by_motor("stiffness", fields["stiffness"]),
                "kd": self._by_motor("damping", fields["damping"]),
                "clamp_targets": False,
                **_action(fields["actions"], joints),
                **_observation(fields["observations"], joints),
            }
        )

    def joints_on(self, robot: RobotDescription) -> list[str]:
        return joints_of(self._motors, robot)

    def check_command(self, command: list[float]) -> None:
        if math.hypot(*command) < _STANDING and any(term.name == "gait_phase" for term in self.terms):
            raise ArgumentError(
                f"Under a command of {_STANDING}, unitree_rl_mjlab's gait_phase is zero and unitree_rl_lab's is not, "
                "and deploy.yaml does not say which this is. Write a layout, with or without zero_below."
            )

    def _by_motor(self, label: str, value: object) -> list[float]:
        """Gains are listed by motor number. Some files leave out the numbers that the robot does not use."""
        count = len(checks.sequence(label, value))
        if count > max(self._motors):
            gains = checks.vector(label, value, count)
            return [gains[number] for number in self._motors]
        by_number = dict(zip(sorted(self._motors), checks.vector(label, value, len(self._motors)), strict=True))
        return [by_number[number] for number in self._motors]


def _action(actions: object, joints: list[str]) -> dict[str, Any]:
    """Its `joint_names` are patterns, which the exporter has resolved into `joint_ids`."""
    action = checks.mapping("actions", actions, [_ACTION], [_ACTION])[_ACTION]
    fields = checks.mapping(_ACTION, action, ("scale", "offset", "clip", "joint_names", "joint_ids"))
    with located(_ACTION):
        if _chosen(fields.get("joint_ids"), joints) != joints:
            raise ArgumentError("joint_ids must be every joint, in order. Write a layout for this network.")
        return {
            "action_scale": _each("scale", fields.get("scale"), 1, len(joints)),
            "action_offset": _each("offset", fields.get("offset"), 0, len(joints)),
            "target_clip": fields.get("clip"),
        }


def _each(label: str, value: object, default: float, count: int) -> list[float]:
    return [default] * count if value is None else checks.vector(label, value, count)


def _chosen(joint_ids: object, joints: list[str]) -> list[str]:
    """Python's `slice(None)` stands for all."""
    if joint_ids in (None, [], [None, None, None]):
        return joints
    ids = checks.sequence("joint_ids", joint_ids)
    return [joints[checks.integer("Each of joint_ids", index, 0, len(joints) - 1)] for index in ids]


def _observation(observations: object, joints: list[str]) -> dict[str, Any]:
    """The terms, which may stand under the name of the network's one input."""
    group = checks.mapping("observations", observations)
    if len(group) == 1 and group.keys().isdisjoint(_TERMS):
        [(name, inner)] = group.items()
        if "params" not in checks.mapping(name, inner):
            group = dict(inner)
    scale_first, by_frame = (checks.flag(switch, group.pop(switch, False)) for switch in _SWITCHES)
    terms = [{**_term(name, entry, joints), "scale_first": scale_first} for name, entry in group.items()]
    if by_frame and any(term["history"] != terms[0]["history"] for term in terms):
        raise ArgumentError("With use_gym_history, every term must have the same history_length.")
    return {"observation": terms, "history_by": "frame" if by_frame else "term"}


def _term(name: str, entry: object, joints: list[str]) -> dict[str, Any]:
    kind = _TERMS[checks.choice("observation term", name, _TERMS)]
    fields = checks.mapping(name, entry, ("params", "clip", "scale", "history_length"))
    with located(name):
        return {
            "term": kind,
            "scale": 1 if fields.get("scale") is None else fields["scale"],
            "clip": fields.get("clip"),
            "history": checks.integer("history_length", fields.get("history_length", 1)),
            **_options(kind, fields.get("params") or {}, joints),
        }


def _options(kind: str, given: object, joints: list[str]) -> dict[str, Any]:
    """What a term's `params` come to."""
    if kind == "gait_phase":
        period = checks.mapping("params", given, ("period", "command_name"), ["period"])["period"]
        return {"frequency": 1 / checks.positive("period", period), "start": [0], "sines_first": True}
    if kind.startswith("joint_"):
        asset = checks.mapping("params", given, ["asset_cfg"]).get("asset_cfg")
        if asset is not None:
            return {"joints": _chosen(checks.mapping("asset_cfg", asset).get("joint_ids"), joints)}
    else:
        checks.mapping("params", given, ["command_name"])
    return {}
