"""Runs a suite. A task that meets an error is noted, and the others go on."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from strands_robots.core.errors import ArgumentError, StateError, StrandsRobotsError
from strands_robots.core.files import uninterrupted
from strands_robots.evaluation import publishing, stopping, suite_folder
from strands_robots.evaluation.campaign import Campaign, require_finished
from strands_robots.evaluation.folder import Output, choose_folder, file_stem
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.rereading import reread
from strands_robots.evaluation.schedule import Scheduler
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.studies import Comparison, Evaluation, Study
from strands_robots.evaluation.suite_results import Manifest, SuiteResults
from strands_robots.evaluation.suites import Suite


class SuiteRun:
    """Making one checks every task's folder, and writes nothing.

    Args:
        suite: The tasks.
        runs: The set-up of each run, on any benchmark. Several are compared.
        plan: How to run each task.
        output: The suite's folder.
    """

    def __init__(self, suite: Suite, runs: Sequence[Evaluator], plan: Plan, output: Output) -> None:
        tasks = [[run.on_benchmark(benchmark) for run in runs] for benchmark in suite.benchmarks]
        labels = publishing.label_runs([vars(run.setup) for run in runs])
        self._manifest = Manifest(suite.name, suite.version, labels, [evaluators[0].name for evaluators in tasks])
        self._output = output
        suite_folder.begin(output, self._manifest, overwrite=plan.overwrite)
        self._studies = [self._study(evaluators, plan) for evaluators in tasks]
        self._scheduler = Scheduler(self._studies, plan)
        self._errors: dict[str, str] = {}
        self._unsaved: dict[str, Study] = {}
        self._has_begun = False
        self.results = SuiteResults(self._manifest, {}, {})
        """However `run` has ended, they cover all that is stored."""

    def _study(self, evaluators: Sequence[Evaluator], plan: Plan) -> Study:
        folder = file_stem(evaluators[0].name)
        choose_folder(str(self._output.root / folder), folder)  # it refuses a file that is in the way
        output = self._output.inside(folder)
        return (
            Comparison(evaluators, plan, output) if self._manifest.compares else Evaluation(evaluators[0], plan, output)
        )

    @property
    def is_saved(self) -> bool:
        """Whether the folder has this command's results."""
        return self._has_begun and any(campaign.records for study in self._studies for campaign in study.campaigns)

    def run(self, failure_videos: int) -> None:
        """Raises for a stop, and for stored episodes that are another experiment's."""
        try:
            with self._scheduler.connected():
                self._rehearse()
                for study, campaigns in self._scheduler.steps():
                    if study.name not in self._errors:
                        self._take_step(study, campaigns)
        finally:
            with uninterrupted():
                self._save()
        if self.is_saved and failure_videos:
            self._scheduler.film(failure_videos)
            suite_folder.save(self._output, self.results)

    def _rehearse(self) -> None:
        """A stored task that cannot run now is left to fail in its turn."""
        for campaign in self._scheduler.to_rehearse():
            with contextlib.suppress(StateError) if campaign.records else contextlib.nullcontext():
                self._scheduler.rehearse(campaign)

    def _take_step(self, study: Study, campaigns: Sequence[Campaign]) -> None:
        stopping.raise_if_asked()
        self._unsaved[study.name] = study
        self._share_doubts(study)
        try:
            self._scheduler.run(campaigns)
            require_finished(campaigns)
        except StrandsRobotsError as error:
            stopping.raise_if_asked()  # a library may turn the interrupt into an error of its own
            if isinstance(error, ArgumentError) and not self._has_begun and campaigns[0].records:
                raise
            self._errors[study.name] = str(error)
        finally:
            self._has_begun = self._has_begun or any(campaign.result() for campaign in campaigns)
        if study.name in self._errors or campaigns[-1] is study.campaigns[-1]:
            with uninterrupted():
                self._unsaved.pop(study.name).save()

    def _share_doubts(self, study: Study) -> None:
        """A new task's episodes join those of the others in the mean, though `--resume` may have overruled a doubt."""
        for run, campaign in enumerate(study.campaigns):
            doubts = (other.campaigns[run].doubt for other in self._studies)
            if not campaign.records and (doubt := next(filter(None, doubts), None)):
                campaign.note_doubt(doubt)

    def _save(self) -> None:
        while self._unsaved:
            self._unsaved.popitem()[1].save()
        findings = {study.name: study.findings for study in self._studies}
        for study in self._studies:
            if study.output and not study.findings.arms and study.campaigns[0].records:
                findings[study.name] = reread(study.output.path)
        self.results = SuiteResults(self._manifest, findings, self._errors)
        if self.is_saved:
            suite_folder.save(self._output, self.results)
