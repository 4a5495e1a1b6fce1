"""The sweep as a Python function."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction
from strands_robots.evaluation.folder import Output, choose_folder
from strands_robots.evaluation.setup import Evaluator, Setup
from strands_robots.evaluation.watchdog import DEFAULT_TIMEOUT_S
from strands_robots.interfaces import load_interface
from strands_robots.policies import PolicyLike, as_policy
from strands_robots.simulation.factory import DEFAULT_BACKEND
from strands_robots.simulation.variations import check_variations
from strands_robots.sweep.sweeper import DEFAULT_EPISODES, Options, Sweeper


def sweep_benchmark(
    benchmark: str | os.PathLike[str],
    policy: str | os.PathLike[str] | PolicyLike,
    *,
    factors: Sequence[str] | Mapping[str, Any] | None = None,
    backends: Sequence[str] | None = None,
    episodes: int = DEFAULT_EPISODES,
    out: str | os.PathLike[str] | None = None,
    backend: str = DEFAULT_BACKEND,
    robot: str | None = None,
    base: str | None = None,
    seed: int = 0,
    control_frequency: float | None = None,
    interface: str | None = None,
    horizon: int | None = None,
    vary: Mapping[str, Any] | None = None,
    num_envs: int | None = None,
    engine_seconds: float | None = None,
    videos: bool = True,
    overwrite: bool = False,
    resume: bool = False,
    timeout: float = DEFAULT_TIMEOUT_S,
) -> dict[str, Any]:
    """Find where each factor halves a policy's success. It returns what `strands-robots sweep --json` prints.

    Args:
        benchmark: A benchmark's name, or a spec file.
        policy: A `Policy` or a function; or whatever `--policy` takes, with options as `P:KEY=VALUE`.
        factors: Keys of variations, and `engine`. In a mapping each has `(low, high)`, one limit, or None for its own
            range. By default, all that apply and that the policy can notice.
        backends: The other engines to try. By default, all but Isaac Sim, unless `factors` leaves `engine` out.
        episodes: How many the nominal run has, and the most that a level gets.
        out: A folder for the JSON, the CSV and the page. A sweep that it holds is resumed. With None, nothing is
            written or filmed.
        backend: The engine that runs the nominal episodes and the variations, as `NAME[:KEY=VALUE]`.
        robot: A model's name or file. By default, the benchmark's.
        base: `fixed` or `floating`, for a URDF robot that is not a plain arm.
        seed: The master seed of the episodes.
        control_frequency: In Hz. By default, as the policy or the benchmark declares.
        interface: A preset's name or a file, which says how the policy sees and drives the robot.
        horizon: How many actions of each chunk run.
        vary: Variations for every episode, the nominal ones too.
        num_envs: How many episodes run side by side.
        engine_seconds: How long each other engine may take over its episodes.
        videos: Whether the page gets a video of a failure at each edge.
        overwrite: Whether to replace the sweep that `out` holds.
        resume: Whether to add to `out` even if it cannot be shown to hold the same experiment.
        timeout: The process ends if no step is taken for this many seconds.

    Raises:
        ValueError: An argument is wrong, or `out` holds another experiment.
        RuntimeError: The nominal episodes cannot be run, or too few of them succeed.
    """
    if factors is not None and not isinstance(factors, Mapping):
        factors = dict.fromkeys(checks.names("factors", factors))
    if out is None and (overwrite or resume):
        raise ArgumentError("overwrite and resume need out, the folder to replace or to add to.")
    options = Options(
        episodes=episodes,
        factors=factors,
        backends=backends,
        engine_seconds=engine_seconds,
        videos=checks.flag("videos", videos),
        overwrite=checks.flag("overwrite", overwrite),
        resume=checks.flag("resume", resume),
    )
    built = None if isinstance(policy, str | os.PathLike) else as_policy(policy)
    setup = Setup(
        benchmark=_as_typed("benchmark", benchmark),
        backend=checks.name("backend", backend),
        robot=checks.optional(_as_typed, "robot", robot),
        base=checks.optional(checks.choice, "base", base, ("fixed", "floating")),
        policy=_as_typed("policy", policy) if built is None else getattr(policy, "__name__", type(policy).__name__),
        policy_option=[],
        seed=seed,
        control_frequency=control_frequency,
        interface=None if interface is None else load_interface(interface).as_json(),
        horizon=horizon,
        vary=check_variations(vary) if vary else None,
    )
    evaluator = Evaluator(setup, checks.positive("timeout", timeout, 1e8), num_envs, policy=built)
    with contextlib.ExitStack() as stack:
        output = None
        if out is not None:
            path = choose_folder(str(checks.path("out", out)), evaluator.name)
            output = Output(path, stack.enter_context(Transaction(path)))
        return Sweeper(evaluator, options, output).run()


def _as_typed(label: str, reference: object) -> str:
    """A `Path` is made absolute, so that it cannot be taken for a name."""
    return str(Path(reference).absolute()) if isinstance(reference, os.PathLike) else checks.name(label, reference)
