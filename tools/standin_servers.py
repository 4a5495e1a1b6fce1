"""Policy servers on loopback, for tests and benchmarks: vla-eval's own, and stand-ins for openpi's and GR00T's.

Each is a context manager that gives its URL. None uses the client's code.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import http
import inspect
import io
import threading
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import anyio.from_thread
import msgpack
import msgpack_numpy
import numpy as np
import zmq
from vla_eval.model_servers.serve import serve_async
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

HOST = "127.0.0.1"


@contextlib.contextmanager
def _in_background(run: Callable[..., Any]) -> Iterator[int]:
    with anyio.from_thread.start_blocking_portal() as portal:
        task, port = portal.start_task(run)
        try:
            yield port
        finally:
            task.cancel()


@contextlib.contextmanager
def websocket_server(handler: Callable[..., Any], **options: Any) -> Iterator[int]:
    """Gives the port."""

    async def handle(connection: Any) -> None:
        with contextlib.suppress(ConnectionClosed):
            await handler(connection)

    async def run(*, task_status: Any) -> None:
        async with serve(handle, HOST, 0, compression=None, max_size=None, close_timeout=0.1, **options) as server:
            task_status.started(server.sockets[0].getsockname()[1])
            await asyncio.Future()

    with _in_background(run) as port:
        yield port


def openpi_pack(message: Any) -> bytes:
    def encode(array: np.ndarray) -> dict[bytes, Any]:
        return {b"__ndarray__": True, b"data": array.tobytes(), b"dtype": array.dtype.str, b"shape": array.shape}

    return msgpack.packb(message, default=encode)


def openpi_unpack(frame: bytes) -> Any:
    def decode(found: dict[Any, Any]) -> Any:
        return np.ndarray(found[b"shape"], found[b"dtype"], found[b"data"]) if b"__ndarray__" in found else found

    return msgpack.unpackb(frame, object_hook=decode)


@contextlib.contextmanager
def openpi(infer: Callable[..., Any], metadata: Any = None, key: str | None = None, **options: Any) -> Iterator[str]:
    """`infer` gets an observation and gives a reply, or its bytes. If it is `async`, requests overlap."""

    def check_key(connection: Any, request: Any) -> Any:
        is_wrong = key and request.headers.get("Authorization") != f"Api-Key {key}"
        return connection.respond(http.HTTPStatus.UNAUTHORIZED, "") if is_wrong else None

    async def handler(connection: Any) -> None:
        await connection.send(openpi_pack(metadata() if callable(metadata) else metadata or {}))
        async for frame in connection:
            try:
                reply = infer(openpi_unpack(frame))
                reply = await reply if inspect.isawaitable(reply) else reply
            except Exception:
                await connection.send(traceback.format_exc())
                return
            await connection.send(reply if isinstance(reply, bytes) else openpi_pack(reply))

    with websocket_server(handler, process_request=check_key, **options) as port:
        yield f"openpi://{HOST}:{port}"


@contextlib.contextmanager
def vla_eval(model_server: Any) -> Iterator[str]:
    with _in_background(functools.partial(serve_async, model_server, HOST, 0, 10**6)) as port:
        yield f"vla-eval://{HOST}:{port}"
    for name in ("_send_stream", "_receive_stream"):  # its batching leaves them open
        if stream := getattr(model_server, name, None):
            stream.close()


class Groot:
    """`act` gets the nested observation and gives (B, T, D) arrays by key. The checks are those of GR00T's policy."""

    LANGUAGE = "annotation.human.task_description"

    def __init__(self, act: Any, *, state: Any, action: Any, video: Any = (), horizon: int = 8, **options: Any) -> None:
        self.act = act
        self.is_wrapped = options.pop("wrapped", False)
        self.uses_npy = options.pop("npy", False)
        self.key = options.pop("key", None)
        self.config = {
            "video": {"delta_indices": options.pop("video_steps", [0]), "modality_keys": list(video)},
            "state": {"delta_indices": options.pop("state_steps", [0]), "modality_keys": list(state)},
            "action": {"delta_indices": list(range(horizon)), "modality_keys": list(action)},
            "language": {"delta_indices": [0], "modality_keys": [self.LANGUAGE]},
        }
        assert not options
        self.batch_sizes: list[int] = []

    def get_modality_config(self) -> dict[str, Any]:
        mark = "__ModalityConfig_class__" if self.uses_npy else "__ModalityConfig__"
        return {name: {mark: True, "as_json": fields} for name, fields in self.config.items()}

    def reset(self, options: Any) -> dict[str, Any]:
        return getattr(self.act, "reset", dict)() or {}

    def get_action(self, observation: Any, options: Any) -> Any:
        if self.is_wrapped:
            observation = self._nested(observation)
        sentences = observation["language"][self.LANGUAGE]
        assert all(isinstance(sentence, str) for [sentence] in sentences)
        for name, dtype, axes in (("video", np.uint8, 5), ("state", np.float32, 3)):
            for key in self.config[name]["modality_keys"]:
                values = observation[name][key]
                assert (values.dtype, values.ndim) == (dtype, axes)
                assert values.shape[:2] == (len(sentences), len(self.config[name]["delta_indices"]))
        self.batch_sizes.append(len(sentences))
        prefix = "action." if self.is_wrapped else ""
        return {prefix + key: values for key, values in self.act(observation).items()}, {}

    def _nested(self, flat: Any) -> dict[str, Any]:
        nested = {m: {key: flat[f"{m}.{key}"] for key in self.config[m]["modality_keys"]} for m in ("video", "state")}
        return nested | {"language": {self.LANGUAGE: [[sentence] for sentence in flat[self.LANGUAGE]]}}

    def answer(self, frame: bytes) -> bytes:
        request = msgpack.unpackb(frame, object_hook=_from_npy if self.uses_npy else msgpack_numpy.decode)
        try:
            if request.get("api_token") != self.key and self.key:
                raise PermissionError("Unauthorized: Invalid API token")
            reply = getattr(self, request["endpoint"])(**request.get("data", {}))
        except Exception as error:
            reply = {"error": str(error) or traceback.format_exc()}
        return msgpack.packb(reply, default=_as_npy if self.uses_npy else msgpack_numpy.encode)


def _as_npy(array: np.ndarray) -> dict[str, Any]:
    file = io.BytesIO()
    np.save(file, array)
    return {"__ndarray_class__": True, "as_npy": file.getvalue()}


def _from_npy(found: dict[str, Any]) -> Any:
    return np.load(io.BytesIO(found["as_npy"])) if "__ndarray_class__" in found else found


@contextlib.contextmanager
def groot(answer: Callable[[bytes], bytes | None]) -> Iterator[str]:
    """`answer` is a `Groot`'s, for one. If it gives None, the server ends."""
    stop = threading.Event()
    context = zmq.Context()
    socket = context.socket(zmq.REP)
    port = socket.bind_to_random_port(f"tcp://{HOST}")

    def run() -> None:
        while not stop.is_set():
            if socket.poll(20):
                if (reply := answer(socket.recv())) is None:
                    break
                socket.send(reply)
        context.destroy(linger=0)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield f"groot://{HOST}:{port}"
    finally:
        stop.set()
        thread.join()
