"""`episodes.jsonl`: a header, and then one line for each episode, written as it ends."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from strands_robots.core.datafile import require_version
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.fingerprint import differences
from strands_robots.simulation.policy_runner.traces import Trace

FORMAT_VERSION = 1
CURE = "Choose another --out, or pass --overwrite."

Entry = dict[str, Any]
"""An episode's `record` and `trace`."""


def make_entry(record: dict[str, Any], trace: Trace, *, whole: bool) -> Entry:
    """Unless `whole`, only the first row of coordinates is kept."""
    margins = [None if margin is None else float(f"{margin:.4g}") for margin in trace.margins]
    rows = [trace.coordinates[0].tolist(), *(np.round(trace.coordinates[1:], 4).tolist() if whole else ())]
    return {
        "record": record,
        "trace": {"steps": trace.steps, "margins": margins, "names": trace.names, "coordinates": rows},
    }


def _line(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"


class EpisodeLog:
    """Only records are held in memory. A line counts once it has its line end, so a torn one is run again."""

    def __init__(self, path: Path, header: dict[str, Any], *, fresh: bool = False) -> None:
        self.path, self._header = path, json.loads(json.dumps({"format_version": FORMAT_VERSION, **header}))
        self.records: dict[int, dict[str, Any]] = {}
        self._offsets: dict[int, int] = {}
        self._size = 0
        if not fresh and path.exists():
            with path.open("rb") as file:
                self._read(file)

    def _read(self, file: BinaryIO) -> None:
        for number, line in enumerate(file, 1):
            if not line.endswith(b"\n") and (number > 1 or _line(self._header).startswith(line)):
                break
            try:
                if not line.endswith(b"\n"):
                    raise ValueError
                if line.strip():
                    self._take(json.loads(line), first=number == 1)
            except ArgumentError:
                raise
            except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
                raise ArgumentError(
                    f"{self.path}: line {number} is not one that strands-robots wrote. {CURE}"
                ) from None
            self._size += len(line)

    def _take(self, fields: Any, *, first: bool) -> None:
        if not first:
            index = fields["record"]["episode"]
            self.records[index], self._offsets[index] = fields["record"], self._size
            return
        require_version(self.path, fields["format_version"], FORMAT_VERSION)
        if changes := "; ".join(differences(fields, self._header)):
            raise ArgumentError(f"{self.path} holds the episodes of a different evaluation: {changes}. {CURE}")

    def add(self, entry: Entry) -> None:
        """Put an episode on disk for good, unless it is there."""
        if (index := entry["record"]["episode"]) in self.records:
            return
        header, line = b"" if self._size else _line(self._header), _line(entry)
        with self.path.open("ab") as file:
            file.truncate(self._size)
            file.write(header + line)
            file.flush()
            os.fsync(file.fileno())
        self._size += len(header)
        self.records[index], self._offsets[index] = entry["record"], self._size
        self._size += len(line)

    def trace(self, episode: int) -> dict[str, Any]:
        """Read from the file."""
        with self.path.open("rb") as file:
            file.seek(self._offsets[episode])
            return dict(json.loads(file.readline())["trace"])
