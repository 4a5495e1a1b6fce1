"""The few operations that scoring needs, so that one piece of arithmetic serves many environments and a single one.

A *value* is an array with a number for each environment, or for a single environment a Python number: an operation on
an array of one costs ten times as much. A vector is a sequence of values, one for each component.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Value = Any
Vector = Sequence[Value]


class Arrays:
    """Operations on values that are NumPy's arrays. A subclass stands for another kind."""

    minimum: Callable[[Value, Value], Value] = staticmethod(np.minimum)
    maximum: Callable[[Value, Value], Value] = staticmethod(np.maximum)
    sqrt: Callable[[Value], Value] = staticmethod(np.sqrt)

    def asarray(self, values: NDArray[Any]) -> Value:
        """A NumPy array as this kind."""
        return values

    def view(self, array: Any) -> Value:
        """An engine's array, which is where this kind's are, without a copy."""
        return array

    def to_host(self, values: Sequence[Value]) -> Sequence[NDArray[Any]]:
        """Arrays of this kind as NumPy's, all in one transfer."""
        return values

    def copy(self, array: Any) -> Any:
        """A new array with the same numbers."""
        return array.copy()

    def full(self, count: int, number: float) -> Value:
        """The same number in this many environments."""
        return np.full(count, number)

    def stack(self, arrays: Sequence[Any]) -> Any:
        """Along a new axis that follows the environments'."""
        return np.stack(arrays, axis=1)

    def greatest(self, rows: Any) -> Value:
        """Along the last axis."""
        return rows.max(axis=-1)

    def kth_least(self, rows: Any, k: int) -> Value:
        """Of each row, counting from 0."""
        return np.partition(rows, k)[:, k]

    @property
    def of_rows(self) -> Arrays:
        """The kind of the arrays that have several numbers for each environment."""
        return self

    def apply(self, function: np.ufunc, *values: Value) -> Value:
        """One of NumPy's functions, such as `exp`, which Python's own might round differently."""
        return function(*values)

    def where(self, condition: Value, chosen: Value, other: Value) -> Value:
        """`chosen` where the condition holds, and `other` elsewhere."""
        return np.where(condition, chosen, other)

    def any(self, mask: Value) -> bool:
        """False only if it is true in no environment. A kind that would have to wait for a device does not look."""
        return bool(np.any(mask))

    def indices(self, mask: Value) -> Sequence[int]:
        """The environments in which it is true."""
        found: list[int] = mask.nonzero()[0].tolist()
        return found

    def item(self, value: Value, env: int) -> Any:
        """One environment's number."""
        return value[env].item()


class _Scalars(Arrays):
    minimum = staticmethod(min)
    maximum = staticmethod(max)
    sqrt = staticmethod(math.sqrt)

    def asarray(self, values: NDArray[Any]) -> Value:
        return values.item()

    def full(self, count: int, number: float) -> Value:
        return number

    @property
    def of_rows(self) -> Arrays:
        return NUMPY

    def apply(self, function: np.ufunc, *values: Value) -> Value:
        return float(function(*values))

    def where(self, condition: Value, chosen: Value, other: Value) -> Value:
        return chosen if condition else other

    def any(self, mask: Value) -> bool:
        return bool(mask)

    def indices(self, mask: Value) -> Sequence[int]:
        return (0,) if mask else ()

    def item(self, value: Value, env: int) -> Any:
        return value


NUMPY = Arrays()
SCALARS: Arrays = _Scalars()
