"""The list of commands. Only the one that is chosen is imported, since importing is most of a short command's time."""

from __future__ import annotations

import argparse
import importlib
from typing import Any, NamedTuple


class Command(NamedTuple):
    """`function` runs it, in a module of this package. That module's `define`, if it has one, adds its arguments."""

    summary: str
    module: str
    function: str = "run"


COMMANDS = {
    "eval": Command("evaluate a policy on a benchmark or a suite", "evaluate"),
    "compare": Command("run the same episodes in several engines, or with several policies", "compare"),
    "sweep": Command("find how much change a policy survives", "sweep"),
    "report": Command("summarize a folder of results, and write its page again", "report"),
    "record": Command("record a policy's episodes as a LeRobot dataset", "record"),
    "tasks": Command("list the tasks to train", "listings", "tasks"),
    "train": Command("train a safety or task policy", "train"),
    "conformance": Command("prove that a backend keeps the contract", "conformance"),
    "backends": Command("list the physics backends", "listings", "backends"),
    "robots": Command("list the robot models", "listings", "robots"),
    "benchmarks": Command("list the benchmarks and suites", "listings", "benchmarks"),
    "schema": Command("print the JSON Schema of a spec file, for your editor", "listings", "schema"),
    "doctor": Command("check the engines, OpenGL, the GPU and the installation", "doctor"),
}


class _CommandParser(argparse.ArgumentParser):
    """It gets its arguments when it is asked to parse."""

    def __init__(self, *, command: Command, **options: Any) -> None:
        super().__init__(**options)
        self._command = command

    def parse_known_args(self, *args: Any, **kwargs: Any) -> Any:
        module = importlib.import_module(f"strands_robots.cli.{self._command.module}")
        if hasattr(module, "define"):
            module.define(self)
        self.set_defaults(run=getattr(module, self._command.function))
        return super().parse_known_args(*args, **kwargs)


def make_parser() -> argparse.ArgumentParser:
    """For one command line. What it parses has the command's function as `run`."""
    parser = argparse.ArgumentParser(
        prog="strands-robots", description="Run and evaluate a robot policy in any physics engine."
    )
    parser.add_argument("--verbose", "-v", action="store_true", help="show tracebacks and debug messages")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND", parser_class=_CommandParser)
    for name, command in COMMANDS.items():
        commands.add_parser(name, help=command.summary, command=command)
    return parser
