"""Ends a process whose evaluation hangs. Nothing gentler can stop a policy or an engine that never returns."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import threading
import time
from collections.abc import Callable, Iterator

from strands_robots.evaluation.supervisor import conclude
from strands_robots.simulation import SimEngine, result_json

DEFAULT_TIMEOUT_S = 900.0
_GRACE_S = 5.0


@contextlib.contextmanager
def watching(name: str, watch: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `watch` in a thread beside the block. It must return once the event that it gets is set."""
    done = threading.Event()
    thread = threading.Thread(target=watch, args=[done], name=f"strands-robots {name}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def watchdog(seconds: float, sim: SimEngine | None) -> contextlib.AbstractContextManager[None]:
    """Exit with status 1, showing every thread's place, if the block neither steps `sim` nor films it for that long."""

    def watch(done: threading.Event) -> None:
        last = None
        since = 0.0
        while not done.is_set():
            progress = result_json(sim.list_policies_running()) if sim else {}
            if progress != last:
                last = progress
                since = time.monotonic()
                faulthandler.dump_traceback_later(seconds + _GRACE_S, exit=True, file=2)  # needs no interpreter lock
            elif time.monotonic() - since > seconds:
                faulthandler.dump_traceback(2)
                os.write(2, f"error: Timed out: no step was taken for {seconds:g} s. See --timeout.\n".encode())
                conclude(1)
                os._exit(1)
            done.wait(min(1.0, seconds / 4))
        faulthandler.cancel_dump_traceback_later()

    return watching("watchdog", watch)
