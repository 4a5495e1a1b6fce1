"""One benchmark's evaluation or comparison: what its folder may hold, and what is written there."""

from __future__ import annotations

import abc
from collections.abc import Sequence
from pathlib import Path

from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation import publishing, stored
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.films import Film, film_misses
from strands_robots.evaluation.folder import Output, require_own_page, results_in, save_report
from strands_robots.evaluation.page import Arm
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.publishing import Findings
from strands_robots.evaluation.resume import CURE
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.stored import COMPARISON, PAGE


class Study(abc.ABC):
    """Making one refuses a folder that holds something else, and writes nothing."""

    def __init__(self, campaigns: list[Campaign], output: Output | None) -> None:
        self.campaigns = campaigns
        self.output = output
        self.name = campaigns[0].evaluator.name
        self.findings = Findings([], [])
        """As of the latest `save`."""
        self._films: dict[int, Sequence[Film] | str] = {}

    @abc.abstractmethod
    def save(self) -> None:
        """However its runs have ended, bring `findings` and the folder's reports up to all that is stored."""

    def film(self, run: int, count: int) -> None:
        """Film up to `count` of a run's misses, first those on which the runs disagree, and put them on the page."""
        arms, pairs = self.findings
        if not (self.output and run < len(arms) and arms[run].run.log):
            return
        disputed = {episode for pair in pairs for episode in pair["disagreeing_episodes"]}
        if films := film_misses(self.campaigns[run].evaluator, arms[run].run.report, count, disputed):
            self._films[run] = films
            filmed = [arm._replace(films=self._films.get(i, ())) for i, arm in enumerate(arms)]
            publishing.write_page(self.output, filmed, pairs)
            self.output.commit()


class Evaluation(Study):
    """One run. With no `output` nothing is kept."""

    def __init__(self, evaluator: Evaluator, plan: Plan, output: Output | None) -> None:
        if output:
            stored.require_kind(output.path, "an evaluation")
            output.obsolete += results_in(output.root, evaluator.name) if plan.overwrite else []
        super().__init__([Campaign(evaluator, plan, output)], output)

    def save(self) -> None:
        if result := self.campaigns[0].result():
            self.findings = Findings([publishing.run_arm(result)], [])
            if self.output and result.log:
                publishing.save_run(self.output, result)


class Comparison(Study):
    """Several runs, all for as many episodes as any has stored."""

    output: Output

    def __init__(self, evaluators: Sequence[Evaluator], plan: Plan, output: Output) -> None:
        stored.require_kind(output.path, "a comparison")
        names = [f"run-{number}" for number in range(1, len(evaluators) + 1)]
        if plan.overwrite:
            output.obsolete += comparison_files(output, evaluators[0].name)
        else:
            _require_room(output, names)
        campaigns = [Campaign(evaluator, plan, output, name) for evaluator, name in zip(evaluators, names, strict=True)]
        most_stored = max(campaign.stored for campaign in campaigns)
        for campaign in campaigns:
            campaign.at_least = most_stored
        super().__init__(campaigns, output)
        self._labels = publishing.label_runs([vars(evaluator.setup) for evaluator in evaluators])

    def save(self) -> None:
        results = [campaign.result() for campaign in self.campaigns]
        if not any(result and result.log for result in results):
            return
        arms = []
        for label, campaign, result in zip(self._labels, self.campaigns, results, strict=True):
            assert campaign.folder
            if result and result.log:
                save_report(self.output, campaign.folder.path, result)
                arms.append(Arm(label, result))
            elif campaign.records:
                arms.append(Arm(label, stored.read_run(campaign.folder.path)))
        self.output.commit()
        self.findings = Findings(arms, publishing.pair_up(arms))
        if self.findings.pairs:
            publishing.save_comparison(self.output, *self.findings)


def comparison_files(output: Output, name: str) -> list[Path]:
    """What `--overwrite` replaces of a comparison on the benchmark `name`."""
    own = [output.root / file for file in (COMPARISON, PAGE) if (output.root / file).exists()]
    return [*own, *(file for folder in stored.run_folders(output.root) for file in results_in(folder, name))]


def _require_room(output: Output, names: Sequence[str]) -> None:
    stored_runs = stored.run_folders(output.root)
    if extra := [folder.name for folder in stored_runs if folder.name not in names]:
        raise ArgumentError(f"{output.path} holds a comparison of more runs, such as {extra[0]}. {CURE}")
    if (output.root / COMPARISON).exists() and not stored_runs:
        raise ArgumentError(f"{output.path / COMPARISON} is of no runs that this folder holds. {CURE}")
    require_own_page(output.root)
