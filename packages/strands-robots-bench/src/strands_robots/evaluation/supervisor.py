"""Runs a command in a child process, so that someone is left to speak if a policy or an engine takes it down.

It imports nothing heavy, because it forks.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import mmap
import os
import re
import signal
import sys
import tempfile
from collections.abc import Callable
from typing import IO, NoReturn

_PR_SET_PDEATHSIG = 1
_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
_KEPT = "What it had finished is kept."

_verdict = mmap.mmap(-1, 2)
"""Shared with the supervisor: whether the command has said how it ended, and its status."""


def conclude(status: int) -> None:
    """Tell the supervisor that the user has been told all there is to tell."""
    _verdict[:] = bytes([1, status % 256])


def supervise(command: Callable[[], int]) -> NoReturn:
    """Exit with the command's status. If it never gave one, say what became of it."""
    if sys.platform != "linux":
        sys.exit(command())
    signals = [getattr(signal, name) for name in _PASSED_ON]
    with tempfile.TemporaryFile("w+", errors="replace") as crash:
        supervisor = os.getpid()
        signal.pthread_sigmask(signal.SIG_BLOCK, signals)  # until each side has its handlers
        child = os.fork()
        if not child:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
            _work(command, supervisor, crash)
        for number in signals:
            signal.signal(number, lambda number, _: _pass_on(child, number))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, signals)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if _verdict[0]:
            sys.exit(_verdict[1])
        crash.seek(0)
        message = f"\nerror: {_explain(status, crash.read())} {_KEPT}"  # a progress bar may have left its line open
        print(message, file=sys.stderr, flush=True)
    if status == -signal.SIGKILL:  # schedulers look for that
        signal.raise_signal(signal.SIGKILL)
    sys.exit(128 - status if status < 0 else status or 1)


def _pass_on(child: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.kill(child, number)


def _work(command: Callable[[], int], supervisor: int, crash: IO[str]) -> NoReturn:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != supervisor:  # it was killed just before
        os._exit(1)
    faulthandler.enable(os.dup(crash.fileno()), all_threads=False)
    try:
        status = command()
    except SystemExit as usage:  # from argparse
        status = usage.code if isinstance(usage.code, int) else 1
    except KeyboardInterrupt:  # before the command could take it
        print("Interrupted.", file=sys.stderr)
        status = 128 + signal.SIGINT
    conclude(status)
    sys.exit(status)


def _explain(status: int, stack: str) -> str:
    if status >= 0:
        return f"The policy or the engine ended the process, with status {status}, before the command was done."
    if status == -signal.SIGKILL:
        return "The process was killed. If you did not do that, it may have run out of memory: try a lower --num-envs."
    frames = re.findall(r'File "(.*)", line (\d+) in (.*)', stack)
    library = os.path.dirname(os.__file__)  # noqa: PTH120
    places = [f" in {name} ({file}, line {line})" for file, line, name in frames if not file.startswith(library)]
    return f"The process ended on a signal ({signal.strsignal(-status)}){''.join(places[:1])}."
