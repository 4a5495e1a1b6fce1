"""`strands-robots record`"""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

from strands_robots.cli import options
from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.evaluation.campaign import Progress, interruptible
from strands_robots.evaluation.folder import file_stem
from strands_robots.evaluation.setup import Evaluator
from strands_robots.recording import require_lerobot
from strands_robots.simulation import unwrap

_TRIES_FOR_EACH = 10


def add_commands(commands: Any) -> None:
    """Add `record`."""
    parser = commands.add_parser("record", help="record a policy's episodes as a LeRobot dataset")
    options.add_setup(parser)
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="the dataset's folder; one that exists is added to")
    add("--successes-only", action="store_true", help="go on until N episodes have succeeded, and keep only those")
    add("--environment-state", action="store_true", help="add the objects' poses as observation.environment_state")
    add("--cameras", nargs="*", metavar="NAME", help="the cameras to record; with no name, none (default: all)")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    """Episodes are numbered on from the dataset's last, so adding to it never repeats a start."""
    wanted = checks.integer("--episodes", arguments.episodes)
    require_lerobot("Recording")
    with options.running(arguments):
        evaluator = Evaluator(options.read_setup(arguments))
        with evaluator.opened() as sim, interruptible(sim), Progress(evaluator.name, wanted) as bar:
            staged = evaluator.run([])  # the robot, the objects and the cameras are there after this
            if arguments.successes_only and not staged["success_measured"]:
                raise StateError(f"{evaluator.name!r} has no success clause, so --successes-only cannot choose.")
            chosen = {
                key: getattr(arguments, key) for key in ("overwrite", "cameras", "environment_state", "successes_only")
            }
            repo_id, fps = f"local/{file_stem(evaluator.name)}", staged["control_frequency"]
            opened = unwrap(sim.start_recording(repo_id, fps=fps, root=arguments.out, **chosen))
            first, tried, kept = _next_episode(Path(opened["root"]), opened["episodes"]), 0, 0

            def count(record: dict[str, Any], trace: object) -> None:
                if record["success"] or not arguments.successes_only:
                    bar.advance()

            while kept < wanted and tried < _TRIES_FOR_EACH * wanted:
                more = min(wanted - kept, _TRIES_FOR_EACH * wanted - tried)
                report = evaluator.run(range(first + tried, first + tried + more), on_episode=count)
                options.require_complete(report)
                tried, kept = tried + more, kept + report["episodes_saved"]
            closed = unwrap(sim.stop_recording())
    if kept < wanted:
        raise StateError(f"Only {kept} of {tried} episodes succeeded, and {wanted} were wanted. Those are kept.")
    print(f"Kept {kept} of {tried} episodes. {arguments.out} has {closed['episodes']}, with {closed['frames']} frames.")
    return 0


def _next_episode(root: Path, count: int) -> int:
    from strands_robots.recording.files import read_notes

    return max((int(read_notes(root, i).get("episode", -1)) for i in range(count)), default=-1) + 1
