"""Runs checks in a worker process, so that a backend that crashes or hangs fails one check and not the run."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import logging
import os
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from strands_robots.conformance.catalogue import Check, all_checks
from strands_robots.conformance.results import CheckResult, Outcome
from strands_robots.conformance.runner import result_of, run_check
from strands_robots.core.errors import ArgumentError

_MOST_LOSSES_IN_A_ROW = 3
_EXIT_GRACE_S = 10


class _Lost(Exception):
    """The worker died or hung."""


class _Worker:
    """Takes a check's id on its standard input, and answers with a line of JSON."""

    def __init__(self, backend: str, options: Mapping[str, Any]) -> None:
        program = f"from {__name__} import serve; serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", program, backend, json.dumps(options)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            bufsize=1,
        )
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as answers:
            for line in answers:
                self._lines.put(line)
        self._lines.put("")

    def run(self, chosen: Check, timeout: float) -> CheckResult:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # if it is dead, the end of its output says so
            self._process.stdin.write(chosen.id + "\n")
        try:
            line = self._lines.get(timeout=timeout)
        except queue.Empty:
            raise _Lost(f"The backend hung: no answer in {timeout:g} s.") from None
        if not line:
            status = self._process.wait()
            raise _Lost(
                f"The backend ended its process, with {f'signal {-status}' if status < 0 else f'status {status}'}."
            )
        answer = json.loads(line)
        if "refusal" in answer:
            raise ArgumentError(answer["refusal"])
        return CheckResult.from_dict(answer)

    def close(self, grace: float) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(grace)
        self._process.kill()
        self._process.wait()


def run_isolated(
    backend: str, chosen: Sequence[Check], options: Mapping[str, Any], timeout: float
) -> Iterator[CheckResult]:
    """Yield each check's result. After several crashes or hangs in a row, the rest are not tried."""
    worker = None
    losses = 0
    grace = 0
    try:
        for item in chosen:
            if losses >= _MOST_LOSSES_IN_A_ROW:
                yield result_of(item, Outcome.NOT_RUN, f"The backend crashed or hung {losses} times in a row.")
                continue
            worker = worker or _Worker(backend, options)
            try:
                result = worker.run(item, timeout)
                losses = 0
            except _Lost as loss:
                worker.close(0)
                worker = None
                losses = losses + 1
                hint = f"Run it alone with --only {item.id}, with PYTHONFAULTHANDLER=1."
                result = result_of(item, Outcome.FAILED, str(loss), hint=hint)
            yield result
        grace = _EXIT_GRACE_S
    finally:
        if worker:
            worker.close(grace)


def serve() -> None:
    """The worker's side. The backend gets neither of the two pipes."""
    backend = sys.argv.pop(1)
    options = json.loads(sys.argv.pop(1))
    logging.getLogger().addHandler(logging.NullHandler())  # checks provoke warnings on purpose
    with os.fdopen(os.dup(0)) as requests, os.fdopen(os.dup(1), "w", buffering=1) as answers:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        for line in requests:
            try:
                answer = dataclasses.asdict(run_check(backend, all_checks()[line.strip()], options))
            except ArgumentError as error:
                answer = {"refusal": str(error)}
            answers.write(json.dumps(answer) + "\n")
