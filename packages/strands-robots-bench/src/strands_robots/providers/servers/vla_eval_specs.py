"""Compares what a vla-eval server declares with what an interface does."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from strands_robots.interfaces import Term
from strands_robots.providers.servers.address import Server
from strands_robots.providers.servers.layout import Layout


class _Part(NamedTuple):
    """One of vla-eval's `DimSpec`s."""

    format: str
    dims: int
    accepts: list[str]


def _is_position(term: Term, mode: str) -> bool:
    return term.term == "tool_position" and term.mode == mode


def _is_rotation(term: Term, *formats: str) -> bool:
    return term.term == "tool_orientation" and term.format in formats


def _is_gripper(term: Term, opened: float, closed: float) -> bool:
    return term.term == "gripper" and (term.open, term.closed) == (opened, closed)


def _are_joint_positions(terms: Sequence[Term]) -> bool:
    return all(term.term in ("joints", "gripper") and term.mode == "position" for term in terms)


def _is_tool_state(terms: Sequence[Term], *formats: str) -> bool:
    return len(terms) > 2 and _is_position(terms[0], "position") and _is_rotation(terms[1], *formats)


_ACTION_TERMS: dict[str, Callable[[Term], bool]] = {
    "delta_xyz": lambda term: _is_position(term, "delta"),
    "absolute_xyz": lambda term: _is_position(term, "position"),
    "axis_angle": lambda term: _is_rotation(term, "rotation_vector"),
    "euler_xyz": lambda term: _is_rotation(term, "euler"),
    "quaternion_xyzw": lambda term: _is_rotation(term, "quaternion_xyzw"),
    "rot6d_interleaved": lambda term: False,
    "binary_close_positive": lambda term: _is_gripper(term, -1, 1),
    "binary_close_negative": lambda term: _is_gripper(term, 1, -1),
    "binary_close_01": lambda term: _is_gripper(term, 0, 1),
    "continuous_01": lambda term: _is_gripper(term, 0, 1) or _is_gripper(term, 1, 0),
}
_JOINT_ACTIONS = ("joint_positions", "absolute_joint_positions_with_grippers")
_STATES: dict[str, Callable[[Sequence[Term]], bool]] = {
    "eef_pos3_axisangle3_gripper2": lambda terms: _is_tool_state(terms, "rotation_vector"),
    "eef_pos3_euler3_gripper2": lambda terms: _is_tool_state(terms, "euler"),
    "eef_pos3_quat4_gripper1": lambda terms: _is_tool_state(terms, "quaternion_xyzw", "quaternion_wxyz"),
    "rot6d_interleaved_proprio_20d": lambda terms: False,
    "joint_positions": _are_joint_positions,
}


class Specs:
    """From a server's hello. Of `raw`, and of a format that vla-eval does not define, only the width is checked."""

    def __init__(self, server: Server, hello: dict[Any, Any]) -> None:
        self._server = server
        try:
            self._actions = _parts(hello.get("action_spec", {}))
            self._inputs = _parts(hello.get("observation_spec", {}))
            self._wishes = dict(hello.get("observation_params", {}))
        except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
            raise server.error(f"sent specs that cannot be read. {server.doubt}") from None
        self.states_inputs = bool(self._inputs)
        self.images = [name for name, part in self._inputs.items() if part.format == "rgb_hwc_uint8"]

    def require_fit(self, layout: Layout, images: int) -> None:
        """Its servers put zeros in place of what they do not get, so nothing later would show a misfit."""
        if misfits := [*self._action_misfits(layout), *self._input_misfits(layout, images)]:
            raise self._server.refusal(
                f"does not fit {layout.label}: {self._server.quote('; '.join(misfits))}. Give the --interface that the "
                "policy was trained with, such as libero. If its specs are wrong, pass the option check_specs=false."
            )

    def _action_misfits(self, layout: Layout) -> Iterator[str]:
        terms = (layout.interface and layout.interface.action) or []
        places = []
        for name, part in self._actions.items():
            is_absolute = part.format == "delta_xyz" and self._wishes.get("absolute_action")
            meant = "absolute_xyz" if is_absolute else part.format
            if meant in _ACTION_TERMS:
                found = [place for place, term in enumerate(terms) if _ACTION_TERMS[meant](term)]
                places += found
                fits = bool(found)
            else:
                fits = meant not in _JOINT_ACTIONS or _are_joint_positions(terms)
            if not fits:
                yield f"its action's {name} is {meant}"
        if places != sorted(places):
            yield f"its action has the order {', '.join(self._actions)}"
        width = sum(part.dims for part in self._actions.values())
        if width > len(layout.actions):
            yield f"its action has {width} values, not {len(layout.actions)}"

    def _input_misfits(self, layout: Layout, images: int) -> Iterator[str]:
        wanted = max(len(self.images), 2 if self._wishes.get("send_wrist_image") else 0)
        if images < wanted:
            yield f"it wants {wanted} of the cameras, and would get {images}"
        if self._wishes.get("send_video_history"):
            yield "it wants a video from before the episode"
        state = self._inputs.get("state")
        if (state or self._wishes.get("send_state")) and not layout.state_width:
            yield "it wants a state"
        elif state and not _takes(state, layout):
            yield f"its state is {state.format}" + (f", {state.dims} wide" if state.dims else "")


def _takes(state: _Part, layout: Layout) -> bool:
    groups = layout.interface.state_groups().values() if layout.interface else ()
    terms = [term for group in groups for term in group]
    if state.accepts:
        return any(name not in _STATES or _STATES[name](terms) for name in state.accepts)
    has_format = state.format not in _STATES or _STATES[state.format](terms)
    return has_format and state.dims in (0, layout.state_width)


def _parts(spec: Any) -> dict[str, _Part]:
    return {
        str(name): _Part(str(part["format"]), int(part["dims"]), list(map(str, part.get("accepts", ()))))
        for name, part in spec.items()
    }
