"""Computes the next chunk while the present one is still being applied."""

from __future__ import annotations

import math
import threading
import time
from typing import Any

from strands_robots.core.errors import StateError
from strands_robots.policies import Observation
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.policy_runner._bound_policy import BoundPolicy

_POLL_S = 0.02


class Prefetch:
    """One query of the policy, on a thread that cannot hold up the process's exit."""

    def __init__(self, policy: BoundPolicy, observation: Observation, delay: int) -> None:
        self.observation = observation
        self.delay = delay
        """How many actions are applied between the observation and the chunk's first."""
        self._policy = policy
        self._started = time.monotonic()
        self._chunk: list[Any] = []
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._query, name="strands-robots inference", daemon=True)
        self._thread.start()

    def _query(self) -> None:
        try:
            self._chunk = self._policy.query(self.observation, self.delay)
        except BaseException as error:
            self._error = error

    def take(self, claim: Claim) -> list[Any]:
        """The chunk, which is needed now. The report counts whether it was in time."""
        if self.delay:
            self._policy.inference.prefetches["blocks" if self._thread.is_alive() else "hits"] += 1
        return self.wait(claim)

    def wait(self, claim: Claim) -> list[Any]:
        """The chunk. The world waits for it; a rollout that is stopped meanwhile gets none."""
        timeout = self._policy.rollout.options.rtc_inference_timeout_s or math.inf
        while self._thread.is_alive():
            if claim.stopped:
                return []
            if time.monotonic() - self._started > timeout:
                raise StateError(f"The policy gave no chunk within rtc_inference_timeout_s = {timeout:g} s.")
            self._thread.join(_POLL_S)
        if self._error:
            raise self._error
        return self._chunk
