"""Finds the exception behind a failed check, and the backend's own line in it."""

from __future__ import annotations

import contextlib
import logging
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path


class _Collector(logging.Handler):
    """It passes on to the root logger what would have reached that anyway."""

    def __init__(self, least_passed_on: int) -> None:
        super().__init__()
        self._least_passed_on = least_passed_on
        self.errors: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.errors.append(record.exc_info[1])
        if record.levelno >= self._least_passed_on:
            logging.getLogger().handle(record)


@contextlib.contextmanager
def logged_errors() -> Iterator[list[BaseException]]:
    """The exceptions that core turns into error results meanwhile. It logs each, with its traceback."""
    logger = logging.getLogger("strands_robots")
    collector = _Collector(logger.getEffectiveLevel())
    level = logger.level
    propagates = logger.propagate
    logger.addHandler(collector)
    logger.setLevel(logging.DEBUG)
    logger.propagate = False
    try:
        yield collector.errors
    finally:
        logger.propagate = propagates
        logger.setLevel(level)
        logger.removeHandler(collector)


def _foreign_package(module: str) -> str | None:
    """The package of a module that is neither core, nor the kit, nor a library that those call."""
    if module.startswith("strands_robots.backends."):
        return ".".join(module.split(".")[:3])
    package = module.partition(".")[0]
    return None if package in {"strands_robots", "numpy", "mujoco", *sys.stdlib_module_names} else package


def backend_line(error: BaseException) -> str | None:
    """Where the exception last passed through the backend's package, such as `physics.py, line 7, in step`.

    The backend is the first foreign code that was called.
    """
    if error.__cause__ and (line := backend_line(error.__cause__)):
        return line
    backend = None
    line = None
    for frame, number in traceback.walk_tb(error.__traceback__):
        package = _foreign_package(frame.f_globals.get("__name__", ""))
        backend = backend or package
        if backend and package == backend:
            line = f"{Path(frame.f_code.co_filename).name}, line {number}, in {frame.f_code.co_name}"
    return line
