"""vla-eval's protocol: a WebSocket for each session, with numbered messages, and one action in each reply."""

from __future__ import annotations

import contextlib
import itertools
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.providers.servers import codec
from strands_robots.providers.servers.address import Server, ServerError
from strands_robots.providers.servers.client import Client, Greeting, Options, Query
from strands_robots.providers.servers.layout import Layout, find, listed
from strands_robots.providers.servers.vla_eval_specs import Specs
from strands_robots.providers.servers.web_sockets import WebSockets

PROTOCOL_VERSION = 1
_HELLO = {"protocol_version": PROTOCOL_VERSION}
_LIBERO_NAMES = {"observation/image": "agentview", "observation/wrist_image": "wrist"}
"""What vla-eval's LIBERO benchmark calls the images."""
_SHARED_MEMORY = ("LeRobotModelServer", "MmeVlaModelServer", "RTCModelServer")
"""Those of vla-eval's own servers in which one session's start resets or changes the model of all."""


class VlaEvalClient(Client):
    """Each environment has a session, whose memory the server keeps apart. The server batches their requests."""

    OPTIONS = ("tls", "cameras", "check_specs")

    def __init__(self, server: Server, options: Options) -> None:
        super().__init__(server, options)
        self._sockets = WebSockets(server)
        self._numbers = itertools.count(1)
        self._seeds: dict[int, int | None] = {}

    def greet(self) -> Greeting:
        [hello] = self._sockets.run([self._connect(0)], is_greeting=True)
        if hello.get("protocol_version") != PROTOCOL_VERSION:
            version = self.server.quote(hello.get("protocol_version"))
            raise self.server.error(
                f"speaks version {version} of vla-eval's protocol, and we speak {PROTOCOL_VERSION}."
            )
        self._model_server = hello.get("model_server")
        self._specs = Specs(self.server, hello)
        return Greeting({key: value for key, value in hello.items() if key != "harness_version"})

    def fit(self, layout: Layout) -> Sequence[str]:
        super().fit(layout)
        self._images = self.chosen_cameras() or self._default_images()
        self._read_state = layout.reader(list(layout.state))
        if self.options.check_specs is not False:
            self._specs.require_fit(layout, len(self._images))
        return list(self._images.values())

    def why_alone(self) -> str | None:
        shares = self._model_server in _SHARED_MEMORY
        return f"vla-eval's {self._model_server} may keep one memory for all its sessions" if shares else None

    def begin(self, env: int, seed: int | None) -> None:
        self._seeds[env] = seed

    def ask(self, queries: Sequence[Query]) -> list[Floats]:
        requests = [self._request(query) for query in queries]
        replies = self._sockets.run(list(map(self._exchange, queries, requests)))
        return [self.chunk_in(reply, "action" if "action" in reply else "actions") for reply in replies]

    def close(self) -> None:
        """The server may end an episode after its connection has closed, and so during the next. It is told first."""
        begun = [env for env in self._sockets.envs if env in self._seeds]
        self._seeds = {}
        if begun:
            with contextlib.suppress(ServerError):
                self._sockets.run(list(map(self._leave, begun)), is_greeting=True)
        self._sockets.close()

    def _default_images(self) -> dict[str, str]:
        """Most servers take the images by their order, which only an interface or their own names can settle."""
        layout = self.layout
        wanted = self._specs.images
        if self._specs.states_inputs and not wanted:
            return {}
        by_name = {name: key for name in wanted if (key := find(name, layout.cameras))}
        if wanted and len(by_name) == len(wanted) and layout.bound is None:
            return by_name
        if layout.bound:
            return {_LIBERO_NAMES.get(key, camera.name): key for key, camera in layout.bound.cameras.items()}
        if wanted and len(layout.cameras) > 1:
            raise self.server.refusal(
                f"wants the images {listed(wanted)}, and {layout.label} has: {listed(layout.cameras)}. "
                'Say which is which with an --interface, or with the option cameras={"ITS_NAME": "OUR_NAME"}.'
            )
        return {key: key for key in layout.cameras}

    def _request(self, query: Query) -> dict[str, Any]:
        state = self._read_state(query.observation).astype(np.float32)
        images = {name: query.observation[key] for name, key in self._images.items()}
        own = self.own_observation(query) if self.layout.has_own_state else {}
        return own | {"images": images, "states": state, "state": state, "task_description": query.instruction}

    async def _connect(self, env: int) -> dict[Any, Any]:
        await self._sockets.open(env)
        return await self._call(env, "hello", _HELLO, "hello")

    async def _leave(self, env: int) -> None:
        await self._tell(env, "episode_end", {})
        await self._call(env, "hello", _HELLO, "hello")  # a session's messages are handled in order

    async def _exchange(self, query: Query, request: dict[str, Any]) -> dict[Any, Any]:
        env = query.env
        if query.step == 0:
            if env in self._sockets.envs:
                await self._tell(env, "episode_end", {})
            else:
                await self._connect(env)
            await self._tell(env, "episode_start", {"task": {"name": query.instruction, "seed": self._seeds[env]}})
        return await self._call(env, "observation", request, "action")

    async def _tell(self, env: int, kind: str, payload: dict[str, Any]) -> int:
        number = next(self._numbers)
        message = {"type": kind, "payload": payload, "seq": number, "timestamp": time.time()}
        await self._sockets.send(env, codec.pack(message, codec.vla_eval_array))
        return number

    async def _call(self, env: int, kind: str, payload: dict[str, Any], answer: str) -> dict[Any, Any]:
        server = self.server
        number = await self._tell(env, kind, payload)
        reply = await self._sockets.receive(env)
        said = reply.get("payload")
        if not isinstance(said, dict) or reply.get("type") not in (answer, "error"):
            raise server.error(f"did not answer our {kind} with its {answer}. {server.doubt}")
        if reply["type"] == "error":
            raise server.error(f"reported an error: {server.quote(said.get('error', said))}")
        if reply.get("seq") != number:
            raise server.error(f"answered another {kind} than the last. Start it without continuous inference.")
        return said
