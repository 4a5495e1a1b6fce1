"""Writes a report for a README and for a CI server."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from strands_robots.conformance.results import CheckResult, Outcome

_JUNIT_ELEMENTS = {
    Outcome.FAILED: "failure",
    Outcome.NOT_RUN: "error",
    Outcome.UNSUPPORTED: "skipped",
    Outcome.KNOWN_FAILURE: "skipped",
}
_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def tally(results: Iterable[CheckResult]) -> str:
    """Such as `7 passed, 1 failed`."""
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in Outcome if counts[outcome])


def feature_outcomes(results: Iterable[CheckResult]) -> dict[str, str]:
    """For each model feature that was checked: `simulated`, `refused`, `wrong` or `not checked`."""
    outcomes: defaultdict[str, set[Outcome]] = defaultdict(set)
    for result in results:
        for feature in result.features:
            is_for_another = result.outcome is Outcome.REFUSED and feature not in result.refused
            outcomes[feature].add(Outcome.UNSUPPORTED if is_for_another else result.outcome)
    words = {
        Outcome.FAILED: "wrong",
        Outcome.KNOWN_FAILURE: "wrong",
        Outcome.PASSED: "simulated",
        Outcome.REFUSED: "refused",
    }
    return {
        feature: next((word for outcome, word in words.items() if outcome in found), "not checked")
        for feature, found in sorted(outcomes.items())
    }


def _plain(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return re.sub(r"([\\`*_\[\]<>|#~&!$])", r"\\\1", " ".join(text.split()))


def markdown(verdict: str, results: Sequence[CheckResult]) -> str:
    """The verdict, the checks by group, the model features, and what did not pass."""
    groups: defaultdict[str, list[CheckResult]] = defaultdict(list)
    for result in results:
        groups[result.id.partition(".")[0]].append(result)
    lines = ["## Conformance", "", _plain(verdict), "", "| Checks | Outcome |", "|---|---|"]
    lines += [f"| `{group}` | {tally(own)} |" for group, own in groups.items()]
    features = feature_outcomes(results)
    if features:
        lines += ["", "| Model features | |", "|---|---|"]
        for word in sorted(set(features.values()), reverse=True):
            lines.append(f"| {word} | {', '.join(f'`{name}`' for name in features if features[name] == word)} |")
    troubles = [r for r in results if r.outcome in (Outcome.FAILED, Outcome.KNOWN_FAILURE, Outcome.NOT_RUN)]
    if troubles:
        lines += ["", "| Check | Outcome | Found | Hint |", "|---|---|---|---|"]
        lines += [f"| `{r.id}` | {r.outcome} | {_plain(r.message)} | {_plain(r.hint)} |" for r in troubles]
    return "\n".join(lines) + "\n"


def junit(backend: str, results: Sequence[CheckResult]) -> str:
    """One test suite, with a test case for each check."""
    kinds = Counter(_JUNIT_ELEMENTS.get(result.outcome) for result in results)
    counts = {
        "tests": len(results),
        "failures": kinds["failure"],
        "errors": kinds["error"],
        "skipped": kinds["skipped"],
    }
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", {key: str(count) for key, count in counts.items()}, name=backend)
    suite.set("time", f"{sum(result.seconds for result in results):.3f}")
    for result in results:
        group, _, name = result.id.partition(".")
        case = SubElement(suite, "testcase", classname=group, name=name, time=f"{result.seconds:.3f}")
        if kind := _JUNIT_ELEMENTS.get(result.outcome):
            SubElement(case, kind, message=result.message).text = str(result)
    indent(root)
    return _NOT_IN_XML.sub("\ufffd", tostring(root, encoding="unicode")) + "\n"
