"""A suite's folder: `suite.json`, `suite.csv`, a page, and an ordinary folder of results for each task."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation import stored, suite_table
from strands_robots.evaluation.films import films_on
from strands_robots.evaluation.folder import Output, as_json, file_stem, require_own_page, results_in
from strands_robots.evaluation.page import templates
from strands_robots.evaluation.rereading import reread
from strands_robots.evaluation.resume import CURE
from strands_robots.evaluation.stored import PAGE, SUITE
from strands_robots.evaluation.studies import comparison_files
from strands_robots.evaluation.suite_results import Manifest, SuiteResults

TABLE = "suite.csv"


def begin(output: Output, manifest: Manifest, *, overwrite: bool) -> None:
    """Refuse a folder that holds something else. The manifest joins the folder with the first thing that does."""
    stored.require_kind(output.path, "a suite")
    is_current = False
    if overwrite:
        output.obsolete += [output.root / file for file in (SUITE, TABLE, PAGE) if (output.root / file).exists()]
        with contextlib.suppress(ArgumentError, OSError):  # damaged results may be replaced too
            for name in _read(output.path)[0].tasks:
                task = output.inside(file_stem(name))
                output.obsolete += [*results_in(task.root, name), *comparison_files(task, name)]
    else:
        is_current = _require_ours(output.path, manifest)
    if not is_current:
        output.write(output.root / SUITE, as_json(SuiteResults(manifest, {}, {}).as_json()) + "\n")


def _require_ours(folder: Path, manifest: Manifest) -> bool:
    """Returns whether the folder has that manifest, and no errors that this command may mend."""
    require_own_page(folder)
    if not (folder / SUITE).exists():
        if (folder / TABLE).exists():
            raise ArgumentError(f"{folder / TABLE} is of no suite that this folder holds. {CURE}")
        return False
    try:
        old, errors = _read(folder)
    except ArgumentError as error:
        raise ArgumentError(f"{error} {CURE}") from None
    for name in old.tasks:
        task = folder / file_stem(name)
        if name not in manifest.tasks and (stored.holds_a_run(task) or stored.holds_a_comparison(task)):
            raise ArgumentError(f"{folder} holds a suite with more tasks, such as {name}. {CURE}")
    return old == manifest and not errors


def _read(folder: Path) -> tuple[Manifest, dict[str, str]]:
    """The manifest, and the errors of the latest command."""
    saved = stored.read_ours(folder / SUITE, "suite", "suite_version", "errors", "tasks")
    with stored.as_damage(folder / SUITE):
        manifest = Manifest(
            name=checks.name("suite", saved["suite"]),
            version=checks.optional(checks.integer, "suite_version", saved["suite_version"]),
            labels=[checks.text("label", run["label"]) for run in saved.get("runs") or [saved]],
            tasks=checks.names("tasks", list(checks.mapping("tasks", saved["tasks"]))),
        )
        if not manifest.tasks:
            raise ArgumentError("it is damaged: it lists no task.")
        errors = checks.mapping("errors", saved["errors"])
        return manifest, {name: checks.text("An error", error) for name, error in errors.items()}


def reread_suite(folder: Path, output: Output | None, *, overwrite: bool) -> SuiteResults:
    """From the tasks' own folders. With an `output`, the suite's files and the tasks' pages are written again."""
    manifest, errors = _read(folder)
    findings = {}
    for name in manifest.tasks:
        task = file_stem(name)
        rewrites = output and (overwrite or _has_no_foreign_page(folder / task))
        findings[name] = reread(folder / task, output.inside(task) if output and rewrites else None)
    results = SuiteResults(manifest, findings, errors)
    if output:
        save(output, results)
    return results


def _has_no_foreign_page(folder: Path) -> bool:
    try:
        require_own_page(folder)
    except ArgumentError:
        return False
    return True


def save(output: Output, results: SuiteResults) -> None:
    """Write the suite's three files."""
    output.write(output.root / SUITE, as_json(results.as_json()) + "\n")
    output.write(output.root / TABLE, suite_table.as_csv(results))
    output.write(output.root / PAGE, _render(output.root, results))
    output.commit()


def where_to_look(folder: Path) -> str:
    """The last line of a suite's summary."""
    return f"Report: {folder / PAGE}, {SUITE} and {TABLE}"


def _render(folder: Path, results: SuiteResults) -> str:
    headings, rows = suite_table.cells(results)
    page = templates().get_template("suite.html")
    return page.render(
        manifest=results.manifest,
        runs=suite_table.describe_runs(results),
        headings=headings,
        rows=rows,
        verdicts=suite_table.verdicts(results),
        problems=suite_table.problems(results),
        explanations=suite_table.explanations(results),
        notes=suite_table.notes(results),
        is_sequential=results.rule is not None,
        tasks={name: _section(folder / file_stem(name), results, name) for name in results.tasks},
    )


def _section(folder: Path, results: SuiteResults, name: str) -> dict[str, Any]:
    """With the first miss of each run that the task's own page has."""
    arms = results.tasks[name].arms
    if not (arms and (folder / PAGE).exists()):
        return {"link": None, "runs": [(arm, None) for arm in arms]}
    films = [own[0] if own else None for own in films_on(folder / PAGE)]
    return {"link": f"{folder.name}/{PAGE}", "runs": list(itertools.zip_longest(arms, films[: len(arms)]))}
