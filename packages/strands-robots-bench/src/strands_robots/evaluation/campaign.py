"""Runs the episodes that a folder still lacks, and reports on them all."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.evaluation import cluster, endings, resume
from strands_robots.evaluation.evidence import Files
from strands_robots.evaluation.folder import Output, RunFolder
from strands_robots.evaluation.log import Entry
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.progress import Progress
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.stored import Run, complete_report
from strands_robots.simulation.scores import Record


class Runner(Protocol):
    """Runs episodes, here or on a cluster. Each is delivered as it ends."""

    def __call__(self, indices: Sequence[int], deliver: Any, **options: Any) -> dict[str, Any]: ...


class Campaign(contextlib.AbstractContextManager["Campaign"]):
    """One set-up's evaluation. With an `output`, its episodes last, there or in a folder `inside` it.

    Call `run`; or enter it and call `advance` for each round, between which the engine and the policy stay as they are.
    """

    def __init__(self, evaluator: Evaluator, plan: Plan, output: Output | None, inside: str = "") -> None:
        self.evaluator = evaluator
        self.plan = plan
        self.folder: RunFolder | None = None
        self.cluster: cluster.Cluster | None = None
        """A connection that it shares with others. Without one it makes its own, if the plan has Ray."""
        self.at_least = 0
        """How many episodes the runs that it is paired with have stored."""
        self.doubt: str | None = None
        """Why the stored episodes may be another experiment's, if `--resume` has overruled that."""
        self._unstored: dict[int, Record] = {}
        self._context: dict[str, Any] | None = None
        """The engine's report of the latest call."""
        self._wanted = 0
        self._resumed = 0
        self._ahead: dict[int, Entry] = {}
        """Episodes of later rounds that filled a batch. They are stored only if their round comes."""
        self._policy_files: Files = {}
        """All that this run has seen."""
        self._unlogged: dict[str, Any] = {}
        """What the next stored episode is to carry, besides its own."""
        self._is_verified = False
        self._stack = contextlib.ExitStack()
        self._open: tuple[Runner, Progress] | None = None
        self._rule = plan.rule
        """The one that the report is valid for. A count of episodes that a rule once chose stays so chosen."""
        if output:
            header = {"setup": dataclasses.asdict(evaluator.setup), **evaluator.fingerprint.facts}
            header["trajectories"] = plan.whole_traces
            self.folder = RunFolder(output, evaluator.name, header, inside=inside, overwrite=plan.overwrite)
            if plan.rule is None and plan.episodes <= self.stored:
                self._rule = self.folder.stored_rule()

    @property
    def records(self) -> dict[int, Record]:
        """The episodes so far."""
        return self.folder.log.records if self.folder else self._unstored

    @property
    def stored(self) -> int:
        """How many episodes it takes to cover all that it has."""
        return max(self.records, default=-1) + 1

    def run(self) -> None:
        """Run what is missing. However that ends, `result` then covers every finished episode."""
        with self:
            self.advance(max(self.plan.episodes, self.at_least, self.stored))

    def advance(self, episodes: int) -> bool:
        """Run what is missing of so many episodes. Returns whether they are all there, with no error."""
        films = self.folder is not None and self.plan.video
        self._wanted = episodes
        pending = [i for i in range(episodes) if i not in self.records or (films and not self._has_video(i))]
        if pending or not self._is_verified:
            self._open = self._open or self._start(episodes - len(pending))
        if self._context is None:
            self._resumed = episodes - len(pending)
            self._context = self.folder.header["report"] if self.folder else None
        if pending:
            self._run_round(pending)
        assert self._context
        return not self._context["error"] and all(i in self.records for i in pending)

    def __exit__(self, error_class: object, *_: object) -> None:
        self._open = None
        self._stack.close()
        if self.folder and self.plan.video and error_class is None:
            self.folder.keep_unfinished_videos()

    def _start(self, done: int) -> tuple[Runner, Progress]:
        runner = self._stack.enter_context(self._runner())
        if self.folder:
            self._load(runner, self.folder)
            self._verify(runner, self.folder)
        total = max(self.plan.episodes, self._wanted)
        return runner, self._stack.enter_context(Progress(self.evaluator.name, total, done))

    def _run_round(self, pending: list[int]) -> None:
        assert self._open
        runner, bar = self._open

        def deliver(entry: Entry) -> None:
            if (index := entry["record"]["episode"]) < self._wanted:
                self._keep(entry)
                bar.advance()
            else:
                self._note_files(entry)
                self._ahead[index] = entry

        missing = [i for i in pending if i not in self._ahead]
        for index in sorted(self._ahead.keys() & pending):
            deliver(self._ahead.pop(index))
        if not missing:
            return
        last = min(self._wanted + self._batch_size(runner) - len(missing), self.plan.episodes)
        options = {"video": self.folder.video_options()} if self.folder and self.plan.video else {}
        try:
            self._context = endings.sound(runner([*missing, *range(self._wanted, last)], deliver, **options))
        except StrandsRobotsError as error:
            self._context = self._context and self._context | {"error": str(error)}
            raise

    def _batch_size(self, runner: Runner) -> int:
        """How many episodes take little longer than one. A smaller round is filled up from those after it."""
        if isinstance(runner, cluster.RayRunner):
            return runner.batch_size
        sim = self.evaluator.sim
        if self.plan.video or not (sim and self._context and self._context["evaluation_path"] == "batched"):
            return 0
        return self.evaluator.num_envs or sim.evaluation_envs

    def result(self) -> Run | None:
        """None if it never came to running an episode."""
        if self._context is None:
            return None
        folder = self.folder
        log = folder.log if folder and folder.log.header else None
        context = self._context | self._stopping() | {"episodes_resumed": self._resumed}
        report = complete_report(context, self.records, self._wanted, log)
        if folder:
            filmed = filter(folder.has_video, range(report["episodes_completed"]))
            report["video_paths"] = [str(folder.shown / folder.video_name(i)) for i in filmed]
        versions = folder.header["versions"] if folder else {}
        setup = log.header["setup"] if log and log.header else dataclasses.asdict(self.evaluator.setup)
        return Run(setup, versions, report, log)

    def _stopping(self) -> dict[str, Any]:
        return {"stopping": self._rule.as_json()} if self._rule else {}

    def rehearse(self) -> None:
        """Raise unless it can run an episode, and may add to the stored ones. Nothing is written."""
        assert self.folder
        with self._runner() as runner:
            self._load(runner, self.folder)
            if self.records:
                self._verify(runner, self.folder)
            else:
                endings.finished(runner([0], self._note_files))

    def rerun(self, episode: int) -> tuple[dict[str, Any], bool | None]:
        """Film one episode. Returns its report, and whether it repeats the stored one, if there is one."""
        folder = self.folder
        entries = list[Entry]()
        assert folder
        self._wanted = max(self.plan.episodes, self.stored)
        with self._runner() as runner:
            self._load(runner, folder)
            report = endings.sound(runner([episode], entries.append, video=folder.video_options()))
        same = None
        for entry in entries:
            self._note_files(entry)
            same = resume.repeats(folder.log, entry) if episode in self.records else None
        if folder.log.records and (changed := self._changed_files(folder)):
            self._require_no_doubt(folder, changed, [episode] if same is False else [])
        name = folder.video_name(episode)
        if same is False or not entries:  # it shows another episode than the folder's
            name = name.replace(".mp4", "_again.mp4")
        if any(folder.output.transaction.scratch().glob("*.mp4")):
            folder.add_video(episode, name)
            report["video_paths"] = [str(folder.shown / name)]
        return report, same

    def _has_video(self, episode: int) -> bool:
        return self.folder is not None and self.folder.has_video(episode)

    def _load(self, runner: Runner, folder: RunFolder) -> None:
        """Build the policy and set the scene. What that tells goes in the header, for a run that is killed later."""
        staged = endings.finished(runner([], self._note_files))
        folder.header["report"] = staged | self._stopping() | {"n_episodes": self._wanted, "episodes": []}
        self.evaluator.evidence.take()
        self._note_files({"policy_files": self.evaluator.evidence.files})

    def _verify(self, runner: Runner, folder: RunFolder) -> None:
        """Run some stored episodes again, before any is reused."""
        if not (chosen := resume.episodes_to_replay(folder.log)):
            return
        unrepeated = []

        def compare(entry: Entry) -> None:
            self._note_files(entry)
            if not resume.repeats(folder.log, entry):
                unrepeated.append(entry["record"]["episode"])

        endings.finished(runner(chosen, compare))
        self._require_no_doubt(folder, self._changed_files(folder), sorted(unrepeated))
        self._is_verified = True

    def _changed_files(self, folder: RunFolder) -> list[str]:
        return resume.changed_files(folder.log.policy_files, self._policy_files, self.evaluator.home)

    def _require_no_doubt(self, folder: RunFolder, changed: list[str], unrepeated: list[int]) -> None:
        if doubt := resume.find_doubt(folder.shown, folder.log, folder.header, changed, unrepeated):
            if not self.plan.resume:
                raise resume.doubtful(folder.shown, doubt)
            self.note_doubt(doubt)

    def note_doubt(self, doubt: str) -> None:
        """The next episode that is stored carries it."""
        self.doubt = doubt
        self._unlogged["doubt"] = doubt

    def _note_files(self, entry: Entry) -> None:
        self._policy_files |= entry["policy_files"]
        logged = self.folder.log.policy_files if self.folder else {}
        if new := {key: content for key, content in entry["policy_files"].items() if logged.get(key) != content}:
            self._unlogged["policy_files"] = self._unlogged.get("policy_files", {}) | new

    def _keep(self, entry: Entry) -> None:
        record = entry["record"]
        if self.folder is None:
            self._unstored.setdefault(record["episode"], record)
            return
        self._note_files(entry)
        is_new = record["episode"] not in self.records
        self.folder.add({"record": record, "trace": entry["trace"], **self._unlogged})
        if is_new:
            self._unlogged = {}

    @contextlib.contextmanager
    def _runner(self) -> Iterator[Runner]:
        plan = self.plan
        evaluator = self.evaluator
        if plan.ray:
            with contextlib.nullcontext(self.cluster) if self.cluster else cluster.joined([evaluator], plan) as joined:
                yield joined.runner(evaluator)
            return

        def here(indices: Sequence[int], deliver: Any, **options: Any) -> dict[str, Any]:
            keeps = self.folder is not None
            return evaluator.stream(indices, deliver, whole_traces=plan.whole_traces, evidence=keeps, **options)

        with evaluator.opened():
            yield here


def require_finished(campaigns: Sequence[Campaign]) -> None:
    """`require_complete`, for each that has run."""
    for result in filter(None, (campaign.result() for campaign in campaigns)):
        endings.require_complete(result.report)
