"""The `strands-robots` command."""

from __future__ import annotations

import argparse
import logging
import os
import sys
from collections.abc import Sequence

from strands_robots.cli import compare, conformance, doctor, evaluate, listings, record, train
from strands_robots.core.errors import StrandsRobotsError

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 if it ran, 1 if it failed, 2 for wrong usage and 130 on Ctrl-C."""
    parser = argparse.ArgumentParser(
        prog="strands-robots", description="Run and evaluate a robot policy in any physics engine."
    )
    parser.add_argument("--verbose", "-v", action="store_true", help="show tracebacks and debug messages")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in (evaluate, compare, record, train, conformance, listings, doctor):
        module.add_commands(commands)
    arguments = parser.parse_args(argv)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("strands_robots").setLevel(logging.DEBUG if arguments.verbose else logging.WARNING)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (StrandsRobotsError, OSError) as error:
        if arguments.verbose:
            raise
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return status
