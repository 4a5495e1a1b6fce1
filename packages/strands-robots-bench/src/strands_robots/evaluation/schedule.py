"""Runs a command's campaigns: on one cluster, in rounds if a rule may stop them, with few policies loaded at once."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from strands_robots.evaluation import cluster, comparison, rules, stopping
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.sequential import looks
from strands_robots.evaluation.studies import Study


class Scheduler:
    """A policy stays loaded until one is needed that is not it."""

    def __init__(self, studies: Sequence[Study], plan: Plan) -> None:
        self._studies = studies
        self._plan = plan
        self._campaigns = [campaign for study in studies for campaign in study.campaigns]

    @contextlib.contextmanager
    def connected(self) -> Iterator[None]:
        """Around `rehearse` and `run`. With `--ray`, all of them use one connection."""
        with contextlib.ExitStack() as stack:
            if self._plan.ray:
                evaluators = [campaign.evaluator for campaign in self._campaigns]
                shared = stack.enter_context(cluster.joined(evaluators, self._plan))
                for campaign in self._campaigns:
                    campaign.cluster = shared
            yield

    def steps(self) -> list[tuple[Study, list[Campaign]]]:
        """What to `run`, in order. One run goes through all the tasks before the next, unless a rule compares them."""
        if self._plan.rule:
            return [(study, study.campaigns) for study in self._studies]
        runs = range(len(self._studies[0].campaigns))
        return [(study, [study.campaigns[run]]) for run in runs for study in self._studies]

    def to_rehearse(self) -> list[Campaign]:
        """Those to try before the first replaces anything, or adds to a different experiment. That one tries itself."""
        first = self._studies[0]
        replaces = bool(first.output and first.output.obsolete)
        _, *later = (campaign for _, campaigns in self.steps() for campaign in campaigns)
        return [campaign for campaign in later if campaign.records or (replaces and campaign in first.campaigns)]

    def rehearse(self, campaign: Campaign) -> None:
        """As `Campaign.rehearse`."""
        self._make_room([campaign])
        campaign.rehearse()

    def run(self, campaigns: Sequence[Campaign]) -> None:
        """One step. An error or a stop that comes during the episodes is left in the campaigns' results."""
        self._make_room(campaigns)
        if self._plan.rule:
            _run_in_rounds(campaigns, self._plan.rule)
        else:
            [campaign] = campaigns
            campaign.run()

    def film(self, count: int) -> None:
        """Put up to `count` misses of each run on each study's page."""
        for run in range(len(self._studies[0].campaigns)):
            for study in self._studies:
                if not stopping.is_asked():
                    self._make_room([study.campaigns[run]])
                    study.film(run, count)

    def _make_room(self, campaigns: Sequence[Campaign]) -> None:
        needed = [campaign.evaluator.policy for campaign in campaigns]
        for other in self._campaigns:
            if not any(other.evaluator.policy is policy for policy in needed):
                other.evaluator.unload_policy()


def _run_in_rounds(campaigns: Sequence[Campaign], rule: rules.Rule) -> None:
    """The rule looks after fixed numbers of episodes, so neither the batch size nor a resume moves the end."""
    stored = max(campaign.stored for campaign in campaigns)
    with contextlib.ExitStack() as stack:
        for campaign in campaigns:
            stack.enter_context(campaign)
        for look in looks(max(rule.most_episodes, stored)):
            if look < stored:
                continue
            if not all(campaign.advance(look) for campaign in campaigns) or not _wants_more(campaigns, rule, look):
                return


def _wants_more(campaigns: Sequence[Campaign], rule: rules.Rule, look: int) -> bool:
    first, *later = filter(None, (campaign.result() for campaign in campaigns))
    if not later:
        return rules.is_open(first.report)
    changes = (comparison.success_changes(first, other) for other in later)
    return any(rules.is_open(rules.difference_fields(rule, own, look)) for own in changes)
