"""What an interface's file may say. It names no robot, so it is checked before there is one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any, Self

import pydantic

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.core.fields import AS_LIST, AS_MAPPING, Check, Count, Flag, Frequency, Model, Name, Number, Positive
from strands_robots.core.robots import IDENTITY
from strands_robots.interfaces._rotation_formats import FORMATS

FORMAT_VERSION = 1

_MOTION = ("mode", "relative_to", "scale", "offset", "limit")
_KEYS_BY_TERM = {
    "joints": (*_MOTION, "joints", "unit", "zero"),
    "tool_position": (*_MOTION, "frame"),
    "tool_orientation": (*_MOTION, "frame", "format"),
    "gripper": ("open", "closed", "span", "binary"),
}
_ONLY_IN_ACTIONS = ("relative_to", "limit", "binary")
_REQUIRED_BY_TERM = {"tool_orientation": ("format",), "gripper": ("open", "closed")}


def _one_of(*valid: str) -> Check:
    return Check(checks.choice, valid)


def _numbers(label: str, given: object) -> float | list[float]:
    if isinstance(given, list | tuple):
        return [checks.number(label, value) for value in given]
    return checks.number(label, given)


def _scales(label: str, given: object) -> float | list[float]:
    scales = _numbers(label, given)
    if scales == 0 or (isinstance(scales, list) and 0 in scales):
        raise checks.refuse(label, "a number other than 0, or a list of them", given)
    return scales


def _some(label: str, given: object) -> list[Any]:
    if not (items := checks.sequence(label, given)):
        raise checks.refuse(label, "a list that is not empty", given)
    return items


def _aspect(label: str, given: object) -> list[float]:
    return [checks.positive(label, side) for side in checks.vector(label, given, 2)]


Names = Annotated[list[Name], Check(_some)]
Side = Annotated[int, Check(checks.image_side)]


class Term(Model):
    """Some neighbouring values of a state or of an action. A quantity is value * scale + offset."""

    noun = "term"

    term: Annotated[str, _one_of(*_KEYS_BY_TERM)]
    names: Names | None = None
    mode: Annotated[str, _one_of("position", "delta", "velocity")] = "position"
    relative_to: Annotated[str, _one_of("measured", "target")] = "target"
    scale: Annotated[float | list[float], Check(_scales)] = 1.0
    offset: Annotated[float | list[float], Check(_numbers)] = 0.0
    limit: Positive | None = None
    joints: Names | None = None
    unit: Annotated[str, _one_of("radians", "degrees", "percent")] = "radians"
    zero: Annotated[str, _one_of("model", "middle")] = "model"
    frame: Annotated[str, _one_of("base", "world", "tool")] = "base"
    format: Annotated[str, _one_of(*FORMATS)] = "rotation_vector"
    open: Number = 1.0
    closed: Number = 0.0
    span: Annotated[str, _one_of("grasp", "limits")] = "grasp"
    binary: Flag = False

    @classmethod
    def check_together(cls, fields: dict[str, Any]) -> None:
        kind = checks.choice("term", fields["term"], _KEYS_BY_TERM)
        checks.mapping(f"{kind} term", fields, ("term", "names", *_KEYS_BY_TERM[kind]), _REQUIRED_BY_TERM.get(kind, ()))

    @pydantic.model_validator(mode="after")
    def _check_values(self) -> Self:
        given = self.model_fields_set
        if self.open == self.closed:
            raise ArgumentError("open and closed must differ.")
        if self.mode == "position" and "relative_to" in given:
            raise ArgumentError("relative_to is for the modes delta and velocity.")
        if self.mode == "position" and self.frame == "tool":
            raise ArgumentError("Only a delta or a velocity can be in the tool's own frame.")
        if self.mode != "position" and "zero" in given:
            raise ArgumentError(f"A {self.mode} has no zero to choose.")
        if self.mode == "velocity" and FORMATS[self.format].width != 3:
            raise ArgumentError("An angular velocity has the format rotation_vector or euler.")
        return self

    def check_in_state(self) -> None:
        """Raise unless it can be observed."""
        if wrong := [key for key in _ONLY_IN_ACTIONS if key in self.model_fields_set]:
            raise ArgumentError(f"{wrong[0]} is for actions alone.")
        if self.mode == "delta" or (self.mode == "velocity" and self.term != "joints"):
            raise ArgumentError(f"A state has positions and joints' velocities, and no {self.mode} of {self.term}.")

    def check_in_action(self) -> None:
        """Raise unless it says how to move. Simulators differ in what a delta counts from, so that has no default."""
        if self.mode == "delta" and "relative_to" not in self.model_fields_set:
            raise ArgumentError("A delta needs relative_to: measured (where the robot is), or target (its last one).")


Terms = Annotated[list[Term], Check(_some)]


class CameraSpec(Model):
    """One image of an observation."""

    noun = "camera"

    view: Name
    width: Side
    height: Side
    fit: Annotated[str, _one_of("pad", "crop", "stretch")] = "pad"
    aspect: Annotated[list[float], Check(_aspect)] | None = None
    mirror: Flag = False
    name: Annotated[str, Check(checks.new_name)] | None = None


class ToolFrame(Model):
    """The frame that a policy calls the tool's, as it lies in the gripper role's."""

    noun = "tool"

    position: Annotated[list[float], Check(checks.vector, 3)] = [0.0, 0.0, 0.0]  # noqa: RUF012 (pydantic copies it)
    orientation: Annotated[list[float], Check(checks.quaternion)] = list(IDENTITY)  # noqa: RUF012


class Gains(Model):
    """Joint drives for a robot's torque motors: one number for all, or a list in the order of their action keys."""

    noun = "gains"

    kp: Annotated[float | list[float], Check(_scales)]
    kd: Annotated[float | list[float], Check(_numbers)]


