"""Writes the tables of capabilities and of model features in docs/backends.md from the conformance reports.

uv run tools/backend_table.py
"""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from strands_robots.conformance import Outcome, Report, check
from strands_robots.engine.features import FEATURES

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs/backends.md"
BACKENDS = {
    "MuJoCo": "mujoco",
    "Newton": "newton_as_device:DeviceLikeEngine",
    "PhysX": "physx",
    "Isaac, with the test driver: **Kit not yet run**": "isaac_drivers:UsdEngine",
    "Drone example": "drone_sim:DroneEngine",
}
_WORDS = {"simulated": "yes", "refused": "no"}


def _cell(outcomes: Counter[Outcome]) -> str:
    parts = [f"{count} {outcome}" for outcome, count in sorted(outcomes.items()) if outcome is not Outcome.UNSUPPORTED]
    return ", ".join(parts) or "no"


def _capability_rows(reports: Mapping[str, Report]) -> list[list[str]]:
    results = [report.results for report in reports.values()]
    rows = [["Capability", *reports], ["---"] * (len(reports) + 1)]
    for capability in sorted({name for result in results[0] for name in result.capabilities}):
        cells = (_cell(Counter(r.outcome for r in column if capability in r.capabilities)) for column in results)
        rows.append([f"`{capability}`", *cells])
    rows.append([f"All {len(results[0])} checks", *(_cell(Counter(r.outcome for r in column)) for column in results)])
    return rows


def _feature_rows(reports: Mapping[str, Report]) -> list[list[str]]:
    """A backend that reads no model files has no column."""
    columns = {label.partition(",")[0]: report.features for label, report in reports.items()}
    columns = {label: found for label, found in columns.items() if "simulated" in found.values()}
    rows = [["Feature", "What it is", *columns], ["---"] * (len(columns) + 2)]
    for name, feature in FEATURES.items():
        cells = (_WORDS.get(found[name], found[name]) for found in columns.values())
        rows.append([f"`{name}`", feature.description, *cells])
    return rows


def with_tables(page: str, reports: Mapping[str, Report]) -> str:
    """The page with its tables made from these reports."""
    for rows in (_capability_rows(reports), _feature_rows(reports)):
        table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
        page = re.sub(rf"^\| {rows[0][0]} \|.*?\n(?!\|)", table, page, count=1, flags=re.MULTILINE | re.DOTALL)
    return page


if __name__ == "__main__":
    sys.path += [str(ROOT / "examples/drone"), str(ROOT / "tests")]
    PAGE.write_text(with_tables(PAGE.read_text(), {label: check(name) for label, name in BACKENDS.items()}))
