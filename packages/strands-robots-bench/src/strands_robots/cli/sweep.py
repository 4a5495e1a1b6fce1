"""`strands-robots sweep`"""

from __future__ import annotations

import argparse
import re
from typing import Any

from strands_robots.cli import options
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import Transaction
from strands_robots.evaluation.folder import Output, as_json, choose_folder
from strands_robots.evaluation.stored import PAGE, SWEEP
from strands_robots.simulation.variations import parse_variations
from strands_robots.sweep import text
from strands_robots.sweep.curves import ENGINE
from strands_robots.sweep.folder import TABLE
from strands_robots.sweep.sweeper import DEFAULT_EPISODES, Options, Sweeper

_NO_ENGINES = "none"


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `sweep`."""
    options.add_setup(parser)
    parser.set_defaults(episodes=DEFAULT_EPISODES)
    add = parser.add_argument
    add("--factor", action="append", metavar="KEY[=LOW:HIGH]", help="sweep only this, or `engine`; repeatable")
    add("--backends", metavar="B,B", help="the other engines to try, or none (default: all but Isaac Sim)")
    add("--engine-seconds", type=float, metavar="S", help="each other engine's time for its episodes (default: 60+)")
    add("--no-videos", action="store_true", help="film no failure for the page")
    add("--out", metavar="DIR", help="a folder for the results; running again resumes (default: a new one in runs/)")
    add("--resume", action="store_true", help="add to --out even if it cannot be shown to be the same experiment")
    add("--json", action="store_true", help="print only the results, as JSON, on standard output")


def run(arguments: argparse.Namespace) -> int:
    """The status is 0 whenever the sweep ran, whatever it found."""
    if arguments.resume and arguments.out is None:
        raise ArgumentError("--resume needs --out, the folder to add to.")
    chosen = Options(
        episodes=arguments.episodes,
        factors=_read_factors(arguments.factor) if arguments.factor else None,
        backends=None if arguments.backends is None else _read_backends(arguments.backends),
        engine_seconds=arguments.engine_seconds,
        videos=not arguments.no_videos,
        overwrite=arguments.overwrite,
        resume=arguments.resume,
    )
    with options.running(arguments):
        evaluator = options.make_evaluator(arguments)
        path = choose_folder(arguments.out, f"{evaluator.name}-sweep")
        with Transaction(path) as transaction:
            fields = Sweeper(evaluator, chosen, Output(path, transaction)).run()
    lines = [*text.describe(fields), f"Report: {path / PAGE}, {SWEEP} and {TABLE}"]
    print(as_json(fields) if arguments.json else "\n".join(lines))
    return 0


def _read_factors(words: list[str]) -> dict[str, Any]:
    factors = dict[str, Any]()
    for word in words:
        key, equals, ends = word.rpartition("=")
        if key.strip() == ENGINE:
            given: dict[str, Any] = {ENGINE: ends}
        else:
            given = parse_variations([word]) if equals else {word.strip(): None}
        if twice := given.keys() & factors.keys():
            raise ArgumentError(f"--factor names {twice.pop()} twice. Give it one range, as KEY=LOW:HIGH.")
        factors |= given
    return factors


def _read_backends(word: str) -> list[str]:
    return [] if word == _NO_ENGINES else re.split(r"\s*,\s*", word.strip())
