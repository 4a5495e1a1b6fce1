"""One training, from its options to the evaluation of what it saved."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from typing import Any

import numpy as np
from stable_baselines3.common.logger import Logger

from strands_robots.core import checks
from strands_robots.core.files import Transaction
from strands_robots.safety import registry
from strands_robots.safety.learners import LogMetrics, UpdateNormalizer
from strands_robots.safety.learners.base import SafetyLearner
from strands_robots.safety.recipes import Recipe
from strands_robots.safety.tensors import one_torch_thread
from strands_robots.safety.trained.folder import CHECKPOINT, LOGS
from strands_robots.safety.training import resuming
from strands_robots.safety.training.checkpoint import restore_checkpoint
from strands_robots.safety.training.evaluation import evaluate_trained
from strands_robots.safety.training.models import make_model
from strands_robots.safety.training.progress import OnProgress, Progress
from strands_robots.safety.training.saving import Saver, describe_training
from strands_robots.safety.training.settings import Settings, TrainOptions
from strands_robots.safety.training.tasks import TaskLike, find_task
from strands_robots.safety.training.tensorboard_log import TensorBoardLog, logs_in
from strands_robots.safety.vec_envs import NumpySafetyEnv


def train(
    task: TaskLike,
    out: str | os.PathLike[str],
    options: TrainOptions | None = None,
    on_progress: OnProgress | None = None,
) -> dict[str, Any]:
    """Train a task's learner into a folder, and evaluate the policy as it was saved. Ctrl-C saves a checkpoint.

    Args:
        task: A task or its name, or a benchmark's name or file.
        out: The policy's folder.
        options: By default, PPO with the task's recipe.
        on_progress: Gets the steps so far, the steps in all, and the training's metrics, now and then.

    Returns:
        What the folder's `trained.json` holds. Its `evaluation` is the result of `evaluate_trained`.
    """
    options = options or TrainOptions()
    spec = find_task(task, options.mode)
    path = checks.path("out", out)
    with Transaction(path) as folder:
        with one_torch_thread():  # networks this small are quickest so
            saver = _learn_into(folder, spec, options, on_progress)
        if options.episodes:
            saver.add_evaluation(evaluate_trained(path, options.episodes, device=options.device, task=spec))
    return saver.facts


def _learn_into(
    folder: Transaction, task: registry.TaskSpec, options: TrainOptions, on_progress: OnProgress | None
) -> Saver:
    root = folder.root
    learner = registry.algo_name(task, options.adversary, options.family)
    recipe = task.recipes.get(learner, Recipe())
    if options.resume:
        earlier, defaults = resuming.earlier_training(root)
        settings = defaults.with_options(options)
        present = {"task": task.task_id, "learner": learner, **dataclasses.asdict(settings)}
        resuming.require_same(root, earlier, present, resuming.IDENTITY)
    else:
        if not options.overwrite:
            resuming.require_no_policy(root)
        settings = _default_settings(task, recipe).with_options(options)
    with contextlib.closing(_make_env(task, recipe, options, settings)) as env:
        facts = describe_training(task, learner, settings, env.core)
        model = make_model(learner, env, recipe, settings)
        if options.resume:
            resuming.require_same(root, earlier, facts, resuming.ENVIRONMENT)
            restore_checkpoint(root / CHECKPOINT, model, env.core)
            _reseed(model, settings.seed)
            facts |= {key: earlier.get(key) for key in ("steps", "metrics")}
        saver = Saver(
            folder, facts, env.core, onnx=options.onnx, replaced=[] if options.resume else logs_in(root / LOGS)
        )
        progress = Progress(env.core, settings.planned_steps, saver.save, options.checkpoint_every, on_progress)
        log = TensorBoardLog(root / LOGS, model.num_timesteps)
        try:
            _learn(model, settings.planned_steps, progress, log)
            saver.save(model)
        finally:
            if not saver.has_saved:
                log.discard()
    return saver


def _default_settings(task: registry.TaskSpec, recipe: Recipe) -> Settings:
    return Settings(
        planned_steps=recipe.steps,
        num_envs=recipe.num_envs,
        end_criterion=task.end_criterion,
        cfg_overrides={},
        learner_options={},
    )


def _make_env(task: registry.TaskSpec, recipe: Recipe, options: TrainOptions, settings: Settings) -> NumpySafetyEnv:
    return registry.make_numpy(
        task,
        settings.num_envs,
        options.device,
        options.adversary,
        settings.end_criterion,
        {**recipe.cfg_overrides, **settings.cfg_overrides},
        backend=settings.backend,
        seed=settings.seed,
    )


def _reseed(model: Any, seed: int) -> None:
    """Or a resumed training would draw its first episodes and its first noise again."""
    model.set_random_seed(int(np.random.SeedSequence([seed, model.num_timesteps]).generate_state(1)[0]))


def _learn(model: Any, steps: int, progress: Progress, log: TensorBoardLog) -> None:
    """Until `steps` in all."""
    callbacks = [progress] if isinstance(model, SafetyLearner) else [UpdateNormalizer(), LogMetrics(), progress]
    model.set_logger(Logger(None, [log]))
    try:
        if (left := steps - model.num_timesteps) > 0:
            model.learn(left, callback=callbacks, log_interval=None, reset_num_timesteps=False)
    except KeyboardInterrupt:
        progress.save_if_learned()
        raise
