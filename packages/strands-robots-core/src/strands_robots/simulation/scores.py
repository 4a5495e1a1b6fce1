"""What an evaluation's episodes add up to, in numbers and in words. It needs only their records."""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.simulation.statistics import pass_hat_k, percentages, wilson_interval

Record = dict[str, Any]

MAX_EPISODES = 1_000_000
"""In one evaluation. Its report holds a record of each, which takes a kilobyte or two."""

UNCOMMANDED = "The policy never commanded the robot, so the outcome says nothing about it."
NOT_SIDE_BY_SIDE = "the policy can be neither batched nor cloned"
UNMEASURED = "No success criterion was given, so success was not measured."


def fingerprint(record: Record, start: Any, end: Any) -> str:
    """The same for copies of one episode, whose coordinates and results differ by no more than rounding.

    Variations are left out on purpose. One that changed the episode shows in those, and one that did not, such as the
    light under a policy that reads no image, adds no evidence.
    """
    import hashlib  # it loads OpenSSL, which importing core should not wait for

    results = [record.get(key) for key in ("steps", "success", "failure")]
    if "stages_reached" in record:
        results.append(record["stages_reached"])
    amounts = [f"{record.get(key) or 0.0:.4g}" for key in ("best_margin", "cumulative_reward")]
    digest = hashlib.blake2b(json.dumps([results, amounts]).encode(), digest_size=8)
    for coordinates, decimals in ((start, 6), (end, 4)):
        digest.update((np.round(np.asarray(coordinates, dtype=float), decimals) + 0.0).tobytes())  # with no -0.0
    return digest.hexdigest()


def kind_of(record: Record, derived: Mapping[int, str]) -> Hashable:
    """What an episode has in common with its copies. `derived` is for records that were stored with no fingerprint."""
    kind: Hashable = record.get("fingerprint") or derived.get(record["episode"], record["episode"])
    return kind


def score(
    report: Mapping[str, Any], records: Sequence[Record], requested: int, derived: Mapping[int, str] | None = None
) -> dict[str, Any]:
    """The fields of an evaluation's report that follow from its episodes' records."""

    def total(key: str) -> Any:
        return sum(record[key] for record in records)

    def distinct(chosen: Sequence[Record]) -> int:
        return len({kind_of(record, derived or {}) for record in chosen})

    def rate_and_interval(chosen: Sequence[Record]) -> tuple[float | None, list[float] | None]:
        if not (chosen and report["success_measured"]):
            return None, None
        rate = sum(record["success"] for record in chosen) / len(chosen)
        count = distinct(chosen)
        return rate, wilson_interval(rate * count, count)

    def at_reset(outcome: str, count_key: str) -> dict[str, Any]:
        count = total(f"{outcome}_at_reset")
        warning = (
            f"The {outcome} criterion held before the first action in {count} of {n} episodes; "
            "those describe the start state and not the policy."
        )
        return {count_key: count, f"reset_{outcome}_warning": warning if count else None}

    n = len(records)
    net = [record for record in records if not record["success_at_reset"]]
    rate, interval = rate_and_interval(records)
    net_rate, net_interval = rate_and_interval(net)
    facts = {
        "success_rate": rate,
        "success_ci95": interval,
        "n_success": total("success"),
        "net_success_rate": net_rate,
        "net_success_ci95": net_interval,
        "net_successes": sum(record["success"] for record in net),
        "net_episodes": len(net),
        "distinct_episodes": distinct(records),
        "pass_hat_k": {} if rate is None else pass_hat_k(total("success"), n),
        "n_episodes": requested,
        "episodes_completed": n,
        "stopped_early": n < requested,
        "avg_steps": total("steps") / n if n else None,
        **at_reset("success", "episodes_successful_at_reset"),
        "actions_applied": total("actions_applied"),
        "clamped_action_rate": clamped_rate(records),
        "steps_advanced": total("steps"),
        "uncommanded_error": UNCOMMANDED if n and not total("actions_applied") else None,
        "episodes": list(records),
    }
    if "benchmark" in report:
        facts |= {"n_failure": total("failure"), "avg_reward": total("cumulative_reward") / n if n else None}
        facts |= at_reset("failure", "episodes_failed_at_reset")
    if names := report.get("stages"):
        facts["stages"] = {
            name: sum(record["stages_reached"] > index for record in records) for index, name in enumerate(names)
        }
        facts["avg_progress"] = total("progress") / n if n else None
    return facts


def clamped_rate(records: Sequence[Record]) -> float | None:
    """The share of all the episodes' actions that had a value out of range."""
    counted = [record for record in records if "clamped_action_rate" in record]  # release 0.1 did not count them
    actions = sum(record["actions_applied"] for record in counted)
    clamped = sum(record["clamped_action_rate"] * record["actions_applied"] for record in counted)
    return float(clamped / actions) if actions else None


