"""A ZeroMQ request socket that notices when its server goes."""

from __future__ import annotations

import zmq
from zmq.utils.monitor import recv_monitor_message

from strands_robots.providers.servers.address import MOST_REPLY_BYTES, Server, ServerError


class RequestSocket:
    """It connects on first use, and once only.

    Left alone, ZeroMQ would wait for a dead server for ever, and go on with whichever took its port.
    """

    def __init__(self, server: Server) -> None:
        self._server = server
        self._context: zmq.Context[zmq.Socket[bytes]] | None = None

    def request(self, frame: bytes) -> bytes:
        """The reply."""
        try:
            if self._context is None:
                self._connect()
            return self._exchange(frame)
        except BaseException:
            self.close()  # a request socket that waits for a reply can do nothing else
            raise

    def close(self) -> None:
        """End the connection and ZeroMQ's threads. `request` may begin anew."""
        if self._context is not None:
            self._context.destroy(linger=0)
            self._context = None

    def _connect(self) -> None:
        server = self._server
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.REQ)
        self._socket.setsockopt(zmq.MAXMSGSIZE, MOST_REPLY_BYTES)
        self._socket.setsockopt(zmq.IPV6, server.host.startswith("["))
        self._socket.setsockopt(zmq.RECONNECT_IVL, 2**30)  # -1 would also hide a name that does not resolve
        self._events = self._socket.get_monitor_socket(
            zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_CONNECT_RETRIED | zmq.EVENT_DISCONNECTED
        )
        try:
            self._socket.connect(f"tcp://{server.host}:{server.port}")
        except zmq.ZMQError as error:
            raise server.error(f"cannot be reached: {server.quote(error)}") from None
        if not server.wait(lambda seconds: self._events.poll(_milliseconds(seconds)), server.connect_timeout):
            raise server.no_greeting()
        event = recv_monitor_message(self._events)["event"]
        if event == zmq.EVENT_CONNECT_RETRIED:
            raise server.error("cannot be reached: nothing listens there, or the host is unknown.")
        if event == zmq.EVENT_DISCONNECTED:
            raise server.error(f"closed the connection without ZeroMQ's greeting. {server.doubt}")

    def _exchange(self, frame: bytes) -> bytes:
        try:
            self._socket.send(frame, zmq.NOBLOCK)
        except zmq.Again:
            raise self._closed() from None
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._events, zmq.POLLIN)
        if not self._server.wait(lambda seconds: poller.poll(_milliseconds(seconds)), self._server.timeout):
            raise self._server.too_slow()
        if not self._socket.poll(0):
            raise self._closed()
        return b"".join(self._socket.recv_multipart())

    def _closed(self) -> ServerError:
        limit = MOST_REPLY_BYTES // 2**20
        return self._server.error(f"closed the connection, or sent a reply of more than {limit} MiB. Has it stopped?")


def _milliseconds(seconds: float) -> int:
    return max(1, round(1000 * seconds))
