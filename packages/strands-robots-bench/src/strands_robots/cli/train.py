"""`strands-robots train`"""

from __future__ import annotations

import argparse
import contextlib
import sys

from tqdm import tqdm

from strands_robots import safety
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, UnknownNameError
from strands_robots.core.files import Transaction, uninterrupted
from strands_robots.evaluation import stopping
from strands_robots.evaluation.folder import choose_folder
from strands_robots.evaluation.references import TRAINED_FILE, parse_options
from strands_robots.safety.extra import require_rl
from strands_robots.simulation.factory import DEFAULT_BACKEND


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `train`."""
    add = parser.add_argument
    add("task", metavar="TASK", help="a name from `strands-robots tasks`, or a benchmark or its file")
    add("--backend", default=DEFAULT_BACKEND, metavar="B", help="the engine, as NAME[:KEY=VALUE] (default: mujoco)")
    add("--device", metavar="D", help="cpu or cuda (default: the engine's)")
    add("--num-envs", type=int, default=256, metavar="N", help="environments (default: %(default)s)")
    add("--steps", type=int, default=1_500_000, metavar="N", help="over all environments (default: %(default)s)")
    add("--seed", type=int, default=0, metavar="S")
    add("--family", choices=safety.FAMILIES, default="on_policy", help="PPO or SAC (default: on_policy)")
    add("--adversary", action="store_true", help="the two-player game")
    add("--mode", choices=safety.MODES, help="make a task of this mode from a benchmark")
    add("--end-criterion", choices=safety.END_CRITERIA, help="what ends an episode (default: the task's)")
    add("--override", action="append", default=[], metavar="KEY=VALUE", help="a parameter of the task")
    add("--out", metavar="DIR", help="the policy's folder (default: a new one in runs/)")
    add("--overwrite", action="store_true", help="replace the policy that --out holds")


def _find_task(reference: str, mode: str | None) -> safety.TaskSpec:
    if reference in safety.list_tasks() and mode in (None, safety.spec(reference).mode):
        return safety.spec(reference)
    try:
        return safety.from_benchmark(reference, mode)
    except UnknownNameError as error:
        raise ArgumentError(
            f"{error} The tasks, each with its own mode, are: {', '.join(safety.list_tasks())}."
        ) from None


def run(arguments: argparse.Namespace) -> int:
    """Ctrl-C and SIGTERM save what has been learned."""
    task = _find_task(arguments.task, arguments.mode)
    overrides = parse_options(arguments.override)
    steps = checks.integer("--steps", arguments.steps, 1, 10**15)
    seed = checks.integer("--seed", arguments.seed, 0, 2**32 - 1)
    name = safety.algo_name(task, arguments.adversary, arguments.family)
    path = choose_folder(arguments.out, task.task_id)
    if not arguments.overwrite and any((path / file).exists() for file in (TRAINED_FILE, "model.zip", "weights.pt")):
        raise ArgumentError(f"{path} holds a policy. Choose another --out, or pass --overwrite.")
    require_rl("train")
    from strands_robots.safety import trained, training

    learner = training.find_learner(name)
    how = {key: getattr(arguments, key) for key in ("num_envs", "device", "end_criterion", "backend", "seed")}
    with (
        Transaction(path) as folder,
        contextlib.closing(safety.make_numpy(task, cfg_overrides=overrides, **how)) as env,
    ):
        model = training.make_model(learner, env, seed)
        with tqdm(
            desc=name, total=steps, unit="step", unit_scale=True, mininterval=1 if sys.stderr.isatty() else 30
        ) as bar:

            def show(done: int) -> None:
                bar.set_postfix(env.metrics(), refresh=False)
                bar.update(min(done, steps) - bar.n)
                stopping.raise_if_asked()

            try:
                training.learn(model, steps, show)
            except KeyboardInterrupt:
                if training.has_learned(model):  # an untrained network replaces nothing
                    with uninterrupted():
                        trained.save_trained(folder, model, task, env.core, overrides)
                raise
            with uninterrupted():
                trained.save_trained(folder, model, task, env.core, overrides)
    print(
        f"{name} on {task.task_id}, {model.num_timesteps} steps. In training: "
        + ", ".join(f"{k} {v:g}" for k, v in env.metrics().items())
    )
    print(f"Policy: {path}")
    return 0
