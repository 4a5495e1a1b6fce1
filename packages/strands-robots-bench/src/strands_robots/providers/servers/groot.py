"""GR00T's protocol: requests to named endpoints over ZeroMQ, one at a time, each with a batch of observations."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strands_robots.core.rotations import Floats
from strands_robots.providers.servers import codec
from strands_robots.providers.servers.address import Server, ServerError
from strands_robots.providers.servers.client import Client, Greeting, Options, Query
from strands_robots.providers.servers.groot_modalities import Config, KeyMap
from strands_robots.providers.servers.history import History
from strands_robots.providers.servers.layout import Layout, listed
from strands_robots.providers.servers.zeromq import RequestSocket

_BATCH_SIZE = 32
_ROUNDING = 1e-4
"""More than single precision differs by in another size of batch."""


class _Row(NamedTuple):
    """One environment's part of a request. Its arrays have a time axis."""

    video: dict[str, NDArray[Any]]
    state: dict[str, NDArray[Any]]
    instruction: str


class GrootClient(Client):
    """The protocol has one `reset` for the whole server, and no sessions: a server with memory has one episode's."""

    OPTIONS = ("cameras", "state", "actions", "batch_size")

    def __init__(self, server: Server, options: Options) -> None:
        super().__init__(server, options)
        self._socket = RequestSocket(server)
        self._encode_array: codec.ArrayEncoder = codec.msgpack_numpy_array

    def greet(self) -> Greeting:
        reply = self._call("get_modality_config")
        self._config = Config(self.server, reply)
        self._encode_array = self._config.encode_array
        is_mapped_by_hand = self.options.state or self.options.actions
        interface = None if is_mapped_by_hand else self._config.declared_interface()
        return Greeting(reply, horizon=len(self._config.action.steps), interface=interface)

    def fit(self, layout: Layout) -> Sequence[str]:
        super().fit(layout)
        self._keys = KeyMap(self.server, self._config, layout, self.options)
        self._frames: dict[int, History] = {}
        self._states: dict[int, History] = {}
        self._is_wrapped: bool | None = None
        """Whether the server has GR00T's sim wrapper, whose keys are flat. Only a reply shows that."""
        self._is_on_trial = False
        self._witness: tuple[_Row, Floats] | None = None
        return list(self._keys.cameras.values())

    def why_alone(self) -> str:
        return "a GR00T server may keep one episode's memory"

    def shows_no_memory(self) -> bool:
        """It must report nothing on a reset, and answer one observation alike before, in and after a batch.

        A memory may show only later. So from then on, each batch also repeats an earlier observation.
        """
        random = np.random.default_rng(0)
        first, other = (self._made_up_row(random) for _ in range(2))
        try:
            if self._call("reset", {"options": None}):
                return False
            [before] = self._predict([first])
            _, among = self._predict([other, first])
            [after] = self._predict([first])
        except ReportedError:  # it may take no batch, or only observations that make sense
            return False
        self._is_on_trial = _alike(before, among) and _alike(before, after)
        return self._is_on_trial

    def begin(self, env: int, seed: int | None) -> None:
        self._frames[env] = History(self._config.video.steps)
        self._states[env] = History(self._config.state.steps)
        if list(self._frames) == [env]:
            self._call("reset", {"options": None})

    def stride(self, horizon: int) -> int:
        if self._keys.acting.follows_each_step:
            return 1
        return math.gcd(self._cut(horizon), *self._config.video.steps, *self._config.state.steps)

    def watch(self, query: Query, horizon: int) -> None:
        observation = query.observation
        period = self._cut(horizon)
        if self._frames[query.env].needs(query.step, period):
            frames = {key: np.array(observation[ours]) for key, ours in self._keys.cameras.items()}
            self._frames[query.env].add(query.step, frames)
        if self._states[query.env].needs(query.step, period):
            state = {key: read(observation).astype(np.float32) for key, read in self._keys.state.items()}
            self._states[query.env].add(query.step, state)

    def ask(self, queries: Sequence[Query]) -> list[Floats]:
        rows = (_Row(self._frames[q.env].at(q.step), self._states[q.env].at(q.step), q.instruction) for q in queries)
        predict = self._predict_with_witness if self._is_on_trial else self._predict
        chunks: list[Floats] = []
        while batch := list(itertools.islice(rows, self.options.batch_size or _BATCH_SIZE)):
            chunks += predict(batch)
        return chunks

    def finish(self, actions: Floats, query: Query) -> Floats:
        return self._keys.acting.finish(actions, query.observation)

    def close(self) -> None:
        self._socket.close()

    def _cut(self, horizon: int) -> int:
        return min(horizon, len(self._config.action.steps))

    def _made_up_row(self, random: np.random.Generator) -> _Row:
        observation = self.layout.made_up_observation(random)
        frames = len(self._config.video.steps)
        states = len(self._config.state.steps)
        video = {key: np.stack([observation[ours]] * frames) for key, ours in self._keys.cameras.items()}
        state = {
            key: np.stack([read(observation)] * states, dtype=np.float32) for key, read in self._keys.state.items()
        }
        return _Row(video, state, "")

    def _predict_with_witness(self, rows: list[_Row]) -> list[Floats]:
        if self._witness is None:
            chunks = self._predict(rows)
            self._witness = (rows[0], chunks[0])
            return chunks
        row, expected = self._witness
        *chunks, again = self._predict([*rows, row])
        if not _alike(expected, again):
            raise self.server.error(
                "answered one observation in two ways, so it may have a memory. If it has, pass the policy option "
                "side_by_side=false, and run every episode again. If it only rounds or samples, pass side_by_side=true."
            )
        return chunks

    def _predict(self, rows: list[_Row]) -> list[Floats]:
        server = self.server
        reply = self._call("get_action", {"observation": self._observation(rows), "options": None})
        if not (isinstance(reply, list) and len(reply) == 2 and isinstance(reply[0], dict)):
            raise server.error(f"did not answer get_action with an action and its info. {server.doubt}")
        by_key = reply[0]
        self._is_wrapped = all(f"action.{key}" in by_key for key in self._keys.actions)
        chunks = np.empty((len(rows), len(self._config.action.steps), len(self.layout.actions)))
        for key, places in self._keys.actions.items():
            sent = by_key.get(f"action.{key}" if self._is_wrapped else key)
            if sent is None:
                raise server.error(f"sent no action {key!r}. It sent: {listed(list(map(server.quote, by_key)))}.")
            values = codec.numbers(server, f"an action {key!r}", sent)
            if values.shape != (expected := (*chunks.shape[:2], len(places))):
                columns = listed([self.layout.actions[place] for place in places])
                raise server.error(
                    f"sent an action {key!r} of shape {values.shape}, and not {expected}, for {columns}."
                )
            chunks[:, :, places] = values
        return list(chunks)

    def _observation(self, rows: list[_Row]) -> dict[str, Any]:
        """A server reads only the keys of its own form, so the first request has both."""
        video = {key: np.stack([row.video[key] for row in rows]) for key in self._keys.cameras}
        state = {key: np.stack([row.state[key] for row in rows]) for key in self._keys.state}
        instructions = [row.instruction for row in rows]
        languages = self._config.language.keys
        language = {key: [[instruction] for instruction in instructions] for key in languages}
        nested = {"video": video, "state": state, "language": language}
        flat: dict[str, Any] = dict.fromkeys(languages, instructions)
        flat |= {f"video.{key}": frames for key, frames in video.items()}
        flat |= {f"state.{key}": values for key, values in state.items()}
        if self._is_wrapped is None:
            return flat | nested
        return flat if self._is_wrapped else nested

    def _call(self, endpoint: str, data: dict[str, Any] | None = None) -> Any:
        server = self.server
        request = {"endpoint": endpoint, "data": data, "api_token": server.key}
        frame = codec.pack({key: value for key, value in request.items() if value}, self._encode_array)
        reply = codec.unpack(server, self._socket.request(frame))
        if isinstance(reply, dict) and "error" in reply:
            raise ReportedError(str(server.error(f"reported an error in {endpoint}: {server.quote(reply['error'])}")))
        return reply


class ReportedError(ServerError):
    """The server itself refused a request."""


def _alike(first: Floats, second: Floats) -> bool:
    return np.allclose(first, second, rtol=_ROUNDING, atol=_ROUNDING)
