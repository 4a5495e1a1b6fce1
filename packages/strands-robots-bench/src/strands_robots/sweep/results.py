"""Turns a sweep into the content of `sweep.json`, from which the table, the CSV and the page are made."""

from __future__ import annotations

from typing import Any

from strands_robots.evaluation.paired import exact_p_value, holm, paired_interval
from strands_robots.simulation.statistics import wilson_interval
from strands_robots.sweep.curves import Choices, Curve, Sweep, option_for
from strands_robots.sweep.levels import DIVERGED, MISS, SUCCESS, Level, Pairs, Side, side_of
from strands_robots.sweep.search import Search
from strands_robots.sweep.spans import Span

FORMAT_VERSION = 1

Fields = dict[str, Any]


def sweep_fields(sweep: Sweep) -> Fields:
    """All of it. Only the outcomes are measured; the rest follows from them."""
    factors = {
        key: _curve(factor, sweep.nominal) if isinstance(factor, Curve) else _choices(factor, sweep.nominal)
        for key, factor in sweep.factors.items()
    }
    _adjust([level for factor in factors.values() if factor["kind"] == "choices" for level in factor["levels"]])
    curves = [factor for factor in sweep.factors.values() if isinstance(factor, Curve)]
    edges = [_edge(curve, span, sweep.nominal) for curve in curves for span in curve.spans]
    choices = [factor for factor in sweep.factors.values() if isinstance(factor, Choices)]
    is_complete = all(edge["finished"] for edge in edges) and all(_is_done(one, sweep.nominal) for one in choices)
    return {
        "format_version": FORMAT_VERSION,
        **sweep.header,
        "complete": is_complete,
        "warnings": sweep.warnings,
        "left_out": sweep.left_out,
        "edges": sorted(edges, key=_fragility),
        "factors": factors,
        "nominal": _counts(Level(0, sweep.nominal)) | {"fingerprints": sweep.fingerprints},
    }


def _counts(level: Level) -> Fields:
    scored = level.scored
    return {
        "episodes": len(level.outcomes),
        "scored": scored,
        "successes": level.successes,
        "diverged": level.outcomes.count(DIVERGED),
        "success_rate": level.successes / scored if scored else None,
        "success_ci95": wilson_interval(level.successes, scored) if scored else None,
        "outcomes": level.outcomes,
    }


def _level(key: str, level: Level, nominal: str) -> Fields:
    return {
        "value": level.value,
        "eval_options": [*option_for(key, level.value), "--episodes", str(len(level.outcomes))],
        **_counts(level),
        "side": side_of(nominal, level.outcomes).value,
        "changed": level.changed,
        "error": level.error,
    }


def _curve(curve: Curve, nominal: str) -> Fields:
    levels = [_level(curve.key, curve.levels[value], nominal) for value in sorted(curve.levels)]
    return {"kind": "curve", **vars(curve), "levels": levels}


def _choices(choices: Choices, nominal: str) -> Fields:
    levels = []
    for value, label in choices.labels.items():
        level = choices.levels.get(value, Level(value))
        pairs = Pairs.of(nominal, level.outcomes)
        table = (pairs.both, pairs.only_nominal, pairs.only_level, pairs.neither)
        difference = {
            "difference": (pairs.only_level - pairs.only_nominal) / sum(table) if any(table) else None,
            "difference_ci95": paired_interval(*table) if any(table) else None,
            "p_value": exact_p_value(pairs.only_nominal, pairs.only_level) if any(table) else None,
        }
        fields = {"label": label, **_level(choices.key, level, nominal), **difference}
        levels.append(fields | {"failure": _lost(level, nominal) if fields["side"] == Side.BELOW else None})
    return {"kind": "choices", "key": choices.key, "description": choices.description, "levels": levels}


def _adjust(levels: list[Fields]) -> None:
    """Every choice is tested against the nominal run, so the tests are corrected together."""
    adjusted = holm({str(i): level["p_value"] for i, level in enumerate(levels) if level["p_value"] is not None})
    for i, level in enumerate(levels):
        level["adjusted_p_value"] = adjusted.get(str(i))


def _is_done(choices: Choices, nominal: str) -> bool:
    levels = [choices.levels.get(value, Level(value)) for value in choices.labels]
    return all(level.error or len(level.outcomes) >= len(nominal) for level in levels)


def _edge(curve: Curve, span: Span, nominal: str) -> Fields:
    search = curve.search(span, nominal)
    edge = search.edge()
    obstacle = search.obstacle
    finished = search.next_step() is None

    def share(value: float | None) -> float | None:
        return None if value is None else abs(span.share(value))

    return {
        "factor": curve.key,
        "direction": span.direction,
        "unit": curve.unit,
        "nominal": span.nominal,
        "limit": span.limit,
        "edge": edge.value,
        "holds_at": edge.near,
        "halved_at": edge.far,
        "share": share(edge.value),
        "share_ci95": [share(edge.near), share(edge.far)],
        "finished": finished,
        "noticed": not finished or any(level.changed or level.error for level in search.levels),
        "obstacle": obstacle and {"value": obstacle.value, "error": obstacle.error},
        "failure": None if edge.value is None else _failure(search, edge.value, nominal),
    }


def _failure(search: Search, edge: float, nominal: str) -> Fields | None:
    """One of the nearest level, from the edge on, that has any."""
    share = search.span.share
    past = (level for level in search.levels if share(float(level.value)) >= share(edge))
    return next(filter(None, (_lost(level, nominal) for level in past)), None)


def _lost(level: Level, nominal: str) -> Fields | None:
    """An episode to film: one that the nominal run wins and the level loses."""
    pairs = list(zip(nominal, level.outcomes, strict=False))
    return {"value": level.value, "episode": pairs.index((SUCCESS, MISS))} if (SUCCESS, MISS) in pairs else None


def _fragility(edge: Fields) -> tuple[bool, bool, float]:
    """Edges come first, the nearest first. Where there is none, the share that is shown to hold decides."""
    found = edge["share"] is not None
    return (not edge["finished"], not found, edge["share"] if found else edge["share_ci95"][0])
