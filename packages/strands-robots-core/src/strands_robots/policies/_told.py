"""Attributes that hold what a policy's setters were told, unless a subclass has a use of its own for the name."""

from __future__ import annotations

import inspect
from typing import Any


class _Untold:
    def __set_name__(self, owner: type, name: str) -> None:
        self._owner = owner
        self._name = name

    def __get__(self, instance: object, owner: type) -> None:
        if instance is None and owner is not self._owner and self._name in inspect.get_annotations(owner):
            raise AttributeError(self._name)  # or a dataclass would take None for the default of its own field


def none_until_told() -> Any:
    """The class's value of such an attribute."""
    return _Untold()


def hold(policy: object, name: str, value: float | None) -> None:
    """Set the attribute, unless it is a subclass's property or has a value that the subclass gave it."""
    attributes = vars(policy)  # a frozen dataclass refuses setattr
    present = inspect.getattr_static(policy, name)
    told = attributes.get(f"_told_{name}")
    is_unset = present is None or isinstance(present, _Untold)
    if is_unset or (type(present) is type(told) and present == told):
        attributes[name] = value
        attributes[f"_told_{name}"] = value
