"""Reads what mjlab's exporter writes into a network's metadata: as a layout, or as a check on one."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.providers.onnx.history import CHOICES
from strands_robots.providers.onnx.layout import Layout
from strands_robots.providers.onnx.terms import Term
from strands_robots.providers.onnx.values import bounds, numbers

_TERMS = {
    "base_lin_vel": "base_linear_velocity",
    "base_ang_vel": "base_angular_velocity",
    "projected_gravity": "gravity",
    "command": "command",
    "joint_pos": "joint_offsets",
    "joint_vel": "joint_velocities",
    "actions": "last_action",
    "height_scan": "height_scan",
}
"""By their names in mjlab's velocity task."""
_PER_JOINT = {
    "default_pose": "default_joint_pos",
    "action_scale": "action_scale",
    "kp": "joint_stiffness",
    "kd": "joint_damping",
}
_PER_TERM = {
    "scale": "observation_terms_scale",
    "clip": "observation_terms_clip",
    "history": "observation_terms_history_length",
}
"""Early releases write none of these."""
_VELOCITY_COMMANDS = {"twist", "base_velocity"}
_SCAN = {"size": [1.6, 1.0], "resolution": 0.1, "offset": 0}
"""The velocity task's."""
_IMU_PLACES = {
    ("left_hip_pitch_joint", 29): [0.04525, 0, -0.08339],
    ("FR_hip_joint", 12): [-0.01592, -0.06659, -0.00617],
}
"""Where mjlab's G1 and Go1 measure `base_lin_vel`, in the base's frame. By their first joint and count of joints."""


