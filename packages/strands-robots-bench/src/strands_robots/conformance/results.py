"""What one check found."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any


class Outcome(enum.StrEnum):
    """How a check ended."""

    PASSED = "passed"
    FAILED = "failed"
    REFUSED = "refused"
    """The backend does not claim a model feature that the check uses, and refused the model by that name."""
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
    features: tuple[str, ...] = ()
    """The model features that the check is about."""
    refused: tuple[str, ...] = ()
    """The model features for which the backend refused the check's model."""
    traceback: str = ""
    """Of the exception that made it fail, if one did."""

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> CheckResult:
        """Read a result back.

        Args:
            fields: What `dataclasses.asdict` made of it.
        """
        typed: dict[str, Any] = {
            "capabilities": tuple(fields["capabilities"]),
            "features": tuple(fields.get("features", ())),
            "refused": tuple(fields.get("refused", ())),
            "outcome": Outcome(fields["outcome"]),
            "measurements": tuple(Measurement(**m) for m in fields["measurements"]),
        }
        return cls(**fields | typed)

    def __str__(self) -> str:
        details = (("Contract", self.clause), ("Found", self.message), ("Hint", self.hint))
        lines = [f"{self.id}: {self.outcome}", *(f"  {label}: {text}" for label, text in details if text)]
        return "\n".join([*lines, *(f"    {line}" for line in self.traceback.splitlines())])
