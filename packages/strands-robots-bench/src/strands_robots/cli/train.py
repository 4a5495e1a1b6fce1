"""`strands-robots train`"""

from __future__ import annotations

import argparse
import contextlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from tqdm import tqdm

from strands_robots import safety
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.folder import as_json, choose_folder
from strands_robots.evaluation.references import parse_options
from strands_robots.safety.trained.folder import NETWORK
from strands_robots.safety.training.settings import DEFAULT_CHECKPOINT_S, DEFAULT_EPISODES, TrainOptions
from strands_robots.safety.training.tasks import find_task
from strands_robots.simulation.statistics import percentages

_FIGURES = {"failure_rate": "failed", "reach_rate": "reached", "mean_return": "return"}
_SIDES = {"policy": "saved policy", "zero_actions": "zero actions"}
_AS_TYPED = (
    *("family", "adversary", "mode", "steps", "num_envs", "seed", "backend", "device", "end_criterion"),
    *("checkpoint_every", "episodes", "onnx", "resume", "overwrite"),
)


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `train`."""
    add = parser.add_argument
    add("task", metavar="TASK", help="a name from `strands-robots tasks`, or a benchmark or its file")
    add("--backend", metavar="B", help="the engine, as NAME[:KEY=VALUE] (default: mujoco)")
    add("--device", metavar="D", help="cpu or cuda (default: the engine's)")
    add("--num-envs", type=int, metavar="N", help="environments (default: the task's recipe's)")
    add("--steps", type=int, metavar="N", help="over all environments (default: the task's recipe's)")
    add("--seed", type=int, metavar="S", help="(default: 0)")
    add("--family", choices=safety.FAMILIES, default="on_policy", help="PPO or SAC (default: on_policy)")
    add("--adversary", action="store_true", help="the two-player game")
    add("--mode", choices=safety.MODES, help="make a task of this mode from a benchmark")
    add("--end-criterion", choices=safety.END_CRITERIA, help="what ends an episode (default: the task's)")
    add("--override", action="append", default=[], metavar="KEY=VALUE", help="a parameter of the task")
    add("--learner-option", action="append", default=[], metavar="KEY=VALUE", help="a keyword of the learner")
    add(
        "--checkpoint-every",
        type=float,
        default=DEFAULT_CHECKPOINT_S,
        metavar="SECONDS",
        help="between two checkpoints (default: %(default)g)",
    )
    add(
        "--episodes",
        type=int,
        default=DEFAULT_EPISODES,
        metavar="N",
        help="of the final evaluation; 0 leaves it out (default: %(default)s)",
    )
    add("--no-onnx", dest="onnx", action="store_false", help="do not export; the policy then needs torch")
    add("--out", metavar="DIR", help="the policy's folder (default: a new one in runs/)")
    add("--resume", action="store_true", help="go on from the checkpoint that --out holds")
    add("--overwrite", action="store_true", help="replace the policy that --out holds")
    add("--json", action="store_true", help="print what trained.json holds")


def run(arguments: argparse.Namespace) -> int:
    """Ctrl-C and SIGTERM save what has been learned."""
    task = find_task(arguments.task, arguments.mode)
    options = TrainOptions(
        cfg_overrides=parse_options(arguments.override),
        learner_options=parse_options(arguments.learner_option),
        **{name: getattr(arguments, name) for name in _AS_TYPED},
    )
    learner = safety.algo_name(task, options.adversary, options.family)
    if options.resume and not arguments.out:
        raise ArgumentError("--resume needs --out, the folder of the training.")
    path = choose_folder(arguments.out, task.task_id)
    with contextlib.closing(_Bar(f"{learner} into {path}")) as bar:
        facts = safety.train(task, path, options, bar.show)
    if arguments.json:
        print(as_json(facts))
        return 0
    print(f"{learner} on {task.task_id}, {facts['steps']} steps.")
    if "evaluation" in facts:
        print(*_describe(facts["evaluation"]), sep="\n")
    print(f"Policy: {path}")
    if facts["exported"]:
        print(f"ONNX: {path / NETWORK}")
    return 0


class _Bar:
    """It appears once the training has begun. Its figures are of sampled actions, and are not the result."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._bar: tqdm[Any] | None = None

    def show(self, done: int, total: int, metrics: Mapping[str, float]) -> None:
        if self._bar is None:
            pause = 1 if sys.stderr.isatty() else 30
            self._bar = tqdm(
                desc=self._title, initial=done, total=total, unit="step", unit_scale=True, mininterval=pause
            )
        self._bar.set_postfix(metrics, refresh=False)
        self._bar.update(done - self._bar.n)
        if done == total:
            self.close()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _describe(evaluation: Mapping[str, Any]) -> Iterator[str]:
    yield f"On unseen episodes in {evaluation['backend']}, with 95% intervals:"
    for side, name in _SIDES.items():
        figures = evaluation[side]
        parts = [f"{word} {_with_interval(figures, key)}" for key, word in _FIGURES.items() if key in figures]
        yield f"  {name}, {figures['episodes']} episodes: {', '.join(parts)}"


def _with_interval(figures: Mapping[str, Any], key: str) -> str:
    numbers = [figures[key], *(figures[f"{key}_interval"] or ())]
    if key.endswith("_rate"):
        value, *ends = (f"{share}%" for share in percentages(*numbers))
    else:
        value, *ends = (f"{number:.4g}" for number in numbers)
    return f"{value} ({' to '.join(ends)})" if ends else value
