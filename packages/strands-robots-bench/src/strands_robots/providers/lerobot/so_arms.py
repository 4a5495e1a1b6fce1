"""Checkpoints from a real SO-100 or SO-101: recognizes them, and runs them in their own units or not at all."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from strands_robots.core.errors import ArgumentError
from strands_robots.interfaces import Interface, load_interface
from strands_robots.providers.lerobot.cameras import cameras_option, standard_view
from strands_robots.providers.lerobot.so_units import (
    DEGREES,
    JOINTS,
    M100,
    MEANINGS,
    OLD_DEGREES,
    RADIANS,
    possible_units,
)
from strands_robots.providers.lerobot.training import Training
from strands_robots.simulation.datasets import ACTION, STATE

_MOTORS = (*JOINTS, "gripper")
_PRESETS = {DEGREES: "so_follower", M100: "so_follower_m100", OLD_DEGREES: "so_follower"}
_ROBOT_TYPE = re.compile(r"so[-_]?(100|101|follower)", re.IGNORECASE)
"""A Koch arm's motors have the same names."""
_OLD_SCALES = {"shoulder_lift": -1.0}
_OLD_OFFSETS = {"shoulder_lift": 90.0, "elbow_flex": 90.0}
"""The first calibration's angle is scale * today's + offset, by LeRobot's notes on backward compatibility."""


def _motor(name: str) -> str | None:
    """Of `shoulder_pan.pos`, or of the first calibration's `main_shoulder_pan`."""
    named = re.fullmatch(r"(.+)\.pos|main_(.+)", name)
    return (named[1] or named[2]) if named else None


def _units_of(interface: Interface | None) -> str | None:
    """If it moves the arm as one of the presets does."""
    fitting = (u for u in (DEGREES, M100) if interface and interface.action == load_interface(_PRESETS[u]).action)
    return next(fitting, None)


def _counts_in_radians(interface: Interface) -> bool:
    """It does if it keeps the robot's own state or actions."""
    if interface.action is None or interface.state is None:
        return True
    return any(term.term == "joints" and term.unit == "radians" and term.scale == 1 for term in interface.action)