def summarize(report: Mapping[str, Any]) -> list[str]:
    """An evaluation's result in one line, and then what qualifies it."""
    n = report["episodes_completed"]
    early = f" Stopped after {n} of {report['n_episodes']} episodes." if report["stopped_early"] else ""
    if not report["success_measured"]:
        result = f"{n} episodes. {UNMEASURED}{early}"
    elif not n:
        result = "no episode was completed."
    elif not report["net_episodes"]:
        result = f"all {n} episodes were already won at reset, so there is no rate to give.{early}"
    else:
        rate, low, high = percentages(report["net_success_rate"], *report["net_success_ci95"])
        which = "episodes" if report["net_episodes"] == n else "episodes not already won at reset"
        counts = f"{report['net_successes']} of {report['net_episodes']} {which}"
        result = f"{counts} succeeded ({rate}%, 95% interval {low}% to {high}%).{early}"
    headline = f"{report['policy']} on {report['robot_name']!r}: {result}"
    return [headline, *stages_note(report), *conventions_note(report), *caveats(report)]


def stages_note(report: Mapping[str, Any]) -> list[str]:
    """If the benchmark has stages: one line on the progress, and one on where the unsuccessful episodes stopped."""
    stages = report.get("stages")
    if not (stages and report["episodes_completed"]):
        return []
    counts = ", ".join(f"{name} {count}" for name, count in stages.items())
    progress = (
        f"Average progress {percentages(report['avg_progress'])[0]}%. Episodes that reached each stage: {counts}."
    )
    stops = ", ".join(f"{count} {place}" for place, count in stopping_places(report).items() if count)
    return [progress, f"Where episodes stopped: {stops}."] if stops else [progress]


def stopping_places(report: Mapping[str, Any]) -> dict[str, int]:
    """For a report with stages: how many episodes stopped before each stage, and after the last with no success."""
    stages = report["stages"]
    places = [*(f"before {name!r}" for name in stages), "after the last stage"]
    passed = [report["episodes_completed"], *stages.values(), report["n_success"]]
    return {place: came - went_on for place, (came, went_on) in zip(places, itertools.pairwise(passed), strict=True)}


def conventions_note(report: Mapping[str, Any]) -> list[str]:
    """One line on what ran, if there was an interface, or a rate that is not the declared one."""
    interface = report.get("interface")  # earlier releases recorded neither
    declared = report.get("declared_frequency")
    is_overridden = declared is not None and not math.isclose(declared, report["control_frequency"])
    if not (interface or is_overridden):
        return []
    through = f" through the interface {interface['name']!r}" if interface else ""
    instead = f" (it declares {declared:g} Hz)" if is_overridden else ""
    horizon = f"up to {report['action_horizon']} of each chunk's actions"
    return [f"It ran{through} at {report['control_frequency']:g} Hz{instead}, with {horizon}."]


def caveats(report: Mapping[str, Any]) -> list[str]:
    """What a reader must know before relying on the rate."""
    n = report["episodes_completed"]
    lines = []
    if warning := report["reset_success_warning"]:
        lines.append(f"{warning} With them, success_rate counts {report['n_success']} of {n}.")
    if warning := report.get("reset_failure_warning"):
        lines.append(warning)
    if report["success_measured"] and (distinct := report["distinct_episodes"]) < n:
        lines.append(
            f"Only {distinct} of the {n} episodes {'is' if distinct == 1 else 'are'} distinct: the others are "
            "identical copies, which count once in the interval. Vary the starts to measure a rate."
        )
    if report.get("engine_repeatable") is False:  # earlier releases did not record it
        lines.append(
            "The engine may not repeat exactly on this device: an episode can go differently when it is run again, "
            "so two runs can differ with nothing changed."
        )
    return [*lines, *clamping_note(report)]


def clamping_note(report: Mapping[str, Any]) -> list[str]:
    """One line, if any action was clamped."""
    if not (share := report.get("clamped_action_rate")):
        return []
    return [f"{percentages(share)[0]}% of the actions had a value out of range, which was clamped."]


def describe_path(report: Mapping[str, Any]) -> str:
    """How an evaluation's episodes ran, and how they could run faster."""
    reason = report["sequential_reason"]
    if not reason:
        return f"Ran {report['num_envs']} side by side."
    advice = (
        " To go faster, give it a batched or a clone method; or, if it is a class whose instances share nothing, "
        "name it and pass num_envs (--num-envs)."
    )
    return f"Ran one at a time, because {reason}.{advice if reason == NOT_SIDE_BY_SIDE else ''}"
