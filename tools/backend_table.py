"""Writes the backend by capability table in docs/backends.md from the conformance reports.

uv run tools/backend_table.py
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from strands_robots.conformance import Outcome, Report, check

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/backends.md"
BACKENDS = {
    "MuJoCo": "mujoco",
    "Newton": "newton",
    "Isaac, with the test driver: **Kit not yet run**": "isaac_drivers:UsdEngine",
    "Drone example": "drone_sim:DroneEngine",
}
_TABLE = re.compile(r"^\| Capability \|.*?\n(?!\|)", re.MULTILINE | re.DOTALL)


def _cell(outcomes: Counter[Outcome]) -> str:
    parts = [f"{count} {outcome}" for outcome, count in sorted(outcomes.items()) if outcome is not Outcome.UNSUPPORTED]
    return ", ".join(parts) or "no"


def with_table(page: str, reports: Mapping[str, Report]) -> str:
    """The page with its table made from these reports."""
    results = [report.results for report in reports.values()]
    rows = [["Capability", *reports], ["---"] * (len(reports) + 1)]
    for capability in sorted({name for result in results[0] for name in result.capabilities}):
        cells = (_cell(Counter(r.outcome for r in column if capability in r.capabilities)) for column in results)
        rows.append([f"`{capability}`", *cells])
    rows.append([f"All {len(results[0])} checks", *(_cell(Counter(r.outcome for r in column)) for column in results)])
    return _TABLE.sub("".join(f"| {' | '.join(row)} |\n" for row in rows), page, count=1)


if __name__ == "__main__":
    sys.path += [str(ROOT / "examples/drone"), str(ROOT / "tests")]
    PAGE.write_text(with_table(PAGE.read_text(), {label: check(name) for label, name in BACKENDS.items()}))
