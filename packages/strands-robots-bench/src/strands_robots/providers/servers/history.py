"""The past observations of one episode that a server will want."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = dict[str, NDArray[Any]]


class History:
    """`offsets` are in control steps from a query's, so 0 or less. Before the start, the first values hold."""

    def __init__(self, offsets: Sequence[int]) -> None:
        self._offsets = offsets
        self._by_step: dict[int, Values] = {}

    def needs(self, step: int, period: int) -> bool:
        """Whether some query will want this step's values, if one comes every `period` steps."""
        return step == 0 or any((step - offset) % period == 0 for offset in self._offsets)

    def add(self, step: int, values: Values) -> None:
        """Keep a step's values, and drop those that no query can want any more."""
        oldest = step + min(self._offsets)
        self._by_step = {kept: old for kept, old in self._by_step.items() if kept >= oldest}
        self._by_step[step] = values

    def at(self, step: int) -> Values:
        """For a query, with a leading axis for the offsets."""
        moments = [self._by_step[max(0, step + offset)] for offset in self._offsets]
        return {key: np.stack([moment[key] for moment in moments]) for key in moments[0]}
