"""The `strands-robots` command."""

from __future__ import annotations

import argparse
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from strands_robots.cli.commands import make_parser

__all__ = ["main", "supervised_main"]


def supervised_main() -> NoReturn:
    """The installed command: `main`, in a process that is watched for crashes."""
    from strands_robots.evaluation.supervisor import supervise

    supervise(main)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. The status is 0 if it ran, 1 if it failed, 2 for wrong usage, and 128 plus a signal's number."""
    from strands_robots.evaluation import stopping  # not above, so that the supervisor forks a small process

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with stopping.signals_handled():
        try:
            return _run(make_parser().parse_args(argv))
        except KeyboardInterrupt:
            print("Interrupted.", file=sys.stderr)
            return stopping.exit_status()


def _run(arguments: argparse.Namespace) -> int:
    from strands_robots.evaluation import stopping

    logging.basicConfig(format="%(message)s")
    logging.getLogger("strands_robots").setLevel(logging.DEBUG if arguments.verbose else logging.WARNING)
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        raise
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except BaseException as error:
        logging.getLogger(__name__).debug("The command failed.", exc_info=True)
        stopping.raise_if_asked()  # a library may turn the interrupt into an error of its own
        print(f"error: {_explain(error)}", file=sys.stderr)
        return 1
    return status


def _explain(error: BaseException) -> str:
    from strands_robots.core.errors import StrandsRobotsError, describe_error

    if isinstance(error, StrandsRobotsError | OSError):
        return str(error)
    if isinstance(error, SystemExit):
        return f"The policy or the engine called exit({error.code!r}) before the end."
    if isinstance(error, MemoryError):
        return describe_error(error)
    return f"{describe_error(error)} (`strands-robots --verbose` shows where.)"
