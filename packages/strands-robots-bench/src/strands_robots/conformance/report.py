"""What the whole kit found."""

from __future__ import annotations

import dataclasses
from collections import Counter
from dataclasses import dataclass
from typing import Any

from strands_robots.conformance import formats
from strands_robots.conformance.results import CheckResult, Outcome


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
        summary = {"backend": self.backend, "ok": self.ok, "counts": self.counts, "features": self.features}
        return {**summary, "results": results}

    @property
    def features(self) -> dict[str, str]:
        """For each model feature that a check is about: `simulated`, `refused`, `wrong` or `not checked`."""
        return formats.feature_outcomes(self.results)

    def to_markdown(self) -> str:
        """The report as a section for a README. It has no times or paths, so it changes only with the outcomes."""
        return formats.markdown(self._verdict(), self.results)

    def to_junit(self) -> str:
        """The report as JUnit XML. A refusal passes, and a known failure is skipped."""
        return formats.junit(self.backend, self.results)

    def _verdict(self) -> str:
        return f"{self.backend} {'conforms' if self.ok else 'is not proved'}: {formats.tally(self.results)}."

    def __str__(self) -> str:
        shown = [str(r) for r in self.results if r.outcome in (Outcome.FAILED, Outcome.KNOWN_FAILURE)]
        reasons = Counter(r.message for r in self.results if r.outcome is Outcome.NOT_RUN)
        shown += [f"{count} checks could not run here: {reason}" for reason, count in reasons.items()]
        return "\n".join([*shown, self._verdict()])
