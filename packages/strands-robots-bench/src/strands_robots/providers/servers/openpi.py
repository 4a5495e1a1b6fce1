"""openpi's protocol: a WebSocket on which the server sends its metadata, and then a chunk for each observation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.providers.servers import codec
from strands_robots.providers.servers.address import Server
from strands_robots.providers.servers.client import Client, Greeting, Options, Query
from strands_robots.providers.servers.web_sockets import WebSockets

T = TypeVar("T")

_PROMPT = "prompt"
_ACTIONS = "actions"


class OpenpiClient(Client):
    """The protocol has no reset, so a server can tell episodes apart only by their connections. Each gets its own."""

    OPTIONS = ("tls",)

    def __init__(self, server: Server, options: Options) -> None:
        super().__init__(server, options)
        self._sockets = WebSockets(server)

    def greet(self) -> Greeting:
        """Twice, since metadata may number the connections, and that is no part of what the server is."""
        [first] = self._sockets.run([self._connect(0)], is_greeting=True)
        [second] = self._sockets.run([self._connect(0)], is_greeting=True)
        frequency = _declared(first, "control_frequency", checks.control_frequency)
        horizon = _declared(first, "action_horizon", checks.whole)
        return Greeting(_common(first, second), frequency, horizon)

    def why_alone(self) -> None:
        return None

    def begin(self, env: int, seed: int | None) -> None:
        """The first query opens the connection, so that many open at once."""

    def ask(self, queries: Sequence[Query]) -> list[Floats]:
        """New connections open before any request goes out, since the server greets nobody while its model runs."""
        if starting := [query.env for query in queries if query.step == 0]:
            self._sockets.run(list(map(self._connect, starting)))
        interface = self.layout.interface
        action_key = (interface and interface.action_key) or _ACTIONS
        frames = [codec.pack(self._request(query), codec.openpi_array) for query in queries]
        replies = self._sockets.run(list(map(self._exchange, queries, frames)))
        return [self.chunk_in(reply, action_key) for reply in replies]

    def close(self) -> None:
        self._sockets.close()

    def _request(self, query: Query) -> dict[str, Any]:
        interface = self.layout.interface
        instruction_key = (interface and interface.instruction_key) or _PROMPT
        images = {key: query.observation[key] for key in self.layout.cameras}
        return self.own_observation(query) | images | {instruction_key: query.instruction}

    async def _connect(self, env: int) -> dict[Any, Any]:
        await self._sockets.open(env)
        return await self._sockets.receive(env)

    async def _exchange(self, query: Query, frame: bytes) -> dict[Any, Any]:
        await self._sockets.send(query.env, frame)
        return await self._sockets.receive(query.env)


def _declared(metadata: dict[Any, Any], key: str, check: Callable[[str, object], T]) -> T | None:
    """Metadata has no schema, so a key with another kind of value means something else."""
    value = metadata.get(key)
    try:
        return check(key, value.get(b"data") if isinstance(value, dict) else value)  # as a NumPy scalar comes
    except ArgumentError:
        return None


def _common(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _common(value, second.get(key)) for key, value in first.items()}
    return first if first == second else None
