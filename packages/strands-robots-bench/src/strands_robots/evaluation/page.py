"""The HTML report: one file, with no script, that loads nothing."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from strands_robots.evaluation import charts, comparison, rules, verdict
from strands_robots.evaluation.films import Film, describe_ending
from strands_robots.evaluation.paired import FEWEST_PAIRS
from strands_robots.evaluation.stored import Run, engine_of
from strands_robots.simulation.scores import caveats, conventions_note, stopping_places
from strands_robots.simulation.statistics import percentages

if TYPE_CHECKING:
    import jinja2

_MOST_CURVES = 60
_MOST_ROWS = 8
_TITLE = b": strands-robots report</title>"


class Arm(NamedTuple):
    """One evaluation on a page."""

    label: str
    run: Run
    films: Sequence[Film] | str = ()
    """Its misses, or why they could not be filmed."""


def is_our_page(path: Path) -> bool:
    """Whether any release of ours wrote a file."""
    return path.is_file() and _TITLE in path.read_bytes()


def storage_caveats(report: dict[str, Any]) -> list[str]:
    """What a reader must know of how a folder's episodes were gathered."""
    lines = [f"Episodes were added with --resume, though {doubt}." for doubt in report.get("resume_doubts", ())]
    if later := report.get("episodes_after_a_gap"):
        lines.append(
            f"{later} more episodes are stored. They count once those before them have run, "
            "since episodes that end first are no fair sample."
        )
    return lines


def variations_of(report: Mapping[str, Any]) -> str:
    """What was varied, in the words of `--vary`."""
    return " ".join(f"{key}={_variation_text(value)}" for key, value in (report.get("vary") or {}).items())


def _variation_text(value: object) -> str:
    if isinstance(value, list | tuple):
        return ":".join(map(_variation_text, value))
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def describe_variations(report: Mapping[str, Any]) -> list[str]:
    """One line, if anything was varied."""
    return [f"Varied: {varied}"] if (varied := variations_of(report)) else []


@functools.cache
def templates() -> jinja2.Environment:
    """Those of our pages. They escape every value."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals |= {"ending": describe_ending, "percentages": percentages, "engine_of": engine_of}
    environment.globals |= {"stopping_places": stopping_places, "variations_of": variations_of}
    return environment


def render_page(arms: Sequence[Arm], pairs: Sequence[dict[str, Any]]) -> str:
    """`pairs` compare each later arm with the first."""
    return (
        templates()
        .get_template("report.html")
        .render(
            report=arms[0].run.report,
            arms=list(map(_section, arms)),
            pairs=[_paired(pair, arms[0].run, arm.run) for pair, arm in zip(pairs, arms[1:], strict=False)],
        )
    )


def _section(arm: Arm) -> dict[str, Any]:
    report = arm.run.report
    log = arm.run.log
    records = report["episodes"]
    misses = [record for record in records if not record["success"]] if report["success_measured"] else []
    scored = sorted((r for r in misses if r["best_margin"] is not None), key=lambda r: -r["best_margin"])
    shown = sorted(records[:_MOST_CURVES], key=lambda record: not record["success"])  # misses are drawn on top
    traces = [("hit" if record["success"] else "miss", log.trace(record["episode"])) for record in shown] if log else []
    return {
        "label": arm.label,
        "report": report,
        "warnings": [*filter(None, [report["error"]]), *caveats(report), *storage_caveats(report)],
        "conventions": conventions_note(report),
        "stopping": [*outcome, *rules.describe_method(report)] if (outcome := rules.describe_outcome(report)) else [],
        "margins": charts.lines([(kind, t["steps"], t["margins"]) for kind, t in traces], ("step", "success margin")),
        "shown": len(shown),
        "nearness": charts.histogram([record["best_margin"] for record in scored], ("best margin", "misses")),
        "nearest": scored[:_MOST_ROWS],
        "no_videos" if isinstance(arm.films, str) else "videos": arm.films,
        "setup": arm.run.setup,
        "versions": arm.run.versions,
    }


def _paired(pair: dict[str, Any], first: Run, second: Run) -> dict[str, Any]:
    disagreeing = pair["disagreeing_episodes"]
    curves = list[charts.Curve]()
    records = list(zip(first.report["episodes"], second.report["episodes"], strict=False))
    in_step = "control_frequencies" not in pair
    if first.log and second.log and in_step:
        for episode in range(min(len(records), _MOST_CURVES)):
            steps, names, gap = comparison.gaps(first.log.trace(episode), second.log.trace(episode))
            if names:
                curves.append(("miss" if episode in disagreeing else "hit", steps, gap.max(axis=1).tolist()))
    partings = {parting["episode"]: parting for parting in pair["partings"]}
    return pair | {
        "verdict": verdict.verdict(pair),
        "measures": verdict.rows(pair),
        "fewest_pairs": FEWEST_PAIRS,
        "notes": verdict.notes(pair),
        "spreads": _spreads(dict(enumerate(records))) if in_step else {},
        "gaps": charts.lines(sorted(curves, key=lambda curve: curve[0]), ("step", "largest gap, m or rad")),
        "shown": len(curves),
        "rows": [(*records[i], partings.get(i)) for i in disagreeing[:_MOST_ROWS]],
    }


def _spreads(records: comparison.Records) -> dict[str, Any]:
    """A histogram of the paired differences in each measure that has any."""
    changes = {name: [*comparison.differences(values).values()] for name, values in comparison.amounts(records).items()}
    return {
        name: charts.histogram(values, (f"difference in {name}", "pairs"))
        for name, values in changes.items()
        if any(values)
    }
