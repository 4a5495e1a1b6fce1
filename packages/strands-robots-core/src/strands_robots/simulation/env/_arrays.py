"""The few array operations that an `Env` needs, so that one piece of arithmetic serves NumPy, torch and one number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray


class Arrays:
    """NumPy's arrays, with one value for each environment. A subclass stands for another kind."""

    def asarray(self, values: NDArray[Any]) -> Any:
        """A NumPy array as this kind."""
        return values

    def where(self, condition: Any, chosen: Any, other: Any) -> Any:
        """`chosen` where the condition holds, and `other` elsewhere."""
        return np.where(condition, chosen, other)

    def maximum(self, first: Any, second: Any) -> Any:
        """The greater of the two in each environment."""
        return np.maximum(first, second)

    def indices(self, mask: Any) -> Sequence[int]:
        """The environments in which a mask is true."""
        found: list[int] = mask.nonzero()[0].tolist()
        return found

    def item(self, values: Any, env: int) -> Any:
        """One environment's value, as a Python number."""
        return values[env].item()


class _Scalars(Arrays):
    """Python numbers, for a single environment. An operation on an array of one costs ten times as much."""

    def asarray(self, values: NDArray[Any]) -> Any:
        return values.item()

    def where(self, condition: Any, chosen: Any, other: Any) -> Any:
        return chosen if condition else other

    def maximum(self, first: Any, second: Any) -> Any:
        return second if second > first else first

    def indices(self, mask: Any) -> Sequence[int]:
        return (0,) if mask else ()

    def item(self, values: Any, env: int) -> Any:
        return values


NUMPY = Arrays()
SCALARS: Arrays = _Scalars()
