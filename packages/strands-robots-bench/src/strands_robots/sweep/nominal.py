"""Runs the nominal episodes of a sweep. They are an evaluation like any other, and so they decide what may resume."""

from __future__ import annotations

import math

from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.files import uninterrupted
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.folder import Output, save_report
from strands_robots.evaluation.keys import without_key
from strands_robots.evaluation.page import storage_caveats
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.resume import CURE
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.stored import Run, engine_of
from strands_robots.simulation.benchmark import find_benchmark
from strands_robots.simulation.scores import caveats, conventions_note
from strands_robots.sweep.curves import Sweep
from strands_robots.sweep.folder import NOMINAL, REPORT_KEYS
from strands_robots.sweep.levels import FEWEST_SUCCESSES, FIRST_LOOK, SUCCESS, outcome_of

_DOUBT = "Levels were added with --resume, though "


def run_nominal(evaluator: Evaluator, plan: Plan, output: Output | None, before: Sweep | None) -> Sweep:
    """A sweep that has the nominal episodes, and the levels of the one `before`. Raises if success is too rare."""
    if not find_benchmark(evaluator.name).measures_success:
        raise ArgumentError(f"{evaluator.name!r} has no success clause, so there is no rate to halve.")
    campaign = Campaign(evaluator, plan, output, NOMINAL)
    if output and before:
        stored = [campaign.records.get(episode, {}).get("fingerprint") for episode in range(len(before.nominal))]
        if stored != before.fingerprints:
            raise ArgumentError(f"{output.path / NOMINAL} does not hold the episodes that were swept. {CURE}")
    run = _finish(campaign, output)
    records = run.report["episodes"]
    outcomes = "".join(map(outcome_of, records))
    _require_enough(outcomes.count(SUCCESS), run.report["net_episodes"], len(outcomes))
    doubts = [line for line in before.warnings if line.startswith(_DOUBT)] if before else []
    if before and campaign.doubt:
        doubts.append(f"{_DOUBT}{campaign.doubt}.")
    header = {
        "setup": without_key(run.setup),
        **evaluator.fingerprint.facts,
        "engine_versions": before.header["engine_versions"] if before else {},
        **{key: run.report[key] for key in REPORT_KEYS},
        "engine": engine_of(run.setup, run.report),
    }
    return Sweep(
        header=header,
        nominal=outcomes,
        fingerprints=[record["fingerprint"] for record in records],
        factors=before.factors if before else {},
        left_out=before.left_out if before else {},
        warnings=[*_warnings(run), *dict.fromkeys(doubts)],
    )


def _finish(campaign: Campaign, output: Output | None) -> Run:
    try:
        campaign.run()
    finally:
        with uninterrupted():
            run = campaign.result()
            if output and run and run.log:
                save_report(output, output.root / NOMINAL, run)
                output.commit()
    assert run
    if run.report["error"]:
        raise StateError(f"The nominal episodes could not be run. {run.report['error']}")
    if run.report["stopped_early"]:
        raise KeyboardInterrupt
    return run


def _require_enough(successes: int, scored: int, episodes: int) -> None:
    if successes >= FEWEST_SUCCESSES:
        return
    if not scored:
        raise StateError(f"All {episodes} nominal episodes were already won at reset, so there is no rate to halve.")
    found = f"The policy succeeds in {successes} of {scored} nominal episodes"
    if not successes:
        raise StateError(f"{found}, so there is no rate to halve. To see why, run `eval` with --video.")
    enough = math.ceil(2 * FIRST_LOOK * episodes / successes)
    raise StateError(
        f"{found}, and it takes {FEWEST_SUCCESSES} to show that a rate has halved. Try --episodes {enough}."
    )


def _warnings(run: Run) -> list[str]:
    """The evaluation's own, but for that about copies: a sweep counts them, since a variation may part them."""
    report = run.report
    episodes = report["episodes_completed"]
    lines = [*conventions_note(report), *caveats(report | {"distinct_episodes": episodes}), *storage_caveats(report)]
    if report["distinct_episodes"] < episodes:
        lines.append(
            f"The {episodes} nominal episodes are copies of only {report['distinct_episodes']}, so the edges and their "
            "intervals hold for those starts alone. Vary the benchmark's starts to say more."
        )
    return lines
