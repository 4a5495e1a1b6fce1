"""WebSocket connections to one server, whose requests overlap."""

from __future__ import annotations

import asyncio
import concurrent.futures
import logging
import threading
from collections.abc import Coroutine, Sequence
from typing import Any, TypeVar

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidMessage, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.protocol import State

from strands_robots.providers.servers import codec
from strands_robots.providers.servers.address import (
    KEY_OPTION,
    KEY_VARIABLE,
    MOST_REPLY_BYTES,
    Server,
    ServerError,
)

T = TypeVar("T")
Job = Coroutine[Any, Any, T]

_CLOSE_S = 1.0
_NO_LOG = logging.Logger(__name__, logging.CRITICAL + 1)
"""At the debug level, websockets logs each header, and so the key."""


class _ConnectHereOnly(connect):
    """A redirect would take the observations, and the key, to an address that the user did not name."""

    def process_redirect(self, exc: Exception) -> Exception:
        return exc


class WebSockets:
    """One connection for each environment. They live on a thread, which answers the server's pings between requests.

    The `async` methods are the steps of the jobs that `run` takes.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._connections: dict[int, ClientConnection] = {}
        self._loop: asyncio.AbstractEventLoop | None = None
        self._thread: threading.Thread | None = None

    def run(self, jobs: Sequence[Job[T]], *, is_greeting: bool = False) -> list[T]:
        """Run jobs at once. The timeout counts from the latest to end, since a server may take them in turn."""
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._loop.run_forever, name="strands-robots server", daemon=True)
            self._thread.start()
        try:
            running = asyncio.run_coroutine_threadsafe(self._gather(jobs, is_greeting), self._loop)
            self._server.wait(lambda seconds: concurrent.futures.wait([running], seconds).done)
            return running.result()
        except BaseException:
            self.close(politely=False)
            raise

    def close(self, *, politely: bool = True) -> None:
        """End the jobs, the connections and the thread. `run` may begin anew."""
        loop = self._loop
        thread = self._thread
        if loop is None or thread is None:
            return
        self._loop = None
        try:
            asyncio.run_coroutine_threadsafe(self._wind_up(politely), loop).result()
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

    @property
    def envs(self) -> list[int]:
        """Those that have a connection."""
        return list(self._connections)

    async def open(self, env: int) -> None:
        """Give an environment a new connection. If the server has closed its last one, it may be another server now."""
        if old := self._connections.get(env):
            if old.state is not State.OPEN:
                raise self._closed(old.protocol.close_exc if old.state is State.CLOSED else None)
            await old.close()
        server = self._server
        try:
            self._connections[env] = await _ConnectHereOnly(
                f"{'wss' if server.tls else 'ws'}://{server.host}:{server.port}{server.path}",
                additional_headers={"Authorization": f"Api-Key {server.key}"} if server.key else None,
                proxy=None if server.is_local else True,
                compression=None,
                max_size=MOST_REPLY_BYTES,
                open_timeout=None,
                ping_interval=None,  # a server answers none while its model runs
                close_timeout=_CLOSE_S,
                logger=_NO_LOG,
            )
        except (OSError, ValueError, ImportError, WebSocketException) as error:
            raise self._not_opened(error) from None

    async def send(self, env: int, frame: bytes) -> None:
        """Send a request."""
        try:
            await self._connections[env].send(frame)
        except ConnectionClosed as error:
            raise self._closed(error) from None

    async def receive(self, env: int) -> dict[Any, Any]:
        """The next reply, which is a map in both protocols. Text is how openpi reports an error."""
        server = self._server
        try:
            frame = await self._connections[env].recv()
        except ConnectionClosed as error:
            raise self._closed(error) from None
        if isinstance(frame, str):
            raise server.error(f"reported an error:\n{server.quote(frame)}")
        reply = codec.unpack(server, frame)
        if not isinstance(reply, dict):
            raise server.error(f"sent a {type(reply).__name__}, and no map. {server.doubt}")
        return reply

    async def _gather(self, jobs: Sequence[Job[T]], is_greeting: bool) -> list[T]:
        server = self._server
        patience = server.connect_timeout if is_greeting else server.timeout
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            waiting = set(tasks)
            while waiting:
                done, waiting = await asyncio.wait(waiting, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
                if not done:
                    raise server.no_greeting() if is_greeting else server.too_slow()
                for task in done:
                    task.result()
            return [task.result() for task in tasks]
        finally:
            await _cancel(tasks)

    async def _wind_up(self, politely: bool) -> None:
        await _cancel([task for task in asyncio.all_tasks() if task is not asyncio.current_task()])
        connections = list(self._connections.values())
        self._connections = {}
        if not politely:
            for connection in connections:
                connection.transport.abort()
        await asyncio.gather(*(connection.close() for connection in connections))
        await asyncio.sleep(0)  # a transport whose handshake was cancelled closes its socket in the next round

    def _not_opened(self, error: Exception) -> ServerError:
        server = self._server
        if isinstance(error, InvalidStatus):
            status = error.response.status_code
            if status in (401, 403):
                return server.error(
                    f"refused the key, or wants one (HTTP {status}). Set {KEY_VARIABLE} or {KEY_OPTION}."
                )
            return server.error(f"answered with HTTP {status}, and opened no WebSocket. {server.doubt}")
        if isinstance(error, InvalidMessage):
            return server.error(f"opened no WebSocket. {server.doubt} Does it need tls=true?")
        return server.error(f"cannot be reached: {server.quote(error) or type(error).__name__}")

    def _closed(self, error: ConnectionClosed | None) -> ServerError:
        server = self._server
        if error and error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG and not error.rcvd_then_sent:
            return server.error(f"sent a reply of more than {MOST_REPLY_BYTES // 2**20} MiB.")
        reason = error.rcvd.reason if error and error.rcvd else ""
        return server.error(f"closed the connection. {server.quote(reason) or 'Has it stopped?'}")


async def _cancel(tasks: Sequence[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
