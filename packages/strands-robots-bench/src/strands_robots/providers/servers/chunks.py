"""Hands a server's chunks to the step loop, for one environment or for many."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.core.rotations import Floats
from strands_robots.policies import BatchPolicy
from strands_robots.providers.rows import Row
from strands_robots.providers.servers.client import Client, Query


class Chunks(BatchPolicy):
    """The first `horizon` actions of each chunk run, whatever else is in the batch.

    They go out in pieces where the chunks of a batch differ in length, or the client must see the steps between.
    """

    def __init__(self, client: Client, horizon: int) -> None:
        self.keys = client.layout.actions
        self._client = client
        self._horizon = horizon
        self._stride = client.stride(horizon)
        self._steps: dict[int, int] = {}
        self._left: dict[int, Floats] = {}

    def reset(self, env: int, seed: int | None) -> None:
        self._steps[env] = 0
        self._left[env] = np.zeros((0, len(self.keys)))
        self._client.begin(env, seed)

    def get_actions(
        self, observations: dict[str, Any], envs: NDArray[Any], instruction: str, **kwargs: Any
    ) -> NDArray[Any]:
        rows = {env: Row(observations, row) for row, env in enumerate(envs.tolist())}
        return self.next_actions(rows, instruction, kwargs)

    def next_actions(
        self, observations: Mapping[int, Mapping[str, Any]], instruction: str, goal: Mapping[str, Any]
    ) -> Floats:
        """From an observation for each of some environments."""
        client = self._client
        queries = [Query(env, self._steps[env], seen, instruction, goal) for env, seen in observations.items()]
        for query in queries:
            client.watch(query, self._horizon)
        self._refill([query for query in queries if not len(self._left[query.env])])
        length = min(self._stride, *(len(self._left[env]) for env in observations))
        pieces = [client.finish(self._left[query.env][:length], query) for query in queries]
        for env in observations:
            self._left[env] = self._left[env][length:]
            self._steps[env] += length
        return np.array(pieces)

    def _refill(self, due: Sequence[Query]) -> None:
        for query, chunk in zip(due, self._client.ask(due) if due else (), strict=True):
            kept = chunk[: self._horizon]
            if not np.isfinite(kept).all():
                column = self.keys[np.argwhere(~np.isfinite(kept))[0, 1]]
                raise self._client.server.error(f"sent NaN or an infinite value for {column!r}, at step {query.step}.")
            self._left[query.env] = kept
