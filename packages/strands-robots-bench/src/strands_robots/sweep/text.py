"""A sweep's results in words, as a table, and as CSV."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from strands_robots.evaluation.paired import LEVEL
from strands_robots.evaluation.tables import format_csv, format_table
from strands_robots.simulation.statistics import percentages
from strands_robots.sweep.curves import number
from strands_robots.sweep.levels import Side
from strands_robots.sweep.results import Fields

RANKING = (
    "The rank goes by how much of its range a factor covers before success halves, from the nominal value to the limit"
    " on the factor's own scale. So it depends on the ranges, and factors whose intervals overlap may be in any order."
)
_COUNTS = ("episodes", "scored", "successes", "diverged", "success_rate")


def amount(value: float, unit: str) -> str:
    """Such as `1.5 kg`, `0.2x` or `3`."""
    return f"{value:.6g}{unit if unit in ('', 'x') else ' ' + unit}"


def heading(fields: Fields) -> str:
    """What ran, and where."""
    benchmark = f"{fields['benchmark']} (version {fields['benchmark_version']})"
    return f"{benchmark} in {fields['engine']}, seed {fields['seed']}: {fields['policy']} on {fields['robot_name']!r}"


def describe_nominal(fields: Fields) -> str:
    """The rate that is to be halved."""
    nominal = fields["nominal"]
    rate, low, high = percentages(nominal["success_rate"], *nominal["success_ci95"])
    counts = f"{nominal['successes']} of {nominal['scored']} episodes"
    return f"Nominal: {counts} succeeded ({rate}%, 95% interval {low}% to {high}%)."


def ranked_edges(fields: Fields) -> list[Fields]:
    """Each edge that the policy noticed, with the words for its row of the ranking."""
    rows = []
    for rank, edge in enumerate((edge for edge in fields["edges"] if edge["noticed"]), 1):
        is_found = edge["finished"] and edge["edge"] is not None
        words = {
            "rank": str(rank) if is_found else "",
            "name": f"{edge['factor']} {edge['direction']}",
            "range": f"{edge['nominal']:.6g} to {amount(edge['limit'], edge['unit'])}",
            "result": _result(edge),
            "interval": _interval(edge),
            "covered": f"{100 * edge['share']:.1f}%" if is_found else "",
        }
        rows.append(edge | words)
    return rows


def _result(edge: Fields) -> str:
    if not edge["finished"]:
        return "not finished"
    if edge["edge"] is not None:
        return f"{'perhaps ' if edge['halved_at'] is None else ''}{amount(edge['edge'], edge['unit'])}"
    if edge["obstacle"]:
        return "unknown"
    return "no edge in the range" if edge["holds_at"] == edge["limit"] else "none seen"


def _interval(edge: Fields) -> str:
    if edge["holds_at"] == edge["limit"] or not edge["finished"]:
        return ""
    if edge["halved_at"] is None:
        return f"past {amount(edge['holds_at'], edge['unit'])}"
    low, high = sorted([edge["holds_at"], edge["halved_at"]])
    return f"{low:.6g} to {amount(high, edge['unit'])}"


def choice_rows(fields: Fields) -> list[Fields]:
    """Each wording and engine, with the words for its row."""
    rows = []
    for key, factor in fields["factors"].items():
        for level in factor["levels"] if factor["kind"] == "choices" else ():
            words = {"factor": key, "count": "", "change": "", "result": _choice_result(level)}
            if level["difference"] is not None:
                change, low, high = (100 * share for share in (level["difference"], *level["difference_ci95"]))
                words["count"] = f"{level['successes']} of {level['scored']}"
                words["change"] = f"{change:+.0f} points ({low:+.0f} to {high:+.0f})"
            rows.append(level | words)
    return rows


def _choice_result(level: Fields) -> str:
    if level["difference"] is None:
        return "could not run" if level["error"] else "not run yet"
    if level["side"] == Side.BELOW:
        return "below half of nominal"
    if level["adjusted_p_value"] < LEVEL:
        return "lower than nominal" if level["difference"] < 0 else "higher than nominal"
    return "no difference shown"


def notes(fields: Fields) -> list[str]:
    """What a reader must know before relying on the tables."""
    lines = list(fields["warnings"])
    if not fields["complete"]:
        lines.append("The sweep is not finished. The same command, with this folder as --out, goes on with it.")
    for key, factor in fields["factors"].items():
        lines += _troubles(key, factor)
    return lines


def _troubles(key: str, factor: Fields) -> list[str]:
    """A search closes in on a value that cannot be run, so only a curve's nearest error on each side is told."""

    def name(level: Fields) -> str:
        return f"{key}={level['value'] if isinstance(level['value'], str) else number(level['value'])}"

    failed = [level for level in factor["levels"] if level["error"]]
    if factor["kind"] == "curve":
        below = [level for level in failed if level["value"] < factor["nominal"]]
        failed = [*below[-1:], *failed[len(below) :][:1]]
    lines = [f"{name(level)} could not be run to the end. {level['error']}" for level in failed]
    for level in factor["levels"]:
        if level["diverged"] and not level["error"]:
            count = f"{level['diverged']} of {level['episodes']} episodes"
            lines.append(f"At {name(level)} the physics diverged in {count}. They count as neither success nor miss.")
    return lines


def left_out(fields: Fields) -> list[str]:
    """The factors that have no row, by their reason."""
    by_reason = defaultdict[str, list[str]](list)
    for key, reason in fields["left_out"].items():
        by_reason[reason].append(key)
    lines = [f"Left out: {', '.join(keys)}. {reason}" for reason, keys in by_reason.items()]
    if names := [f"{edge['factor']} {edge['direction']}" for edge in fields["edges"] if not edge["noticed"]]:
        lines.append(f"No effect: {', '.join(names)}. Up to the limit, every episode ended as the nominal one did.")
    return lines


def describe(fields: Fields) -> list[str]:
    """For the terminal."""
    lines = [heading(fields), describe_nominal(fields)]
    if edges := ranked_edges(fields):
        titles = {"rank": "", "name": "factor", "range": "range", "result": "success halves at"}
        lines += ["", *_table(titles | {"interval": "95% interval", "covered": "of the range"}, edges)]
    if choices := choice_rows(fields):
        titles = {"factor": "factor", "label": "choice", "count": "successes", "change": "change (95% interval)"}
        lines += ["", *_table(titles | {"result": ""}, choices)]
    remarks = [*notes(fields), *left_out(fields)]
    return [*lines, "", *remarks] if remarks else lines


def _table(titles: dict[str, str], rows: Sequence[Fields]) -> list[str]:
    return format_table([[" ".join(row[key].split()) for key in titles] for row in (titles, *rows)])


def as_csv(fields: Fields) -> str:
    """A row for the nominal run, and one for each level."""
    table = [["factor", "value", "unit", "label", *_COUNTS, "ci95_low", "ci95_high", "side", "error"]]
    rows = [("nominal", "", fields["nominal"])]
    rows += [(key, factor.get("unit"), row) for key, factor in fields["factors"].items() for row in factor["levels"]]
    for key, unit, level in rows:
        cells = [key, level.get("value"), unit, level.get("label"), *(level[count] for count in _COUNTS)]
        cells += [*(level["success_ci95"] or (None, None)), level.get("side"), level.get("error")]
        table.append(cells)
    return format_csv(table)
