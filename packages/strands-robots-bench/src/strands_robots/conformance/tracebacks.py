"""Finds the exception behind a failed check, and the backend's own line in it."""

from __future__ import annotations

import contextlib
import inspect
import logging
import traceback
from collections.abc import Iterator
from pathlib import Path

from strands_robots.simulation import PhysicsEngine, SimEngine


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


def backend_line(error: BaseException, backend: type[SimEngine]) -> str | None:
    """Where the exception last passed through the backend's own files, such as `physics.py, line 7, in step`."""
    own = [cls for cls in backend.__mro__ if cls not in PhysicsEngine.__mro__ and issubclass(cls, SimEngine)]
    files = [Path(name) for cls in own if (name := getattr(inspect.getmodule(cls), "__file__", None))]
    places = [file.parent if (file.parent / "__init__.py").exists() else file for file in files]
    if error.__cause__ and (line := backend_line(error.__cause__, backend)):
        return line
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if any(Path(frame.filename).is_relative_to(place) for place in places):
            return f"{Path(frame.filename).name}, line {frame.lineno}, in {frame.name}"
    return None
