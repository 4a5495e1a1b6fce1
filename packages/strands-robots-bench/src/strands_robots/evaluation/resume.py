"""Decides whether stored episodes and new ones are the same experiment.

There are three answers. What is shown to differ is refused. What is shown to be the same goes on. Anything else is a
doubt, and goes on only if the user asks with `--resume`.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.core.errors import ArgumentError, first_few
from strands_robots.evaluation.evidence import CHANGING, WRITTEN, Files, content_of
from strands_robots.evaluation.fingerprint import differences
from strands_robots.evaluation.log import Entry, EpisodeLog
from strands_robots.evaluation.references import proper_backend

CURE = "Choose another --out, or pass --overwrite."
_SAME_STATE = 1e-5
"""Metres or radians: more than a network's rounding in another size of batch, less than any retraining."""
_MOST_NAMED = 3


def _different(folder: Path, changes: str) -> ArgumentError:
    return ArgumentError(f"{folder} holds the episodes of a different evaluation: {changes}. {CURE}")


def _decisive(header: Mapping[str, Any]) -> dict[str, Any]:
    setup = header["setup"] | {"backend": proper_backend(header["setup"]["backend"])}
    hashes = {part: digest for part, digest in header["sha256"].items() if part != "policy"}  # its files decide that
    if interface := setup.pop("interface", None):
        setup["interface"] = interface["name"]
        hashes["interface"] = json.dumps(interface)
    return {"setup": setup, "sha256": hashes, "trajectories": header.get("trajectories")}


def require_same_setup(folder: Path, stored: Mapping[str, Any], present: Mapping[str, Any]) -> None:
    """Compare two headers: the command line, the benchmark and the robot."""
    if changes := "; ".join(differences(_decisive(stored), _decisive(present))):
        raise _different(folder, changes)


def episodes_to_replay(log: EpisodeLog) -> list[int]:
    """The first, the last, and one between them, which has the other outcome if any has."""
    stored = sorted(log.records)
    if not stored:
        return []
    opposite = (i for i in stored if log.records[i]["success"] != log.records[stored[0]]["success"])
    return sorted({stored[0], next(opposite, stored[len(stored) // 2]), stored[-1]})


def repeats(log: EpisodeLog, again: Entry) -> bool:
    """Whether an episode that was run again went as the stored one did, but for rounding."""
    record = again["record"]
    trace = again["trace"]
    stored_record = log.records[record["episode"]]
    stored_trace = log.trace(record["episode"])
    if any(record[key] != stored_record[key] for key in ("steps", "success", "failure")):
        return False
    if list(trace["names"]) != stored_trace["names"]:
        return False

    def close(now: Any, then: Any, rtol: float = 0.0) -> bool:
        first = np.array(now, dtype=float)
        second = np.array(then, dtype=float)
        return first.shape == second.shape and np.allclose(first, second, rtol, _SAME_STATE, equal_nan=True)

    return (
        close(trace["coordinates"][0], stored_trace["coordinates"][0])
        and close(trace["end"], stored_trace.get("end", trace["end"]))
        and close(trace["margins"], stored_trace["margins"], rtol=2e-3)  # they are stored to four digits
        and close(record["cumulative_reward"], stored_record["cumulative_reward"], rtol=_SAME_STATE)
    )


def changed_files(stored: Files, present: Files, home: Path) -> list[str]:
    """The policy's inputs whose content is not what it was. One that has only moved does not count."""
    now: dict[str, str | None] = dict(present)
    now |= {key: content_of(home / key) for key, content in stored.items() if key not in now and content != WRITTEN}
    old_contents = set(stored.values())
    new_contents = set(now.values())

    def has_changed(key: str) -> bool:
        before = stored.get(key)
        after = now.get(key)
        if WRITTEN in (before, after):
            return False
        if before is None or after is None:
            return (after not in old_contents) if before is None else (before not in new_contents)
        return before != after or before == CHANGING

    return sorted(filter(has_changed, {*stored, *now}))


def find_doubt(
    folder: Path, log: EpisodeLog, header: Mapping[str, Any], changed: list[str], unrepeated: list[int]
) -> str | None:
    """Why the present set-up cannot be shown to be the stored one, if it cannot. Raises if it is shown to be another.

    `header` is the present one; `changed` are files of the policy; `unrepeated` are episodes that went differently.
    """
    assert log.header
    is_released = "report" not in log.header  # release 0.1 kept no evidence
    if not is_released:
        before, now = (side["report"]["policy_identity"] for side in (log.header, header))
        if before != now:
            raise _different(folder, f"the policy's identity is {before!r} there and {now!r} here")
        _require_same_conventions(folder, log.header["report"], header["report"])
    doubts = list(differences(log.header["versions"], header["versions"]))
    if is_released:
        doubts.append("they were stored with no record of the policy's files")
    elif changed:
        doubts.append(f"the content of the policy differs in {first_few(changed, _MOST_NAMED)}")
    should_repeat = all(side.get("report", {}).get("engine_repeatable", True) for side in (log.header, header))
    if unrepeated:
        excuse = "" if should_repeat else ", which this engine may do by itself"
        doubts.append(f"episode {unrepeated[0]} went differently when it was run again{excuse}")
    if changed and unrepeated and should_repeat and not is_released:
        raise _different(folder, "; ".join(doubts))
    return "; ".join(doubts) or None


def _require_same_conventions(folder: Path, stored: Mapping[str, Any], present: Mapping[str, Any]) -> None:
    """A policy may declare these, so the command line does not settle them. Earlier releases recorded only the rate."""
    keys = [key for key in ("control_frequency", "action_horizon", "interface") if key in stored and key in present]
    if changed := [key for key in keys if stored[key] != present[key]]:
        raise _different(folder, f"they ran with another {' and '.join(changed)} than the policy has now")


def doubtful(folder: Path, doubt: str) -> ArgumentError:
    """The refusal for a doubt."""
    return ArgumentError(
        f"{folder} holds episodes that cannot be shown to be of this evaluation: {doubt}. "
        f"If you know that they are, pass --resume. {CURE}"
    )
