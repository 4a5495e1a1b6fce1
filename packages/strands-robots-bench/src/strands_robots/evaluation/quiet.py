"""Silences a report's warnings, for those who give them in a summary of their own."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterator


@contextlib.contextmanager
def quiet_reports() -> Iterator[None]:
    """They are logged again afterwards."""
    logger = logging.getLogger("strands_robots.simulation.policy_runner._reports")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
