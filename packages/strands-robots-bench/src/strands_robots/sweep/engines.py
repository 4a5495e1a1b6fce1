"""Runs the nominal episodes in other engines."""

from __future__ import annotations

import contextlib
import dataclasses
import threading
from collections.abc import Iterator, Sequence

from strands_robots.core.errors import ArgumentError, StrandsRobotsError, describe_error
from strands_robots.evaluation import stopping
from strands_robots.evaluation.references import proper_backend, split_options
from strands_robots.evaluation.setup import Evaluator
from strands_robots.evaluation.watchdog import watching
from strands_robots.simulation import SimEngine, list_backends
from strands_robots.simulation.factory import OUR_BACKENDS, load_backend
from strands_robots.sweep import running
from strands_robots.sweep.curves import ENGINE, Choices
from strands_robots.sweep.levels import Level

_ISAAC = "isaac"
_OURS = [names[0] for names in OUR_BACKENDS.values()]
_REMINDER_S = 0.5


def choose_engines(evaluator: Evaluator, asked: Sequence[str] | None) -> Choices:
    """Those that are `asked` for; or else all others, but for Isaac Sim and any that needs a GPU."""
    names = list(dict.fromkeys(map(proper_backend, _other_engines(evaluator) if asked is None else asked)))
    for name in names:
        if name == proper_backend(evaluator.setup.backend):
            raise ArgumentError(f"--backends names the other engines to try, and {name} runs the nominal episodes.")
        if (engine := split_options(name)[0]) not in (*_OURS, *list_backends()):
            load_backend(engine)  # it says what is wrong with the name
    return Choices(key=ENGINE, description="The physics engine", labels={name: name for name in names})


def _other_engines(evaluator: Evaluator) -> Iterator[str]:
    """Ours count even where they are not installed, so that the results say so."""
    seen = {evaluator.engine_class}
    for name in dict.fromkeys([*_OURS, *map(proper_backend, list_backends())]):
        if name == _ISAAC:
            continue
        try:
            engine_class = load_backend(name)
        except StrandsRobotsError:
            yield name
            continue
        if engine_class not in seen and engine_class.GPU != "required":
            seen.add(engine_class)
            yield name


def run_engine(
    nominal: Evaluator, level: Level, fingerprints: Sequence[str], seconds: float, versions: dict[str, str]
) -> Level:
    """An engine's level with every episode that it finishes in `seconds`, not counting its start.

    `versions` has those of the packages that the stored episodes ran on. It is brought up to date.
    """
    setup = dataclasses.replace(nominal.setup, backend=str(level.value))
    try:
        evaluator = Evaluator(setup, nominal.timeout, nominal.num_envs, policy=nominal.policy)
        present = evaluator.fingerprint.facts["versions"]
        if versions != present:
            level = Level(level.value)
            versions.clear()
            versions.update(present)
        if len(level.outcomes) >= len(fingerprints):
            return level
        with evaluator.opened() as sim:
            evaluator.run([])
            with _stopped_after(seconds, sim):
                level = running.extend(evaluator, level, len(fingerprints), fingerprints, None)
    except Exception as error:  # an engine is another party's code
        stopping.raise_if_asked()
        return dataclasses.replace(level, error=describe_error(error))
    if len(level.outcomes) < len(fingerprints) and not (level.error or stopping.is_asked()):
        done = f"{len(level.outcomes)} of {len(fingerprints)} episodes"
        return dataclasses.replace(level, error=f"It finished {done} in {seconds:g} s. See --engine-seconds.")
    return level


def _stopped_after(seconds: float, sim: SimEngine) -> contextlib.AbstractContextManager[None]:
    """It asks again and again, since a request that comes between two rollouts stops neither."""

    def watch(done: threading.Event) -> None:
        done.wait(seconds)
        while not done.is_set():
            sim.stop_policy()
            done.wait(_REMINDER_S)

    return watching("sweep", watch)
