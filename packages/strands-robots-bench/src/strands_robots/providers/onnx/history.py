"""Where the present and earlier frames lie in a network's input. A frame is every term's values at one step."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import checks
from strands_robots.providers.onnx.terms import Term

CHOICES = {
    "history_by": ("term", "frame"),
    "history_order": ("oldest_first", "newest_first"),
    "history_fill": ("first", "zeros"),
}
"""A layout's keys. The first value of each is the default, and is what Isaac Lab and mjlab do."""


class History:
    """The arrangement of these terms that a layout's fields ask for."""

    def __init__(self, terms: Sequence[Term], fields: Mapping[str, Any]) -> None:
        self.chosen = {key: checks.choice(key, fields.get(key, valid[0]), valid) for key, valid in CHOICES.items()}
        self.length = max(term.history for term in terms)
        """In frames."""
        edges = list(itertools.accumulate((term.width for term in terms), initial=0))
        self.frame_width = edges[-1]
        self.columns = [slice(first, last) for first, last in itertools.pairwise(edges)]
        """Each term's part of a frame."""
        self.input_width = sum(term.width * term.history for term in terms)
        self._terms = terms

    def places(self, stride: int) -> NDArray[np.intp]:
        """For each value of the input, its index in the frames laid end to end from the newest.

        `stride` steps lie between two frames that the network gets.
        """
        direction = 1 if self.chosen["history_order"] == "newest_first" else -1
        parts = [
            columns + age * stride * self.frame_width
            for columns, length in self._groups()
            for age in range(length)[::direction]
        ]
        return np.concatenate(parts)

    def _groups(self) -> Iterator[tuple[NDArray[np.intp], int]]:
        """The columns that stay together, and how many frames of them there are."""
        frame = np.arange(self.frame_width)
        each = [(frame[columns], term.history) for columns, term in zip(self.columns, self._terms, strict=True)]
        if self.chosen["history_by"] == "term":
            yield from each
            return
        for length, neighbours in itertools.groupby(each, key=lambda group: group[1]):
            yield np.concatenate([columns for columns, _ in neighbours]), length


class Frames:
    """Each environment's latest frames."""

    def __init__(self, history: History, num_envs: int, stride: int) -> None:
        self._places = history.places(stride)
        self._fills_with_first = history.chosen["history_fill"] == "first"
        self._kept = np.zeros((num_envs, (history.length - 1) * stride + 1, history.frame_width), np.float32)

    def add(self, envs: Any, frames: NDArray[np.float32], is_first: NDArray[np.bool_]) -> NDArray[np.float32]:
        """The network's inputs, once these environments have one more frame. It may be their episode's first."""
        kept = np.concatenate([frames[:, None], self._kept[envs, :-1]], axis=1)
        if is_first.any():
            kept[is_first, 1:] = frames[is_first, None] if self._fills_with_first else 0
        self._kept[envs] = kept
        return kept.reshape(len(kept), -1).take(self._places, axis=1)
