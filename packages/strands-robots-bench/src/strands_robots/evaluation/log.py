"""`episodes.jsonl`: a header, and then one line for each episode, written as it ends."""

from __future__ import annotations

import json
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import require_version
from strands_robots.core.errors import ArgumentError
from strands_robots.core.files import append_whole
from strands_robots.evaluation.evidence import Files
from strands_robots.evaluation.keys import without_key
from strands_robots.simulation.policy_runner import Trace
from strands_robots.simulation.scores import MAX_EPISODES, Record, fingerprint

FORMAT_VERSION = 1
LOG = "episodes.jsonl"

Entry = dict[str, Any]
"""An episode's `record` and `trace`; the `policy_files` that it was the first to use; and, if it was added though the
set-up could not be shown to be the same, the `doubt`."""

_NUMBER = (int, float)
_RECORD_TYPES: dict[str, Any] = {
    **dict.fromkeys(("episode", "steps", "actions_applied"), int),
    **dict.fromkeys(("success", "success_at_reset", "failure", "failure_at_reset"), bool),
    "cumulative_reward": _NUMBER,
    "best_margin": (*_NUMBER, type(None)),
}
_SETUP_KEYS = ("benchmark", "backend", "robot", "policy", "policy_option", "seed", "control_frequency")


def make_entry(record: Record, trace: Trace, policy_files: Files, *, whole: bool) -> Entry:
    """Unless `whole`, only the first and the last row of coordinates are kept."""
    margins = [None if margin is None else float(f"{margin:.4g}") for margin in trace.margins]
    rows = [trace.coordinates[0].tolist(), *(np.round(trace.coordinates[1:], 4).tolist() if whole else ())]
    end = np.round(trace.coordinates[-1], 7).tolist()
    return {
        "record": record,
        "trace": {"steps": trace.steps, "margins": margins, "names": trace.names, "coordinates": rows, "end": end},
        "policy_files": policy_files,
    }


def check_record(record: object) -> Record:
    """Raise unless a stored record has what reports read."""
    fields = checks.mapping("An episode's record", record, required=_RECORD_TYPES)
    for key, kinds in _RECORD_TYPES.items():
        if not isinstance(fields[key], kinds):
            raise checks.refuse(f"An episode's {key}", "of another type", fields[key])
    if "stages_reached" in fields:
        checks.integer("An episode's stages_reached", fields["stages_reached"], 0)
        checks.number("An episode's progress", fields.get("progress"), 0, 1)
    checks.integer("An episode's number", fields["episode"], 0, MAX_EPISODES - 1)
    return fields


def check_setup(setup: object) -> dict[str, Any]:
    """Raise unless a stored set-up has what reports read. A key that an earlier release stored is left out."""
    fields = checks.mapping("setup", setup, required=_SETUP_KEYS)
    for key in ("benchmark", "backend", "policy"):
        checks.text(key, fields[key])
    checks.sequence("policy_option", fields["policy_option"])
    return without_key(fields)


def _check_trace(trace: object) -> dict[str, Any]:
    fields = checks.mapping("The trace", trace, required=("steps", "margins", "names", "coordinates"))
    count = len(fields["steps"])
    rows, width = np.array(fields["coordinates"], dtype=float).shape
    if len(fields["margins"]) != count or rows not in (1, count) or width != len(fields["names"]):
        raise ArgumentError("The parts of the trace differ in length.")
    return fields


def _compact(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode()


def encode_line(fields: dict[str, Any]) -> bytes:
    """With a checksum, since a changed digit would still be JSON."""
    body = _compact(fields)
    return b'%s,"crc32":%d}\n' % (body[:-1], zlib.crc32(body))


def _check_sum(fields: dict[str, Any]) -> None:
    if "crc32" in fields and fields.pop("crc32") != zlib.crc32(_compact(fields)):  # release 0.1 wrote none
        raise ArgumentError("Its checksum does not match.")


class EpisodeLog:
    """Only records are held in memory. A line counts once it has its line end, so a torn one is run again."""

    def __init__(self, path: Path, *, fresh: bool = False) -> None:
        self.path = path
        self.header: dict[str, Any] | None = None
        self.records: dict[int, Record] = {}
        self.policy_files: Files = {}
        self.doubts: list[str] = []
        self.fingerprints: dict[int, str] = {}
        """Of the episodes that were stored without one."""
        self._offsets: dict[int, int] = {}
        self._size = 0
        if not fresh and path.exists():
            with path.open("rb") as file:
                self._read(file)

    def _read(self, file: BinaryIO) -> None:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n") and (number > 1 or _is_torn_header(line)):
                break
            if line.strip():
                self._take_line(line, number)
            self._size += len(line)

    def _take_line(self, line: bytes, number: int) -> None:
        def damaged(cause: object) -> ArgumentError:
            return ArgumentError(f"{self.path}: line {number} is not as strands-robots wrote it. {cause}")

        try:
            fields = checks.mapping("The line", json.loads(line))
        except (ValueError, RecursionError):
            raise damaged("It is no JSON object.") from None
        if self.header is None and isinstance(fields.get("format_version"), int):
            require_version(self.path, fields["format_version"], FORMAT_VERSION)
        try:
            _check_sum(fields)
            if self.header is None:
                checks.mapping("The header", fields, required=("format_version", "setup", "sha256", "versions"))
                self.header = fields | {"setup": check_setup(fields["setup"])}
            else:
                checks.mapping("The line", fields, ("record", "trace", "policy_files", "doubt"), ("record", "trace"))
                _check_trace(fields["trace"])
                self._take(fields | {"record": check_record(fields["record"])})
        except (ValueError, TypeError) as error:
            raise damaged(error) from None

    def _take(self, entry: Entry) -> None:
        record = entry["record"]
        trace = entry["trace"]
        index = record["episode"]
        self.records[index] = record
        self._offsets[index] = self._size
        self.policy_files |= entry.get("policy_files", {})
        self.doubts += filter(None, [entry.get("doubt")])
        if "fingerprint" not in record:
            self.fingerprints[index] = fingerprint(record, trace["coordinates"][0], trace["coordinates"][-1])

    def begin(self, header: dict[str, Any], entry: Entry | None) -> bytes:
        """Start a new log. Returns its content, which the caller is to put in place."""
        self.header = header
        content = encode_line(header)
        self._size = len(content)
        if entry:
            self._take(entry)
            content += encode_line(entry)
            self._size = len(content)
        return content

    def add(self, entry: Entry) -> None:
        """Put an episode on disk for good, unless it is there."""
        if entry["record"]["episode"] in self.records:
            return
        line = encode_line(entry)
        append_whole(self.path, self._size, line)
        self._take(entry)
        self._size += len(line)

    def trace(self, episode: int) -> dict[str, Any]:
        """Read from the file."""
        with self.path.open("rb") as file:
            file.seek(self._offsets[episode])
            return dict(json.loads(file.readline())["trace"])


def _is_torn_header(line: bytes) -> bool:
    """Release 0.1 could be killed while it wrote one."""
    opening = b'{"format_version":1,"setup":'
    return b"\r" not in line and line[: len(opening)] == opening[: len(line)]