StateAsList = Annotated[Terms, pydantic.Tag(AS_LIST)]
StateAsMapping = Annotated[dict[Name, Terms], Check(checks.mapping), pydantic.Tag(AS_MAPPING)]


def _state_shape(state: object) -> str:
    return AS_MAPPING if isinstance(state, Mapping) else AS_LIST


class Interface(Model):
    """How a policy sees and drives a robot. `load_interface` makes one."""

    noun = "interface"

    format_version: Annotated[int, Check(checks.integer, FORMAT_VERSION, FORMAT_VERSION)] = FORMAT_VERSION
    name: Name = "custom"
    control_frequency: Frequency | None = None
    horizon: Count | None = None
    instruction_key: Name | None = None
    action_key: Name | None = None
    tool: ToolFrame | None = None
    gains: Gains | None = None
    cameras: Annotated[dict[Name, CameraSpec], Check(checks.mapping)] = {}  # noqa: RUF012
    state: Annotated[StateAsList | StateAsMapping, pydantic.Discriminator(_state_shape)] | None = None
    action: Terms | None = None

    @pydantic.model_validator(mode="after")
    def _check_terms(self) -> Self:
        for key, terms in self.state_groups().items():
            for index, term in enumerate(terms):
                with located(".".join(filter(None, ("state", key, str(index))))):
                    term.check_in_state()
        for index, term in enumerate(self.action or ()):
            with located(f"action.{index}"):
                term.check_in_action()
        return self

    def state_groups(self) -> dict[str, list[Term]]:
        """The terms of each state vector, by its key. Those of a state that is one list have the empty key."""
        return {"": self.state} if isinstance(self.state, list) else self.state or {}

    def as_json(self) -> dict[str, Any]:
        """What `load_interface` makes the same interface from."""
        stated = self.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        return {"format_version": self.format_version, "name": self.name, **stated}

    def agrees_with(self, other: Interface) -> bool:
        """Whether observations and actions mean the same in both, whatever their names, rates and horizons.

        Args:
            other: Another interface.
        """
        apart = {"name", "control_frequency", "horizon"}
        orders_agree = list(self.state_groups()) == list(other.state_groups())
        return orders_agree and self.model_dump(exclude=apart) == other.model_dump(exclude=apart)
