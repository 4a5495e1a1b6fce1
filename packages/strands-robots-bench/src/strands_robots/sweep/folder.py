"""The folder of a sweep: `sweep.json`, `sweep.csv`, the page, and the nominal episodes."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation import stored
from strands_robots.evaluation.films import Film, films_on
from strands_robots.evaluation.folder import Output, as_json, require_own_page, results_in
from strands_robots.evaluation.log import check_setup
from strands_robots.evaluation.resume import CURE
from strands_robots.evaluation.stored import SWEEP
from strands_robots.sweep import text
from strands_robots.sweep.curves import Choices, Curve, Sweep
from strands_robots.sweep.levels import DIVERGED, MISS, SUCCESS, WON_AT_RESET, Level, Value
from strands_robots.sweep.page import render_page
from strands_robots.sweep.results import Fields, sweep_fields

TABLE = "sweep.csv"
NOMINAL = "nominal"
"""The folder of the nominal episodes, which is as `eval --out` leaves one."""
REPORT_KEYS = ("benchmark", "benchmark_version", "instruction", "robot_name", "policy", "engine", "seed")
"""Those of the nominal report that `sweep.json` repeats."""
_HEADER_KEYS = ("setup", "sha256", "versions", "engine_versions", *REPORT_KEYS)
_OUTCOMES = re.compile(f"[{SUCCESS}{MISS}{WON_AT_RESET}{DIVERGED}]*")


def holds_a_sweep(folder: Path) -> bool:
    """Whether it has the results of `sweep`."""
    return (folder / SWEEP).exists()


def take_over(output: Output, benchmark: str, *, overwrite: bool) -> Sweep | None:
    """The sweep that the folder holds, if it is to be resumed. Raises if it holds anything else."""
    root = output.root
    stored.require_kind(output.path, "a sweep")
    if overwrite:
        output.obsolete = [root / name for name in (SWEEP, TABLE, stored.PAGE) if (root / name).exists()]
        output.obsolete += results_in(root / NOMINAL, benchmark)
        return None
    require_own_page(root)
    if not holds_a_sweep(root):
        if (root / TABLE).exists():
            raise ArgumentError(f"{output.path / TABLE} is from no sweep that this folder holds. {CURE}")
        return None
    if not stored.holds_a_run(root / NOMINAL):
        raise ArgumentError(f"{output.path} has lost the nominal episodes of its sweep. {CURE}")
    try:
        return read_sweep(output.path)
    except ArgumentError as error:
        raise ArgumentError(f"{error} {CURE}") from None


def read_sweep(folder: Path) -> Sweep:
    """What was measured. All that follows from it is worked out again."""
    saved = stored.read_ours(folder / SWEEP, *_HEADER_KEYS, "nominal", "factors", "left_out", "warnings")
    with stored.as_damage(folder / SWEEP, (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)):
        sweep = Sweep(
            header={key: saved[key] for key in _HEADER_KEYS} | {"setup": check_setup(saved["setup"])},
            nominal=_outcomes(saved["nominal"]["outcomes"]),
            fingerprints=checks.names("fingerprints", saved["nominal"]["fingerprints"]),
            factors={key: _factor(factor) for key, factor in saved["factors"].items()},
            left_out=checks.mapping("left_out", saved["left_out"]),
            warnings=checks.names("warnings", saved["warnings"]),
        )
        text.describe(sweep_fields(sweep))
    return sweep


def _outcomes(saved: str) -> str:
    if not _OUTCOMES.fullmatch(saved):
        raise checks.refuse("outcomes", "a letter for each episode", saved)
    return saved


def _factor(saved: Fields) -> Curve | Choices:
    levels = dict[Value, Level]()
    for row in saved["levels"]:
        level = Level(row["value"], _outcomes(row["outcomes"]), row["changed"], row["error"])
        if (level.successes, len(level.outcomes)) != (row["successes"], row["episodes"]):
            raise ArgumentError(f"the counts of {saved['key']} at {level.value} are not those of its outcomes.")
        levels[level.value] = level
    if saved["kind"] == "curve":
        curve = Curve(**{field.name: saved[field.name] for field in dataclasses.fields(Curve)})
        return dataclasses.replace(curve, levels=levels)
    labels = {row["value"]: row["label"] for row in saved["levels"]}
    return Choices(key=saved["key"], description=saved["description"], labels=labels, levels=levels)


def kept_films(output: Output) -> list[Film]:
    """Those of the folder's page, which is the only place that has them."""
    return [film for row in films_on(output.root / stored.PAGE) for film in row]


def save_levels(output: Output, sweep: Sweep) -> Fields:
    """Write the JSON and the CSV."""
    fields = sweep_fields(sweep)
    output.write(output.root / SWEEP, as_json(fields) + "\n")
    output.write(output.root / TABLE, text.as_csv(fields))
    output.commit()
    return fields


def save_page(output: Output, fields: Mapping[str, Any], films: list[Film], unfilmed: str | None = None) -> None:
    """`unfilmed` says why a failure has no film."""
    output.write(output.root / stored.PAGE, render_page(dict(fields), films, unfilmed))
    output.commit()


def report(folder: Path, output: Output | None) -> tuple[Fields, list[str]]:
    """For `strands-robots report`: the JSON and the summary. With an `output`, the page is written again."""
    fields = sweep_fields(read_sweep(folder))
    if output:
        save_page(output, fields, kept_films(output))
    return fields, text.describe(fields)
