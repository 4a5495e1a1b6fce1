"""`strands-robots record`"""

from __future__ import annotations

import argparse
import zlib
from pathlib import Path
from typing import Any

from strands_robots.cli import options
from strands_robots.core import checks
from strands_robots.core.errors import StateError
from strands_robots.evaluation.folder import file_stem
from strands_robots.evaluation.progress import Progress
from strands_robots.recording import require_lerobot
from strands_robots.simulation import unwrap
from strands_robots.simulation.scores import MAX_EPISODES

DEFAULT_SEED = 1_000_000
"""Not `eval`'s, so that a policy is not tested on the starts that it was trained on."""
_TRIES_FOR_EACH = 10
_FAR = 400_000_000


def define(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `record`."""
    options.add_setup(parser, seed=DEFAULT_SEED)
    add = parser.add_argument
    add("--out", required=True, metavar="DIR", help="the dataset's folder; one that exists is added to")
    add("--successes-only", action="store_true", help="go on until N episodes have succeeded, and keep only those")
    add("--environment-state", action="store_true", help="add the objects' poses as observation.environment_state")
    add("--cameras", nargs="*", metavar="NAME", help="the cameras to record; with no name, none (default: all)")


def run(arguments: argparse.Namespace) -> int:
    """Episodes are numbered on from the dataset's last, so adding to it never repeats a start."""
    wanted = checks.integer("--episodes", arguments.episodes, 1, MAX_EPISODES)
    require_lerobot("Recording")
    with options.running(arguments):
        evaluator = options.make_evaluator(arguments)
        with evaluator.opened() as sim, Progress(evaluator.name, wanted) as bar:
            staged = evaluator.run([])  # the robot, the objects and the cameras are there after this
            if arguments.successes_only and not staged["success_measured"]:
                raise StateError(f"{evaluator.name!r} has no success clause, so --successes-only cannot choose.")
            chosen = {
                key: getattr(arguments, key) for key in ("overwrite", "cameras", "environment_state", "successes_only")
            }
            repo_id = f"local/{file_stem(evaluator.name)}"
            fps = staged["control_frequency"]
            chosen["interface"] = staged["interface"]
            opened = unwrap(sim.start_recording(repo_id, fps=fps, root=arguments.out, **chosen))
            first = _next_episode(Path(opened["root"]), opened["episodes"])
            tried = 0
            kept = 0

            def count(record: dict[str, Any], trace: object) -> None:
                if record["success"] or not arguments.successes_only:
                    bar.advance()

            while kept < wanted and tried < _TRIES_FOR_EACH * wanted:
                more = min(wanted - kept, _TRIES_FOR_EACH * wanted - tried)
                report = evaluator.run(range(first + tried, first + tried + more), on_episode=count)
                options.require_complete(report)
                tried = tried + more
                kept = kept + report["episodes_saved"]
            closed = unwrap(sim.stop_recording())
    if kept < wanted:
        raise StateError(f"Only {kept} of {tried} episodes succeeded, and {wanted} were wanted. Those are kept.")
    print(f"Kept {kept} of {tried} episodes. {arguments.out} has {closed['episodes']}, with {closed['frames']} frames.")
    return 0


def _next_episode(root: Path, count: int) -> int:
    """LeRobot's tools drop our notes. The numbering then goes on from a far place, which the dataset decides."""
    from strands_robots.recording.files import INFO, read_notes

    if count and not read_notes(root, count - 1):
        return _FAR + zlib.crc32((root / INFO).read_bytes()) % _FAR
    return max((int(read_notes(root, i).get("episode", -1)) for i in range(count)), default=-1) + 1
