"""Stamps events and hands them to an observer."""

from __future__ import annotations

import logging
import os
import time
from typing import Any

from strands_robots.simulation.observers import SCHEMA_VERSION, RunPolicyEvent, RunPolicyObserver

logger = logging.getLogger(__name__)


class EventStream:
    """One episode's events."""

    def __init__(self, observer: RunPolicyObserver) -> None:
        self.failures = 0
        self._observer = observer
        self._run_id = os.urandom(16).hex()
        self._count = 0
        self._utc_offset = time.time_ns() - time.monotonic_ns()

    def emit(self, kind: type[RunPolicyEvent], **fields: Any) -> None:
        """Deliver the next event. The observer's exceptions are counted, and the first is logged."""
        now = time.monotonic_ns()
        event = kind(SCHEMA_VERSION, self._run_id, self._count, now, now + self._utc_offset, **fields)
        self._count += 1
        try:
            self._observer(event)
        except Exception:
            if not self.failures:
                logger.warning("The observer failed on %s.", kind.__name__, exc_info=True)
            self.failures += 1
