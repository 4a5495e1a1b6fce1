"""A URDF's elements. They remember what was read, so that whatever was not can be reported."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from strands_robots.core import checks, rotations
from strands_robots.core.errors import ArgumentError, first_few
from strands_robots.core.rotations import Floats

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_MOST_NAMES_LISTED = 12


class Pose(NamedTuple):
    """A frame in another one."""

    pos: Floats
    quat: Floats

    def then(self, inner: Pose) -> Pose:
        """Where a frame that is given in this one lies."""
        return Pose(self.pos + rotations.rotate(self.quat, inner.pos), rotations.multiply(self.quat, inner.quat))


IDENTITY = Pose(np.zeros(3), np.array([1.0, 0, 0, 0]))


class Node:
    """One element. An element that the file lacks is a false node with no attributes, so that defaults apply."""

    def __init__(self, element: Element, *, exists: bool = True) -> None:
        self.tag = element.tag
        self.element = element
        self._exists = exists
        self._children = [Node(child) for child in element]
        self._firsts = {child.tag: child for child in reversed(self._children)}
        self._asked: set[str] = set()

    def __bool__(self) -> bool:
        return self._exists

    def children(self, tag: str | None = None) -> list[Node]:
        """Those with a tag, or all."""
        return [child for child in self._children if tag in (None, child.tag)]

    def child(self, tag: str) -> Node:
        """The first with a tag."""
        return self._firsts.get(tag) or _absent(tag)

    def peek(self, attribute: str) -> str | None:
        """An attribute, which does not count as read."""
        return self.element.get(attribute)

    def text(self, attribute: str, default: str | None = None) -> str:
        """An attribute. Without a default, it must be there."""
        self._asked.add(attribute)
        text = self.element.get(attribute, default)
        if text is None:
            raise ArgumentError(f"<{self.tag}> needs `{attribute}`." if self else f"<{self.tag}> is missing.")
        return text

    def numbers(self, attribute: str, count: int, default: Sequence[float] | None = None) -> list[float]:
        """An attribute that holds `count` finite numbers."""
        if default is not None and attribute not in self.element.attrib:
            self._asked.add(attribute)
            return list(map(float, default))
        text = self.text(attribute)
        values = self._parse(attribute, text, count)
        if not all(map(math.isfinite, values)):
            raise checks.refuse(f"<{self.tag} {attribute}>", "finite", text)
        return values

    def amount(self, attribute: str, default: float | None = None) -> float:
        """An attribute that holds one finite number that is not negative."""
        [value] = self.numbers(attribute, 1, None if default is None else [default])
        return checks.number(f"<{self.tag} {attribute}>", value, 0)

    def any_number(self, attribute: str, default: float) -> float:
        """An attribute that holds one number, which may be infinite or NaN."""
        return self._parse(attribute, self.text(attribute, str(default)), 1)[0]

    def setting(self) -> float:
        """The number that Gazebo's, PyBullet's and Drake's settings hold as their `value` or their text."""
        return checks.number(f"<{self.tag}>", self._parse("value", self._value(), 1)[0])

    def switch(self) -> bool:
        """Likewise a boolean."""
        return _TRUTHS[checks.choice(f"<{self.tag}> value", self._value().lower(), _TRUTHS)]

    def origin(self) -> Pose:
        """Its `<origin>`."""
        origin = self.child("origin")
        quaternion = np.zeros(4)
        mujoco.mju_euler2Quat(quaternion, np.array(origin.numbers("rpy", 3, [0, 0, 0])), "XYZ")
        if origin.peek("quat_xyzw") is not None:  # since version 1.1 of the format
            quaternion = np.roll(checks.quaternion("<origin quat_xyzw>", origin.numbers("quat_xyzw", 4)), 1)
        return Pose(np.array(origin.numbers("xyz", 3, [0, 0, 0])), quaternion)

    def mark_read(self) -> None:
        """Count all of it as read."""
        self._asked |= {"", *self.element.attrib}
        for child in self._children:
            child.mark_read()

    def unread(self) -> Iterator[tuple[str, Node]]:
        """The outermost parts of it that were not read, as paths such as `joint/limit@velocity`, with their nodes."""
        for attribute in self.element.attrib:
            if attribute not in self._asked:
                yield f"@{attribute}", self
        for child in self._children:
            if child._is_read():
                yield from ((f"/{child.tag}{path}", node) for path, node in child.unread())
            else:
                yield f"/{child.tag}", child

    def _is_read(self) -> bool:
        return bool(self._asked) or any(child._is_read() for child in self._children)

    def _value(self) -> str:
        return self.text("value", self.element.text or "").strip()

    def _parse(self, attribute: str, text: str, count: int) -> list[float]:
        try:
            values = [float(word) for word in text.split()]
        except ValueError:
            values = []
        if len(values) != count:
            raise checks.refuse(f"<{self.tag} {attribute}>", "a number" if count == 1 else f"{count} numbers", text)
        return values


@functools.cache
def _absent(tag: str) -> Node:
    return Node(Element(tag), exists=False)


class Remarks:
    """Gathers the links and joints of which the same is to be said, so that each thing is said once."""

    def __init__(self, notes: list[str], unused: list[str]) -> None:
        self.notes = notes
        self.unused = unused
        self._names: dict[str, dict[str, None]] = {}

    def add(self, sentence: str, name: str) -> None:
        """`sentence` lacks its full stop: a colon and the names follow it."""
        self._names.setdefault(sentence, {})[name] = None

    def write_notes(self) -> None:
        """Add what was gathered to `notes`."""
        for sentence, names in self._names.items():
            self.notes.append(f"{sentence}: {first_few(names, _MOST_NAMES_LISTED)}.")
