"""Runs a sweep: the nominal episodes, each factor, a film at each edge, and then the other engines."""

from __future__ import annotations

import dataclasses
import math
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tqdm import tqdm

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.files import uninterrupted
from strands_robots.evaluation import stopping
from strands_robots.evaluation.films import Film, film_episodes
from strands_robots.evaluation.folder import Output
from strands_robots.evaluation.plan import Plan
from strands_robots.evaluation.quiet import quiet_reports
from strands_robots.evaluation.setup import Evaluator
from strands_robots.simulation.variations import NotApplicableError
from strands_robots.sweep import engines, folder, running
from strands_robots.sweep.curves import ENGINE, Choices, Curve, Sweep, option_for
from strands_robots.sweep.levels import FEWEST_SUCCESSES, Level, Value
from strands_robots.sweep.nominal import run_nominal
from strands_robots.sweep.page import film_at, label_film
from strands_robots.sweep.planning import as_reason, choose_factors
from strands_robots.sweep.results import Fields, sweep_fields
from strands_robots.sweep.text import choice_rows

DEFAULT_EPISODES = 40
MOST_EPISODES = 10_000
_PROGRESS = "{n} episodes in {elapsed}. {desc}"
_LEAST_ENGINE_S = 60.0
_ENGINE_PATIENCE = 5
"""By default an engine gets this many times as long as the nominal episodes took, since the policy may be slow."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """What to sweep, and how. `sweep` describes each."""

    episodes: int = DEFAULT_EPISODES
    factors: Mapping[str, Any] | None = None
    backends: Sequence[str] | None = None
    engine_seconds: float | None = None
    videos: bool = True
    overwrite: bool = False
    resume: bool = False

    def __post_init__(self) -> None:
        checks.integer("--episodes", self.episodes, FEWEST_SUCCESSES, MOST_EPISODES)
        checks.optional(checks.names, "--backends", self.backends)
        checks.optional(checks.positive, "--engine-seconds", self.engine_seconds, 1e8)
        if (self.factors or {}).get(ENGINE) is not None:
            raise ArgumentError(f"The factor {ENGINE} takes no range. Name the engines with --backends.")


class Sweeper:
    """One command's sweep. With an `output`, each level is stored as it ends."""

    def __init__(self, evaluator: Evaluator, options: Options, output: Output | None) -> None:
        self._evaluator = evaluator
        self._options = options
        self._output = output
        self._films: list[Film] = []
        self._unfilmed: str | None = None
        self._sweep: Sweep
        self._bar: tqdm[Any]

    def run(self) -> Fields:
        """The content of `sweep.json`. However it ends, the folder's page then covers every finished level."""
        options = self._options
        output = self._output
        plan = Plan(options.episodes, self._evaluator.num_envs, overwrite=options.overwrite, resume=options.resume)
        before = folder.take_over(output, self._evaluator.name, overwrite=options.overwrite) if output else None
        factors, left_out = self._choose()
        started = time.monotonic()
        self._sweep = run_nominal(self._evaluator, plan, output, before)
        seconds = options.engine_seconds or max(_LEAST_ENGINE_S, _ENGINE_PATIENCE * (time.monotonic() - started))
        self._take_on(factors, left_out)
        self._films = folder.kept_films(output) if output and before else []
        interval = 0.1 if sys.stderr.isatty() else 10  # few lines in a log
        try:
            with tqdm(bar_format=_PROGRESS, mininterval=interval, leave=False) as self._bar, quiet_reports():
                self._run_factors()
                self._film()
                self._save_all()
                self._run_engines(math.ceil(seconds) if options.engine_seconds is None else seconds)
        finally:
            with uninterrupted():
                fields = self._save_all()
        return fields

    def _choose(self) -> tuple[dict[str, Curve | Choices], dict[str, str]]:
        """Every name is checked before the first episode."""
        asked = self._options.factors
        backends = self._options.backends
        tries_engines = backends is not None or asked is None or ENGINE in asked
        others = engines.choose_engines(self._evaluator, backends if tries_engines else [])
        variations = None if asked is None else {key: ends for key, ends in asked.items() if key != ENGINE}
        factors, left_out = choose_factors(self._evaluator, variations)
        if not (factors or others.labels):
            raise ArgumentError(" ".join(["There is no factor to sweep.", *dict.fromkeys(left_out.values())]))
        return factors | ({ENGINE: others} if tries_engines else {}), left_out

    def _take_on(self, factors: dict[str, Curve | Choices], left_out: dict[str, str]) -> None:
        """Stored factors and levels stay, asked for again or not. An engine that never ran does not."""
        sweep = self._sweep
        for key, factor in factors.items():
            if (earlier := sweep.factors.get(key)) is not None:
                factor.levels = {value: running.for_another_try(level) for value, level in earlier.levels.items()}
            if isinstance(earlier, Choices) and isinstance(factor, Choices):
                tried = {value: label for value, label in earlier.labels.items() if earlier.levels[value].outcomes}
                factor.labels = tried | factor.labels
        every = sweep.factors | factors
        sweep.factors = {key: one for key, one in every.items() if isinstance(one, Curve) or one.labels}
        sweep.left_out = {key: why for key, why in (sweep.left_out | left_out).items() if key not in sweep.factors}

    def _run_factors(self) -> None:
        sweep = self._sweep
        self._save_levels()
        with self._evaluator.opened():
            for factor in [factor for key, factor in sweep.factors.items() if key != ENGINE]:
                try:
                    for value, episodes in self._steps(factor):
                        self._run_level(factor, value, episodes)
                except StateError as error:
                    if error.details.get("code") != NotApplicableError.CODE:
                        raise
                    del sweep.factors[factor.key]
                    sweep.left_out[factor.key] = as_reason(factor.key, str(error))

    def _steps(self, factor: Curve | Choices) -> Iterator[tuple[Value, int]]:
        """Each is chosen once the one before it has run."""
        nominal = self._sweep.nominal
        if isinstance(factor, Choices):
            yield from ((value, len(nominal)) for value in factor.labels)
            return
        for span in factor.spans:
            while step := factor.search(span, nominal).next_step():
                yield step

    def _run_level(self, factor: Curve | Choices, value: Value, episodes: int) -> None:
        self._show(factor.key, value)
        before = factor.levels.get(value, Level(value))
        level = running.extend(self._evaluator, before, episodes, self._sweep.fingerprints, {factor.key: value})
        if level.error and not stopping.is_asked():
            running.require_sound(self._evaluator)
        self._keep(factor, before, level)

    def _run_engines(self, seconds: float) -> None:
        others = self._sweep.factors.get(ENGINE)
        if not isinstance(others, Choices):
            return
        for name in others.labels:
            self._show(ENGINE, name)
            before = others.levels.get(name, Level(name))
            versions = self._sweep.header["engine_versions"].setdefault(name, {})
            level = engines.run_engine(self._evaluator, before, self._sweep.fingerprints, seconds, versions)
            self._keep(others, before, level)

    def _keep(self, factor: Curve | Choices, before: Level, level: Level) -> None:
        factor.levels[level.value] = level
        self._bar.update(max(len(level.outcomes) - len(before.outcomes), 0))
        if level != before:
            self._save_levels()
        stopping.raise_if_asked()

    def _film(self) -> None:
        if not (self._output and self._options.videos):
            return
        fields = sweep_fields(self._sweep)
        for edge in [*fields["edges"], *(row for row in choice_rows(fields) if row["factor"] != ENGINE)]:
            if (failure := edge["failure"]) and not film_at(edge, self._films):
                self._show(edge["factor"], failure["value"])
                camera = fields["factors"][edge["factor"]].get("camera")
                vary = {edge["factor"]: failure["value"]}
                made = film_episodes(self._evaluator, [failure["episode"]], camera=camera, vary=vary)
                stopping.raise_if_asked()
                if isinstance(made, str):
                    self._unfilmed = made
                else:
                    self._films += [label_film(edge, film) for film in made]

    def _show(self, key: str, value: Value) -> None:
        self._bar.set_description_str(option_for(key, value)[1], refresh=sys.stderr.isatty())

    def _save_levels(self) -> Fields:
        return folder.save_levels(self._output, self._sweep) if self._output else sweep_fields(self._sweep)

    def _save_all(self) -> Fields:
        fields = self._save_levels()
        if self._output:
            folder.save_page(self._output, fields, self._films, self._unfilmed)
        return fields
