"""Runs the episodes that a folder still lacks, and reports on them all."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from tqdm import tqdm

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError, StrandsRobotsError
from strands_robots.evaluation import cluster, resume, stopping
from strands_robots.evaluation.evidence import Files
from strands_robots.evaluation.folder import Output, RunFolder
from strands_robots.evaluation.log import Entry
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.stored import Run, complete_report
from strands_robots.simulation.physics import MAX_ENVS
from strands_robots.simulation.scores import MAX_EPISODES, Record

_LEAST_GPUS = 0.01


class Runner(Protocol):
    """Runs episodes, here or on a cluster. Each is delivered as it ends."""

    def __call__(self, indices: Sequence[int], deliver: Any, **options: Any) -> dict[str, Any]: ...


@dataclasses.dataclass(frozen=True)
class Plan:
    """How many episodes to run and how. None of it changes what an episode is."""

    episodes: int
    num_envs: int | None = None
    ray: str | None = None
    video: bool = False
    overwrite: bool = False
    resume: bool = False
    whole_traces: bool = False
    policy_gpus: float | None = None
    workers_per_node: int | None = None

    def __post_init__(self) -> None:
        checks.integer("--episodes", self.episodes, 1, MAX_EPISODES)
        checks.optional(checks.integer, "--num-envs", self.num_envs, 1, MAX_ENVS)
        if self.ray and self.video:
            raise ArgumentError("--video films on this machine, so it does not go with --ray. Film one with --rerun.")
        if self.overwrite and self.resume:
            raise ArgumentError("Give --overwrite or --resume, not both.")
        checks.optional(checks.integer, "--workers-per-node", self.workers_per_node)
        gpus = checks.optional(checks.number, "--policy-gpus", self.policy_gpus, 0)
        if gpus and (gpus < _LEAST_GPUS or (gpus > 1 and gpus % 1)):
            raise checks.refuse("--policy-gpus", f"a whole number, or a fraction from {_LEAST_GPUS} to 1", gpus)
        if not self.ray and (gpus is not None or self.workers_per_node):
            raise ArgumentError("--policy-gpus and --workers-per-node describe Ray's workers, so they need --ray.")


class Campaign:
    """One set-up's evaluation. With an `output`, its episodes last, there or in a folder `inside` it."""

    def __init__(self, evaluator: Evaluator, plan: Plan, output: Output | None, inside: str = "") -> None:
        self.evaluator = evaluator
        self.plan = plan
        self.folder: RunFolder | None = None
        self._unstored: dict[int, Record] = {}
        self._context: dict[str, Any] | None = None
        """The engine's report of the latest call."""
        self._resumed = 0
        self._policy_files: Files = {}
        """All that this run has seen."""
        self._unlogged: dict[str, Any] = {}
        """What the next stored episode is to carry, besides its own."""
        if output:
            header = {"setup": dataclasses.asdict(evaluator.setup), **evaluator.fingerprint.facts}
            header["trajectories"] = plan.whole_traces
            self.folder = RunFolder(output, evaluator.name, header, inside=inside, overwrite=plan.overwrite)

    @property
    def records(self) -> dict[int, Record]:
        """The episodes so far."""
        return self.folder.log.records if self.folder else self._unstored

    @property
    def episodes(self) -> int:
        """How many the report is to cover: those asked for, and all that are stored."""
        return max(self.plan.episodes, max(self.records, default=-1) + 1)

    def run(self) -> None:
        """Run what is missing. However that ends, `result` then covers every finished episode."""
        folder = self.folder
        total = self.episodes
        films = folder is not None and self.plan.video
        with self._runner() as runner:
            if folder:
                self._load(runner, folder)
                self._verify(runner, folder)
            pending = [i for i in range(total) if i not in self.records or (films and not self._has_video(i))]
            self._resumed = total - len(pending)
            self._context = folder.header["report"] if folder else None
            if not pending:
                return
            with Progress(self.evaluator.name, total, self._resumed) as bar:

                def deliver(entry: Entry) -> None:
                    self._keep(entry)
                    bar.advance()

                options = {"video": folder.video_options()} if folder and films else {}
                try:
                    self._context = _sound(runner(pending, deliver, **options))
                except StrandsRobotsError as error:
                    self._context = self._context and self._context | {"error": str(error)}
                    raise
        if folder and films:
            folder.keep_unfinished_videos()

    def result(self) -> Run | None:
        """None if it never came to running an episode."""
        if self._context is None:
            return None
        folder = self.folder
        log = folder.log if folder and folder.log.header else None
        report = complete_report(self._context | {"episodes_resumed": self._resumed}, self.records, self.episodes, log)
        if folder:
            filmed = filter(folder.has_video, range(report["episodes_completed"]))
            report["video_paths"] = [str(folder.shown / folder.video_name(i)) for i in filmed]
        versions = folder.header["versions"] if folder else {}
        setup = log.header["setup"] if log and log.header else dataclasses.asdict(self.evaluator.setup)
        return Run(setup, versions, report, log)

    def rehearse(self) -> None:
        """Raise unless it can run an episode, and may add to the stored ones. Nothing is written."""
        assert self.folder
        with self._runner() as runner:
            self._load(runner, self.folder)
            if self.records:
                self._verify(runner, self.folder)
            else:
                _finished(runner([0], self._note_files))

    def rerun(self, episode: int) -> tuple[dict[str, Any], bool | None]:
        """Film one episode. Returns its report, and whether it repeats the stored one, if there is one."""
        folder = self.folder
        entries = list[Entry]()
        assert folder
        with self._runner() as runner:
            self._load(runner, folder)
            report = _sound(runner([episode], entries.append, video=folder.video_options()))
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
        staged = _finished(runner([], self._note_files))
        folder.header["report"] = staged | {"n_episodes": self.episodes, "episodes": []}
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

        _finished(runner(chosen, compare))
        self._require_no_doubt(folder, self._changed_files(folder), sorted(unrepeated))

    def _changed_files(self, folder: RunFolder) -> list[str]:
        return resume.changed_files(folder.log.policy_files, self._policy_files, self.evaluator.home)

    def _require_no_doubt(self, folder: RunFolder, changed: list[str], unrepeated: list[int]) -> None:
        if doubt := resume.find_doubt(folder.shown, folder.log, folder.header, changed, unrepeated):
            if not self.plan.resume:
                raise resume.doubtful(folder.shown, doubt)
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
            with cluster.runner(
                plan.ray,
                evaluator,
                whole_traces=plan.whole_traces,
                policy_gpus=plan.policy_gpus,
                workers_per_node=plan.workers_per_node,
            ) as on_cluster:
                yield on_cluster
            return

        def here(indices: Sequence[int], deliver: Any, **options: Any) -> dict[str, Any]:
            keeps = self.folder is not None
            return evaluator.stream(indices, deliver, whole_traces=plan.whole_traces, evidence=keeps, **options)

        with evaluator.opened():
            yield here


def _sound(report: dict[str, Any]) -> dict[str, Any]:
    """Raises if no episode could begin. Whether the robot was ever commanded is judged later, over all episodes."""
    if "success_measured" not in report:
        raise StateError(report["error"])
    return report | {"error": None if report["error"] == report["uncommanded_error"] else report["error"]}


def _finished(report: dict[str, Any]) -> dict[str, Any]:
    """Raises unless every episode ran to its end."""
    report = _sound(report)
    if report["error"]:
        raise StateError(report["error"])
    stopping.raise_if_asked()
    return report


class Progress(contextlib.AbstractContextManager["Progress"]):
    """Its bar appears with the first episode, so a refusal is the only thing printed."""

    def __init__(self, name: str, total: int, done: int = 0) -> None:
        self._options: dict[str, Any] = {"desc": name, "total": total, "initial": done}
        self._bar: tqdm[Any] | None = None

    def advance(self) -> None:
        """Count an episode."""
        if self._bar is None:
            interval = 0.1 if sys.stderr.isatty() else 10  # few lines in a log
            self._bar = tqdm(**self._options, unit="episode", mininterval=interval)
        self._bar.update()

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
