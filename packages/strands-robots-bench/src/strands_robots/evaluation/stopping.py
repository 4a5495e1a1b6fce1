"""Makes SIGTERM and SIGHUP do what Ctrl-C does: stop, and keep what is finished."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import signal
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from strands_robots.core.files import STOP_SIGNALS

if TYPE_CHECKING:
    from strands_robots.simulation import SimEngine

_ECHO_S = 0.3
"""A terminal or a scheduler signals the supervisor too, which passes it on. That is no second request."""


@dataclasses.dataclass
class _Request:
    signal: int | None = None
    at: float = 0.0
    sim: SimEngine | None = None


_request = _Request()


def _handle(number: int, frame: object) -> None:
    is_first = _request.signal is None
    if not is_first and time.monotonic() - _request.at < _ECHO_S:
        return
    _request.signal = number
    _request.at = time.monotonic()
    if not (is_first and _stop_rollout()):
        raise KeyboardInterrupt
    with contextlib.suppress(OSError):  # after SIGHUP there is no terminal
        os.write(2, b"\nStopping after this step. Press Ctrl-C again not to wait.\n")  # print is not reentrant


def _stop_rollout() -> bool:
    """Whether one is taking steps, and has been asked to end."""
    sim = _request.sim
    if sim is None:
        return False
    from strands_robots.simulation import result_json  # not above, since `--help` needs no engine and no NumPy

    if not any(result_json(sim.list_policies_running()).get("steps", {}).values()):
        return False
    return bool(sim.stop_policy()["status"] == "success")


@contextlib.contextmanager
def signals_handled() -> Iterator[None]:
    """Around a command. Each of the signals raises `KeyboardInterrupt`, but for one that is ignored, as by `nohup`."""
    with contextlib.ExitStack() as stack:
        for number in STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, _handle))
        stack.callback(setattr, _request, "signal", None)
        yield


@contextlib.contextmanager
def handlers_kept() -> Iterator[None]:
    """Around a library that installs handlers of its own."""
    with contextlib.ExitStack() as stack:
        for number in STOP_SIGNALS:
            if signal.getsignal(number) is _handle:
                stack.callback(signal.signal, number, _handle)
        yield


@contextlib.contextmanager
def at_next_step(sim: SimEngine) -> Iterator[None]:
    """Meanwhile, the first signal ends this engine's rollout at its next step. A second one does not wait."""
    _request.sim = sim
    try:
        yield
    finally:
        _request.sim = None


def is_asked() -> bool:
    """Whether a signal has come."""
    return _request.signal is not None


def raise_if_asked() -> None:
    """Begin nothing new after a signal."""
    if is_asked():
        raise KeyboardInterrupt


def exit_status() -> int:
    """As a shell gives it: 130 after Ctrl-C, and 143 after SIGTERM."""
    return 128 + (_request.signal or signal.SIGINT)
