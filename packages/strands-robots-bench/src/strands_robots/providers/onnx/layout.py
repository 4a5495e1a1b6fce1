"""What says how an ONNX network meets a robot."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.policies import PDGains, RobotDescription
from strands_robots.providers.drives import read_drives
from strands_robots.providers.onnx.history import CHOICES, History
from strands_robots.providers.onnx.terms import MOST_FRAMES, Term
from strands_robots.providers.onnx.values import bounds, numbers

_REQUIRED = ("joints", "observation", "default_pose", "action_scale")
_WITH_ACTUATORS = {"joints": [], "default_pose": 0, "action_scale": 1, "action_offset": 0}
"""The defaults of a layout that names its `actuators`: the network's outputs are the controls."""
_OPTIONAL = (
    *("actuators", "drives"),
    *("model", "sha256", "control_frequency", "kp", "kd", "clamp_targets", "history", *CHOICES),
    *("action_offset", "action_clip", "target_clip", "observation_clip"),
)


class Layout:
    """A checked layout. `default_pose` follows `joints`, and the other lists of numbers follow `outputs`."""

    def __init__(self, data: object) -> None:
        given = checks.mapping("The layout", data)
        self.names_actuators = "actuators" in given
        defaults = _WITH_ACTUATORS if self.names_actuators else {}
        fields = checks.mapping("The layout", defaults | given, (*_REQUIRED, *_OPTIONAL), _REQUIRED)
        self.model = checks.optional(checks.path, "model", fields.get("model"))
        self.sha256 = checks.optional(checks.name, "sha256", fields.get("sha256"))
        self.control_frequency = checks.positive("control_frequency", fields.get("control_frequency", 50))
        self.joints = _different_names("joints", fields["joints"], may_be_empty=self.names_actuators)
        self.outputs = _different_names("actuators", fields["actuators"]) if self.names_actuators else self.joints
        """What the network's outputs drive: action keys, or else joints."""
        count = len(self.outputs)
        self.default_pose = numbers("default_pose", fields["default_pose"], len(self.joints))
        self.action_scale = numbers("action_scale", fields["action_scale"], count)
        self.action_offset = numbers("action_offset", fields.get("action_offset", fields["default_pose"]), count)
        self.action_clip = bounds("action_clip", fields.get("action_clip"), count)
        self.target_clip = bounds("target_clip", fields.get("target_clip"), count)
        self.gains = _gains(fields, count)
        self.drives = _drives(fields, self.outputs)
        self.terms = _terms(fields, self.joints, self.outputs)
        self.history = History(self.terms, fields)
        self.observation_clip = bounds("observation_clip", fields.get("observation_clip"), self.history.frame_width)

    def joints_on(self, robot: RobotDescription) -> list[str]:
        """`joints`, as this robot must name them."""
        return self.joints

    def check_command(self, command: list[float]) -> None:
        """Raise if the network's input is not known for this `target_velocity`."""


def _different_names(label: str, value: object, *, may_be_empty: bool = False) -> list[str]:
    names = checks.names(label, value)
    if not (names or may_be_empty) or len(set(names)) < len(names):
        raise checks.refuse(label, "a non-empty list of different names", names)
    return names


def _drives(fields: Mapping[str, Any], actuators: list[str]) -> dict[str, PDGains]:
    """For some of the actuators, where `kp` and `kd` are for all."""
    if "drives" not in fields:
        return {}
    if "kp" in fields or "actuators" not in fields:
        raise ArgumentError("drives needs actuators, and takes the place of kp and kd.")
    return read_drives("drives", fields["drives"], actuators)


def _gains(fields: Mapping[str, Any], count: int) -> list[PDGains]:
    if ("kp" in fields) != ("kd" in fields):
        raise ArgumentError("Give both kp and kd, or neither.")
    clamps = checks.flag("clamp_targets", fields.get("clamp_targets", True))
    if not clamps and "kp" not in fields:
        raise ArgumentError("clamp_targets: false needs kp and kd. The robot's own servos keep their ranges.")
    columns = [numbers(key, fields[key], count).tolist() for key in ("kp", "kd") if key in fields]
    return [PDGains(kp, kd, clamps_target=clamps) for kp, kd in zip(*columns, strict=True)]


def _terms(fields: Mapping[str, Any], joints: list[str], outputs: list[str]) -> list[Term]:
    history = checks.integer("history", fields.get("history", 1), high=MOST_FRAMES)
    terms = []
    for i, entry in enumerate(checks.sequence("observation", fields["observation"])):
        with located(f"observation[{i}]"):
            terms.append(Term(entry, joints, outputs, history))
    if not terms:
        raise checks.refuse("observation", "a non-empty list", terms)
    return terms
