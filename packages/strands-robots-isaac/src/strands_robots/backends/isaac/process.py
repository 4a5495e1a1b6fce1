"""Starts, calls and ends worker processes. Kit takes long to start, so an idle one is kept a while for re-use."""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

from strands_robots.backends.isaac.worker.wire import Channel, open_pipe
from strands_robots.core.errors import MissingPackageError, StateError, UnavailableError

KIT_DRIVER = "strands_isaac_worker.kit:start"
IDLE_S = 60.0
_PROGRAM = Path(__file__).parent / "worker/main.py"
_LOG_TAIL_BYTES = 4000
_EXIT_GRACE_S = 5.0
_LICENCE = (
    "Isaac Sim's licence has not been accepted, and only you can accept it. Run `{python} -c 'import isaacsim'` in a "
    "terminal to read it and answer; or, if you agree to it, set OMNI_KIT_ACCEPT_EULA=YES."
)


class WorkerError(StateError):
    """The worker failed a call, died or hung. `details` has a `code` and the end of its `log`."""


def not_installed(python: str) -> MissingPackageError:
    """The error for an interpreter that has no Isaac Sim."""
    return MissingPackageError(
        f"Isaac Sim is not installed for {python}. On a machine with an RTX GPU, install 'isaacsim[all,extscache]' 6.2 "
        "from NVIDIA in a Python 3.12 environment, as https://docs.isaacsim.omniverse.nvidia.com describes. Name that "
        "environment's interpreter with the option python= or the variable STRANDS_ROBOTS_ISAAC_PYTHON."
    )


class Worker:
    """One process with one driver, reached over two private pipes. One thread at a time may call it."""

    def __init__(self, python: str, driver: str, start_timeout: float, gpu: int = 0) -> None:
        self.kind = python, driver, gpu
        self.timeout = start_timeout
        self.reusable = True
        self._loss: WorkerError | None = None
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        (requests, outgoing) = open_pipe()
        (incoming, replies) = open_pipe()
        (lifeline, self._lifeline) = os.pipe()
        self._channel = Channel(incoming, outgoing, patient=False)
        try:
            self.process = subprocess.Popen(
                [python, "-P", "-u", _PROGRAM, str(requests), str(replies)],
                stdin=subprocess.DEVNULL,  # so that the licence prompt ends at once, unanswered
                stdout=self._log,
                stderr=subprocess.STDOUT,
                pass_fds=(requests, replies, lifeline),
                start_new_session=True,
            )
            _kill_group_when_closed(lifeline, self.process.pid)
        except OSError as error:
            self._close_files()
            raise UnavailableError(f"{python} could not be started: {error.strerror}.") from None
        finally:
            for descriptor in (requests, replies, lifeline):
                os.close(descriptor)
        self._start(driver, gpu)

    def _start(self, driver: str, gpu: int) -> None:
        try:
            self.call("start", driver, gpu)
        except WorkerError as error:
            self.close(0)
            if error.details.get("missing_module") == "isaacsim":
                raise not_installed(self.kind[0]) from None
            if "EULA" in error.details.get("cause", ""):
                raise UnavailableError(_LICENCE.format(python=self.kind[0])) from None
            raise

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the driver. Arguments and results are JSON values and arrays."""
        if self._loss:
            raise self._loss
        try:
            self._channel.send([method, arguments], self.timeout)
            failure, result = self._channel.receive(self.timeout)
        except TimeoutError:
            raise self._lose("worker_timeout", f"gave no answer to {method} in {self.timeout:g} s") from None
        except (EOFError, BrokenPipeError):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(_EXIT_GRACE_S)
            status = self.process.returncode or 0
            how = f"signal {-status}" if status < 0 else f"status {status}"
            raise self._lose("worker_died", f"ended during {method}, with {how}") from None
        except BaseException:  # an interrupt: the answer would be taken for the next call's
            self._lose("worker_interrupted", f"was interrupted during {method}")
            raise
        if failure:
            self.reusable = False
            raise self._error("worker_failed", f"failed in {method}: {failure['cause']}", **failure)
        return result

    def _error(self, code: str, what: str, **details: Any) -> WorkerError:
        size = os.fstat(self._log.fileno()).st_size
        log = os.pread(self._log.fileno(), _LOG_TAIL_BYTES, max(0, size - _LOG_TAIL_BYTES)).decode(errors="replace")
        ending = f" Its log ends:\n{log.rstrip()}" if log.strip() else ""
        return WorkerError(f"The Isaac Sim worker {what}.{ending}", code=code, log=log, **details)

    def _lose(self, code: str, what: str) -> WorkerError:
        error = self._error(code, f"{what}. To start another, destroy the world and create it again")
        self.close(0)
        self._loss = error
        return error

    def close(self, grace: float = _EXIT_GRACE_S) -> None:
        """Let it shut down for a moment, and then kill it with all that it started."""
        if self._loss is None:
            self._loss = WorkerError("The Isaac Sim worker was closed.", code="worker_closed")
            self.reusable = False
            self._channel.hang_up()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self._close_files()

    def _close_files(self) -> None:
        self._channel.close()
        self._log.close()
        os.close(self._lifeline)


def _kill_group_when_closed(read_end: int, group: int) -> None:
    """Have the kernel kill a process group when the pipe's other end closes, as it does however we die.

    A watchdog thread would need the worker's interpreter lock, which a hung simulator holds.
    """
    import fcntl

    fcntl.fcntl(read_end, fcntl.F_SETOWN, -group)
    fcntl.fcntl(read_end, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(read_end, fcntl.F_SETFL, os.O_ASYNC)


_idle: dict[Worker, threading.Timer] = {}


def borrow(python: str, driver: str, gpu: int, start_timeout: float, call_timeout: float) -> Worker:
    """An idle worker of that kind, or else a new one. `gpu` is the CUDA index of the one that it renders on."""
    for worker in list(_idle):
        if worker.kind == (python, driver, gpu) and _take(worker):
            if worker.process.poll() is None:
                break
            worker.close(0)
    else:
        worker = Worker(python, driver, start_timeout, gpu)
    worker.timeout = call_timeout
    return worker


def give_back(worker: Worker) -> None:
    """Keep a sound worker for `IDLE_S`, and close any other."""
    if not worker.reusable or not threading.main_thread().is_alive():
        worker.close()
        return
    timer = _idle[worker] = threading.Timer(IDLE_S, _retire, [worker])
    timer.daemon = True
    timer.start()


def _take(worker: Worker) -> bool:
    """Popping is atomic, so no lock is needed; garbage collection may give a worker back while one is held."""
    timer = _idle.pop(worker, None)
    if timer:
        timer.cancel()
    return timer is not None


def _retire(worker: Worker) -> None:
    if _take(worker):
        worker.close()


@atexit.register
def close_idle() -> None:
    """End every worker that no world is using."""
    for worker in list(_idle):
        _retire(worker)
