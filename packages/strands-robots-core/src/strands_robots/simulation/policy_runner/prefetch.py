"""Computes the next chunk while the present one is still being applied."""

from __future__ import annotations

import math
import threading
import time
from typing import Any

from strands_robots.core.errors import StateError
from strands_robots.policies import Observation
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.policy_runner.session import Session

_POLL_S = 0.02


class Prefetch:
    """One query of the policy, on a thread that cannot hold up the process's exit."""

    def __init__(self, session: Session, observation: Observation, delay: int) -> None:
        self.observation = observation
        self.delay = delay
        """How many actions are applied between the observation and the chunk's first."""
        self._session, self._started = session, time.monotonic()
        self._chunk: list[Any] = []
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._query, name="strands-robots inference", daemon=True)
        self._thread.start()

    def _query(self) -> None:
        try:
            self._chunk = self._session.query(self.observation, self.delay)
        except BaseException as error:
            self._error = error

    def take(self, claim: Claim, *, needed: bool = True) -> list[Any]:
        """The chunk. The world waits for it; a rollout that is stopped meanwhile gets none.

        An episode's last is not `needed`, and is waited for so that the policy is not reset under it.
        """
        timeout = self._session.settings.inference_timeout or math.inf
        if needed and self.delay:
            self._session.inference.prefetches["blocks" if self._thread.is_alive() else "hits"] += 1
        while self._thread.is_alive():
            if claim.stopped:
                return []
            if time.monotonic() - self._started > timeout:
                raise StateError(f"The policy gave no chunk within rtc_inference_timeout_s = {timeout:g} s.")
            self._thread.join(_POLL_S)
        if self._error:
            raise self._error
        return self._chunk
