"""Writes what Stable-Baselines3 logs as TensorBoard's events."""

from __future__ import annotations

import contextlib
import io
import numbers
import os
import time
from pathlib import Path
from typing import Any

from stable_baselines3.common.logger import KVWriter

from strands_robots.core.errors import missing_package
from strands_robots.core.files import append_whole

try:
    from tensorboard.compat.proto.event_pb2 import Event, SessionLog
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter
except ImportError as error:
    raise missing_package("train", "strands-robots-bench[rl]") from error

_PREFIX = "events.out.tfevents."


def logs_in(folder: Path) -> list[Path]:
    """The event files."""
    return list(folder.glob(f"{_PREFIX}*"))


class TensorBoardLog(KVWriter):
    """One run's file. Each entry is on the disk when `write` returns, and a full disk raises there.

    TensorBoard drops what earlier runs logged after `first_step`, which a killed one may have done.
    """

    def __init__(self, folder: Path, first_step: int) -> None:
        self.path = folder / f"{_PREFIX}{time.time():.6f}.{os.getpid()}"
        self._size = 0
        self._pending = io.BytesIO()
        self._add(file_version="brain.Event:2")
        self._add(step=first_step + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, key_values: dict[str, Any], key_excluded: dict[str, tuple[str, ...]], step: int = 0) -> None:
        scalars = [
            Summary.Value(tag=key, simple_value=float(value))
            for key, value in key_values.items()
            if isinstance(value, numbers.Real) and "tensorboard" not in (key_excluded[key] or ())
        ]
        self._add(step=step, summary=Summary(value=scalars))
        records = self._pending.getvalue()
        self.path.parent.mkdir(exist_ok=True)
        append_whole(self.path, self._size, records)
        self._size += len(records)
        self._pending = io.BytesIO()

    def close(self) -> None:
        """Nothing is kept open."""

    def discard(self) -> None:
        """Remove the file, as of a run that saved nothing."""
        with contextlib.suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.path.parent.rmdir()  # only if that is empty

    def _add(self, **fields: Any) -> None:
        RecordWriter(self._pending).write(Event(wall_time=time.time(), **fields).SerializeToString())
