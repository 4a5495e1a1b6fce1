"""Reads what a folder of `eval` or `compare` found, and brings its reports up to date. It needs no engine."""

from __future__ import annotations

from pathlib import Path

from strands_robots.evaluation import publishing, stored
from strands_robots.evaluation.folder import Output, save_report
from strands_robots.evaluation.page import Arm
from strands_robots.evaluation.publishing import Findings


def reread(folder: Path, output: Output | None = None) -> Findings:
    """With an `output` on that folder, the page is written again, and so is any report that a kill left behind."""
    if stored.holds_a_run(folder):
        return _reread_run(folder, output)
    if stored.holds_a_comparison(folder):
        return _reread_comparison(folder, output)
    return Findings([], [])


def _reread_run(folder: Path, output: Output | None) -> Findings:
    result = stored.read_run(folder)
    findings = Findings([publishing.run_arm(result)], [])
    if output:
        if not result.is_saved:
            save_report(output, output.root, result)
        publishing.write_page(output, *findings)
        output.commit()
    return findings


def _reread_comparison(folder: Path, output: Output | None) -> Findings:
    labels, runs, stored_pairs = stored.read_comparison(folder)
    labels = labels or publishing.label_runs([run.setup for run in runs])
    arms = [Arm(label, run) for label, run in zip(labels, runs, strict=True)]
    pairs = publishing.pair_up(arms) if stored_pairs is None else stored_pairs
    if output:
        unsaved = [run for run in runs if run.log and not run.is_saved]
        for run in unsaved:
            assert run.log
            save_report(output, run.log.path.absolute().parent, run)
        if pairs and (unsaved or not (folder / stored.COMPARISON).exists()):
            publishing.save_comparison(output, arms, pairs)
        else:
            publishing.write_page(output, arms, pairs)
            output.commit()
    return Findings(arms, pairs)