class Metadata:
    """A network's. Any key may be absent."""

    def __init__(self, properties: Mapping[str, str]) -> None:
        self._properties = properties
        self.joints = self._names("joint_names")
        self._term_names = self._names("observation_names")

    def layout(self) -> Layout:
        """Where it says enough. It holds no rate, so that is the velocity task's 50 Hz."""
        checks.mapping("It", self._properties, required=["joint_names", "observation_names", *_PER_JOINT.values()])
        terms = [self._term(name, options) for name, options in self._terms()]
        by_joint = self._by_joint()
        if missing := [key for field, key in _PER_JOINT.items() if field not in by_joint]:
            raise ArgumentError(f"{' and '.join(missing)} must be those of a position servo on each of joint_names.")
        return Layout({"joints": self.joints, "observation": terms, "clamp_targets": False, **by_joint})

    def check(self, layout: Layout, joints: Sequence[str]) -> None:
        """Raise if a layout, whose joints have these names, says otherwise."""
        if self.joints:
            self._check_joints(layout, joints)
        if self._term_names:
            self._check_terms(layout)

    def _names(self, key: str) -> list[str]:
        """Other exporters use the same keys, and put a list in brackets and a name in quotes."""
        entries = (entry.strip(" []'\"") for entry in self._properties.get(key, "").split(","))
        return list(filter(None, entries))

    def _numbers(self, key: str) -> list[Any]:
        """Commas part the entries, and semicolons the numbers of an entry that has several."""
        try:
            entries = [[float(number) for number in entry.split(";")] for entry in self._names(key)]
        except ValueError:
            raise checks.refuse(key, "numbers with commas between them", self._properties[key]) from None
        return [entry[0] if len(entry) == 1 else entry for entry in entries]

    def _by_joint(self) -> dict[str, list[float]]:
        """By a layout's keys, those lists that can be matched to the joints. Some leave out joints with no motor."""
        count = len(self.joints)
        lists = {field: self._numbers(key) for field, key in _PER_JOINT.items()}
        if len(lists["action_scale"]) == 1:
            lists["action_scale"] *= count
        if (1, 0) in zip(lists["kp"], lists["kd"], strict=False):  # a torque motor's, whose gains mjlab keeps elsewhere
            del lists["kp"], lists["kd"]
        return {
            field: checks.vector(_PER_JOINT[field], values, count)
            for field, values in lists.items()
            if len(values) == count
        }

    def _terms(self) -> list[tuple[str, dict[str, Any]]]:
        """Each one's name, and its options by a layout's keys."""
        terms: list[tuple[str, dict[str, Any]]] = [(name, {}) for name in self._term_names]
        for field, key in _PER_TERM.items():
            values = self._numbers(key)
            if values and len(values) != len(terms):
                raise checks.refuse(key, "one entry for each of observation_names", self._properties[key])
            for (_, options), value in zip(terms, values, strict=False):
                options[field] = max(checks.whole(key, value, 0), 1) if field == "history" else value
        return terms

    def _term(self, name: str, options: dict[str, Any]) -> dict[str, Any]:
        term = {"term": _TERMS[checks.choice("observation term", name, _TERMS)], **options}
        commands = self._names("command_names")
        if name == "command" and commands and _VELOCITY_COMMANDS.isdisjoint(commands):
            raise ArgumentError(f"its command is {', '.join(commands)}, which is not a velocity.")
        if name == "height_scan":
            if "scale" not in options:
                raise ArgumentError("it does not say how height_scan is scaled and clipped, which mjlab has changed.")
            term |= _SCAN
        if name == "base_lin_vel" and (place := _IMU_PLACES.get((self.joints[0], len(self.joints)))):
            term["at"] = place
        return term

    def _check_joints(self, layout: Layout, joints: Sequence[str]) -> None:
        """A layout may leave joints out, since an action need not drive them all."""
        named = [_plain(joint) for joint in self.joints]
        own = [_plain(joint) for joint in joints]
        if [joint for joint in named if joint in own] != own:
            raise ArgumentError(f"its joint_names are {', '.join(self.joints)}, and the layout's {', '.join(joints)}.")
        lists = {
            "default_pose": layout.default_pose.tolist(),
            "action_scale": layout.action_scale.tolist(),
            "kp": [gains.kp for gains in layout.gains],
            "kd": [gains.kd for gains in layout.gains],
        }
        for field, stated in self._by_joint().items():
            for joint, value in zip(joints, lists[field], strict=False):
                _agree(f"{_PER_JOINT[field]} of {joint}", stated[named.index(_plain(joint))], value)

    def _check_terms(self, layout: Layout) -> None:
        """A name that we do not know may stand for any terms."""
        stated = self._terms()
        kinds = [_TERMS.get(name) for name, _ in stated]
        own = [term.name for term in layout.terms]
        remaining = iter(own)
        agrees = kinds == own if all(kinds) else all(kind in remaining for kind in filter(None, kinds))
        if not agrees:
            names = ", ".join(self._term_names)
            raise ArgumentError(f"its observation_names are {names}, and the layout's terms {', '.join(own)}.")
        if len(stated) == len(own):
            for (name, options), term in zip(stated, layout.terms, strict=True):
                with located(name):
                    _check_options(options, term)
        if any(options.get("history", 1) > 1 for _, options in stated):
            for key, chosen in layout.history.chosen.items():
                if chosen != CHOICES[key][0]:
                    raise ArgumentError(f"mjlab's {key} is {CHOICES[key][0]}, and the layout's {chosen}.")


def _plain(joint: str) -> str:
    """Models of one robot differ in this ending."""
    return joint.removesuffix("_joint")


def _check_options(options: Mapping[str, Any], term: Term) -> None:
    if options.get("history", term.history) != term.history:
        raise ArgumentError(f"its {_PER_TERM['history']} is {options['history']}, and the layout's {term.history}.")
    if "scale" in options:
        stated = numbers(_PER_TERM["scale"], options["scale"], term.width)
        for scale, own in zip(stated.tolist(), term.scale.tolist(), strict=True):
            _agree(_PER_TERM["scale"], scale, own)
    if "clip" in options:
        unbounded = np.tile([[-np.inf], [np.inf]], term.width)
        stated_ends = np.ravel(bounds(_PER_TERM["clip"], options["clip"], term.width) or unbounded)
        for end, own in zip(stated_ends.tolist(), np.ravel(term.clip or unbounded).tolist(), strict=True):
            _agree(_PER_TERM["clip"], end, own)


def _agree(label: str, stated: float, own: float) -> None:
    """But for rounding: the metadata has three decimals, and Unitree's files have as few as two digits."""
    if not math.isclose(own, stated, rel_tol=0.05, abs_tol=0.006):
        raise ArgumentError(f"its {label} is {stated:g}, and the layout's {own:g}.")
