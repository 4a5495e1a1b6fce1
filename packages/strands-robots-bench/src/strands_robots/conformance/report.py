"""What the kit found."""

from __future__ import annotations

import dataclasses
import enum
from collections import Counter
from dataclasses import dataclass
from typing import Any


class Outcome(enum.StrEnum):
    """How a check ended."""

    PASSED = "passed"
    FAILED = "failed"
    UNSUPPORTED = "unsupported"
    """The backend does not claim what the check needs."""
    KNOWN_FAILURE = "known failure"
    """It failed, and the backend lists it in `KNOWN_FAILURES`. If it passes, that is a failure."""
    NOT_RUN = "could not run here"
    """The machine lacks something. It proves nothing, so the report is not `ok`."""


@dataclass(frozen=True)
class Measurement:
    """One comparison. A tolerance of None means that the two must be equal."""

    what: str
    measured: Any
    expected: Any
    tolerance: float | None
    within: bool

    def __str__(self) -> str:
        slack = "" if self.tolerance is None else f" ± {self.tolerance:.3g}"
        return f"{self.what}: measured {self.measured!r}, expected {self.expected!r}{slack}"


@dataclass(frozen=True)
class CheckResult:
    """One check on one backend. `hint` is the likely cause, and is given only for a failure."""

    id: str
    clause: str
    capabilities: tuple[str, ...]
    outcome: Outcome
    message: str = ""
    hint: str = ""
    measurements: tuple[Measurement, ...] = ()
    seconds: float = 0.0

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> CheckResult:
        """Read a result back.

        Args:
            fields: What `dataclasses.asdict` made of it.
        """
        typed: dict[str, Any] = {
            "capabilities": tuple(fields["capabilities"]),
            "outcome": Outcome(fields["outcome"]),
            "measurements": tuple(Measurement(**m) for m in fields["measurements"]),
        }
        return cls(**fields | typed)

    def __str__(self) -> str:
        details = (("Contract", self.clause), ("Found", self.message), ("Hint", self.hint))
        return "\n".join([f"{self.id}: {self.outcome}", *(f"  {label}: {text}" for label, text in details if text)])


@dataclass(frozen=True)
class Report:
    """Every check's result."""

    backend: str
    results: tuple[CheckResult, ...]

    @property
    def failures(self) -> list[CheckResult]:
        """The checks that failed."""
        return [result for result in self.results if result.outcome is Outcome.FAILED]

    @property
    def counts(self) -> dict[str, int]:
        """How many checks had each outcome."""
        counted = Counter(result.outcome for result in self.results)
        return {outcome.value: counted[outcome] for outcome in Outcome}

    @property
    def ok(self) -> bool:
        """Whether nothing failed, and nothing was left unrun."""
        return not self.failures and not self.counts[Outcome.NOT_RUN]

    def to_dict(self) -> dict[str, Any]:
        """The report as plain JSON values."""
        results = [dataclasses.asdict(result) for result in self.results]
        return {"backend": self.backend, "ok": self.ok, "counts": self.counts, "results": results}

    def __str__(self) -> str:
        shown = [str(r) for r in self.results if r.outcome in (Outcome.FAILED, Outcome.KNOWN_FAILURE)]
        reasons = Counter(r.message for r in self.results if r.outcome is Outcome.NOT_RUN)
        shown += [f"{count} checks could not run here: {reason}" for reason, count in reasons.items()]
        totals = ", ".join(f"{count} {outcome}" for outcome, count in self.counts.items() if count)
        return "\n".join([*shown, f"{self.backend} {'conforms' if self.ok else 'is not proved'}: {totals}."])
