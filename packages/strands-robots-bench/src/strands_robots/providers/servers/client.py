"""What each protocol does for `ServerPolicy`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from strands_robots.core.rotations import Floats
from strands_robots.interfaces import InterfaceLike
from strands_robots.providers.servers import codec
from strands_robots.providers.servers.address import Server
from strands_robots.providers.servers.layout import Layout, listed


class Options(NamedTuple):
    """The user's, as `ServerPolicy` describes them."""

    side_by_side: bool | None
    cameras: dict[str, str] | None
    state: dict[str, list[str]] | None
    actions: dict[str, list[str]] | None
    batch_size: int | None
    check_specs: bool | None


class Greeting(NamedTuple):
    """What a server says of itself."""

    facts: Any
    """Those of its words that tell it from another server."""
    frequency: float | None = None
    horizon: int | None = None
    interface: InterfaceLike | None = None


class Query(NamedTuple):
    """One environment's moment."""

    env: int
    step: int
    """Of its episode, from 0."""
    observation: Mapping[str, Any]
    instruction: str
    goal: Mapping[str, Any]


class Client(ABC):
    """The calls come in this order: `greet`, `fit`, each episode's `begin` and its queries, and `close`."""

    OPTIONS: ClassVar[tuple[str, ...]] = ()
    """Those that it takes, besides the ones that every protocol does."""

    layout: Layout

    def __init__(self, server: Server, options: Options) -> None:
        self.server = server
        self.options = options

    @abstractmethod
    def greet(self) -> Greeting:
        """Ask the server what it is."""

    def fit(self, layout: Layout) -> Sequence[str]:
        """Raise unless the server and our side fit. Returns the cameras that it gets."""
        self.layout = layout
        return layout.cameras

    @abstractmethod
    def why_alone(self) -> str | None:
        """Why the server may mix up episodes that several processes run at once, going by its greeting."""

    def shows_no_memory(self) -> bool:
        """Whether a batch from this process is safe all the same. It may ask the server."""
        return False

    @abstractmethod
    def begin(self, env: int, seed: int | None) -> None:
        """An episode begins."""

    def stride(self, horizon: int) -> int:
        """The most actions that may run between two calls of `watch`, if `horizon` run of each chunk."""
        return horizon

    def watch(self, query: Query, horizon: int) -> None:  # noqa: B027
        """See an observation, whether or not a chunk is due."""

    @abstractmethod
    def ask(self, queries: Sequence[Query]) -> list[Floats]:
        """Each one's chunk, shaped (steps, columns)."""

    def finish(self, actions: Floats, query: Query) -> Floats:
        """The next actions of a chunk, as they are to run from this moment."""
        return actions

    @abstractmethod
    def close(self) -> None:
        """End every connection and thread. It raises nothing for a server that has gone."""

    def chunk_in(self, reply: object, key: str) -> Floats:
        """The action or the chunk that a reply has under a key."""
        server = self.server
        columns = self.layout.actions
        if not isinstance(reply, dict) or key not in reply:
            has = listed([server.quote(name) for name in reply] if isinstance(reply, dict) else [])
            raise server.error(f"sent a reply with no {key!r}. Its keys: {has}.")
        chunk = codec.numbers(server, "actions", reply[key])
        if chunk.ndim not in (1, 2) or chunk.shape[-1] != len(columns) or not chunk.size:
            raise server.error(
                f"sent actions of shape {chunk.shape}, and {self.layout.label} takes (steps, {len(columns)}): "
                f"{listed(columns)}. Give the --interface that the policy was trained with."
            )
        return chunk.reshape(-1, len(columns))

    def chosen_cameras(self) -> dict[str, str]:
        """The option `cameras`, checked."""
        chosen = self.options.cameras or {}
        for key in chosen.values():
            if key not in self.layout.cameras:
                has = f"{self.layout.label} has: {listed(self.layout.cameras)}"
                raise self.server.refusal(f"is to get the camera {key!r}, by the option cameras, and {has}.")
        return chosen

    def own_observation(self, query: Query) -> dict[str, Any]:
        """All but the images, and with no interface the goal too. Vectors are arrays, as they are in a batch."""
        observation = query.observation
        plain = {key: codec.plain(observation[key]) for key in observation if key not in self.layout.cameras}
        return plain | ({"goal": dict(query.goal)} if query.goal and not self.layout.interface else {})
