"""Shows a world in Foxglove: live over a WebSocket, or as an MCAP file."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, missing_package
from strands_robots.core.files import whole_file
from strands_robots.simulation.viewer import TakeSnapshot

try:
    import foxglove
except ImportError as error:
    raise missing_package("foxglove", "strands-robots-bench[foxglove]") from error

from strands_robots.foxglove.topics import Topics

__all__ = ["FoxgloveViewer"]

logger = logging.getLogger(__name__)

DEFAULT_PORT = 8765
_POSE_PERIOD_S = 1 / 30
_IMAGE_PERIOD_S = 1 / 10
_IMAGE_SHARE = 0.1
"""The most of the wall clock that a live client's cameras may take from the simulation."""
_BACKLOG = 128  # messages for each client; the oldest are dropped


class FoxgloveViewer:
    """Core's `Viewer`. The options are `host`, `port`, `mcap` (a new file) and `serve`."""

    def __init__(self, options: Mapping[str, Any], look: TakeSnapshot) -> None:
        given = checks.mapping("foxglove", options, ("host", "port", "mcap", "serve"))
        host = checks.name("foxglove host", given.get("host", "127.0.0.1"))
        port = checks.optional(checks.integer, "foxglove port", given.get("port"), 0, 65535)
        mcap = checks.optional(checks.path, "foxglove mcap", given.get("mcap"))
        serves = checks.flag("foxglove serve", given.get("serve", True))
        self.url: str | None = None
        self.link: str | None = None
        self.follows_steps = mcap is not None
        self._look = look
        self._start_ns = time.time_ns()
        self._seconds = 0.0
        self._poses_due = self._images_due = 0.0
        self._live = Topics()
        self._file = Topics()
        with contextlib.ExitStack() as self._open:
            if serves:
                self._serve(host, port)
            if mcap:
                try:
                    mcap.parent.mkdir(parents=True, exist_ok=True)
                    if mcap.exists():
                        raise FileExistsError("it is there already")
                    partial = self._open.enter_context(whole_file(mcap))
                    self._open.enter_context(foxglove.open_mcap(str(partial), context=self._file.context))
                except OSError as error:
                    raise ArgumentError(f"{mcap} cannot be written as a new file: {error}") from None
            self._open = self._open.pop_all()

    def _serve(self, host: str, port: int | None) -> None:
        """With no port given, the usual one, or else any that is free."""
        topics = self._live
        stop = threading.Event()
        for candidate in (DEFAULT_PORT, 0) if port is None else (port,):
            try:
                server = foxglove.start_server(
                    name="strands-robots",
                    host=host,
                    port=candidate,
                    context=topics.context,
                    server_listener=topics,
                    message_backlog_size=_BACKLOG,
                )
                break
            except (RuntimeError, OSError) as error:
                cause = error
        else:
            raise ArgumentError(f"Foxglove cannot listen on {host}:{candidate}. {cause}")
        self._open.callback(server.stop)
        self.url = f"ws://{f'[{host}]' if ':' in host else host}:{server.port}"
        self.link = f"foxglove://open?ds=foxglove-websocket&ds.url={quote(self.url, safe='')}"
        thread = threading.Thread(
            target=self._broadcast, args=(topics, stop), name="strands-robots foxglove", daemon=True
        )
        thread.start()
        self._open.callback(lambda: None if thread is threading.current_thread() else thread.join())
        self._open.callback(stop.set)

    def _broadcast(self, topics: Topics, stop: threading.Event) -> None:
        """It looks at the world by the wall clock, on a thread of its own, so no rollout ever waits for a client."""
        images_due = 0.0
        while not stop.wait(_POSE_PERIOD_S):
            started = time.monotonic()
            try:
                if topics.publish(self._look, time.time_ns(), images=started >= images_due):
                    images_due = started + max(_IMAGE_PERIOD_S, (time.monotonic() - started) / _IMAGE_SHARE)
            except Exception:
                logger.warning("The Foxglove stream has stopped.", exc_info=True)
                return

    def offer(self, robots: list[str], cameras: list[str]) -> None:
        self._live.offer(robots, cameras)

    def stepped(self, seconds: float) -> None:
        """The file goes by simulated time, which here runs on through resets."""
        self._seconds += seconds
        if self._seconds >= self._poses_due:
            images = self._seconds >= self._images_due
            self._poses_due = max(self._poses_due + _POSE_PERIOD_S, self._seconds)
            self._images_due = max(self._images_due + _IMAGE_PERIOD_S * images, self._seconds * images)
            self._file.publish(self._look, self._start_ns + round(1e9 * self._seconds), images=images)

    def close(self) -> None:
        self._open.close()
