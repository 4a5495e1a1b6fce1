"""One environment's part of a batch of observations."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any


class Row(Mapping[str, Any]):
    """Nothing is copied, and an image that is not read is not drawn."""

    def __init__(self, observations: Mapping[str, Any], row: int) -> None:
        self._observations = observations
        self._row = row

    def __getitem__(self, key: str) -> Any:
        return self._observations[key][self._row]

    def __iter__(self) -> Iterator[str]:
        return iter(self._observations)

    def __len__(self) -> int:
        return len(self._observations)