class SoArm:
    """What is known of a checkpoint's units. Most checkpoints are of no such arm, and it leaves those alone.

    Args:
        training: With the names that the user gave.
        own_names: Its action's names before those.
        units: The option.
        recorded: The interface that its dataset was recorded through.
    """

    def __init__(
        self, training: Training, own_names: Sequence[str], units: str | None, recorded: Interface | None
    ) -> None:
        self._training = training
        names = own_names or training.vectors[ACTION].names
        motors = [motor for name in names if (motor := _motor(name))]
        self._is_named = sorted(motors) == sorted(_MOTORS)
        self._is_hardware = self._is_named or any(name.endswith(".pos") for name in names)
        self._has_six_motors = self._is_named or (not names and training.vectors[ACTION].width == len(_MOTORS))
        self._motors = motors if self._is_named else list(_MOTORS)
        self._possible = self._possible_units(names, recorded)
        self.units = units or self._certain_units()
        if units and units not in self._possible:
            raise ArgumentError(f"The checkpoint is not in units={units}. {self._what_to_pass()}")

    def _possible_units(self, names: Sequence[str], recorded: Interface | None) -> set[str]:
        if not self._has_six_motors:
            return {RADIANS}
        if units := _units_of(recorded):
            return {units}
        vectors = self._training.vectors
        state = vectors.get(STATE)
        has_readings = state and state.width == len(_MOTORS) and state.statistics  # an action may overshoot
        readings = vectors[STATE if has_readings else ACTION]
        motors = [_motor(name) or name for name in readings.names]
        possible = possible_units(readings, motors if sorted(motors) == sorted(_MOTORS) else self._motors)
        if names and names[0].startswith("main_"):
            return {OLD_DEGREES} | (possible & {RADIANS})
        return (possible - {OLD_DEGREES} or possible) if names else possible

    def _certain_units(self) -> str | None:
        is_certain = self._is_named and not self._other_robot() and self._possible in ({DEGREES}, {M100})
        return next(iter(self._possible)) if is_certain else None

    def _other_robot(self) -> str | None:
        robot_type = self._training.robot_type
        return robot_type if robot_type and not _ROBOT_TYPE.match(robot_type) else None

    def renamed(self) -> Training:
        """The training, with the names that its values have in its units."""
        if self.units not in (OLD_DEGREES, RADIANS):
            return self._training
        suffix = "" if self.units == RADIANS else ".pos"
        names = {
            key: [motor + suffix if (motor := _motor(name)) else name for name in vector.names]
            for key, vector in self._training.vectors.items()
        }
        return self._training.with_names(names)

    def joint_conversion(self) -> tuple[list[float], list[float]] | None:
        """The scales and offsets that turn the interface's degrees into the checkpoint's, if those differ."""
        if self.units != OLD_DEGREES:
            return None
        scales = [_OLD_SCALES.get(motor, 1.0) for motor in self._motors]
        return scales, [_OLD_OFFSETS.get(motor, 0.0) for motor in self._motors]

    def interface(self, chosen: Mapping[str, str | None]) -> Interface | None:
        """The preset of its units, with a camera of the trained size for each image whose view is known."""
        if self.units not in _PRESETS:
            return None
        cameras = {}
        for key, image in self._training.images.items():
            if view := chosen.get(key, standard_view(image)):
                cameras[image.name] = {"view": view, "width": image.width, "height": image.height}
        stated = load_interface(_PRESETS[self.units]).as_json()
        if len(cameras) + list(chosen.values()).count(None) < len(self._training.images):  # for the others to choose
            taken = {camera["view"] for camera in cameras.values()}
            cameras = {key: own for key, own in stated["cameras"].items() if own["view"] not in taken} | cameras
        return load_interface(stated | {"cameras": cameras})

    def require_units(self, interface: Interface | None, chosen: Mapping[str, str | None]) -> None:
        """Refuse to run under an interface that has other units, or under none."""
        if interface is None or _counts_in_radians(interface):
            is_likely = self._has_six_motors and RADIANS not in self._possible
            if (self._is_hardware or is_likely) and self.units != RADIANS:
                raise ArgumentError(f"{self._why_not_radians()} {self._what_to_pass()}{self._cameras_to_pass(chosen)}")
        elif self._has_six_motors and (given := _units_of(interface)):
            allowed = {DEGREES if self.units == OLD_DEGREES else self.units} if self.units else self._possible
            if given not in allowed:
                cure = f"Leave the interface out: its units are {self.units}." if self.units else self._what_to_pass()
                raise ArgumentError(f"The checkpoint is not in the units of the interface {interface.name!r}. {cure}")

    def _why_not_radians(self) -> str:
        if not self._is_hardware:
            return (
                "The checkpoint has six actions with no names, too large for radians, as an SO-100 or SO-101 has. "
                "If it is of another robot, name them with dataset= or action_keys."
            )
        if not self._is_named:
            return "The checkpoint's .pos names are those of real motors, which do not count in radians."
        if other := self._other_robot():
            return f"The checkpoint has the motors of a real SO-100 or SO-101, but its dataset is of a {other}."
        return "The checkpoint is from a real SO-100 or SO-101, whose motors do not count in radians."

    def _what_to_pass(self) -> str:
        choices = [f"units={units} {meaning}" for units, meaning in MEANINGS.items() if units in self._possible]
        presets = [f"{_PRESETS[units]} for {units}" for units in (DEGREES, M100) if units in self._possible]
        interfaces = ", or ".join([*presets, "a file that states its units"])
        return f"Pass the policy option {'; or '.join(choices)}. Or pass --interface {interfaces}."

    def _cameras_to_pass(self, chosen: Mapping[str, str | None]) -> str:
        images = self._training.images
        unknown = [image for key, image in images.items() if key not in chosen and not standard_view(image)]
        if not (unknown and self._has_six_motors):
            return ""
        return f" Also pass {cameras_option(unknown)}, with front, wrist or a camera of the scene for each."
