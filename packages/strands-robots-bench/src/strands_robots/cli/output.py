"""The folder that an evaluation leaves its report and videos in."""

from __future__ import annotations

import itertools
import json
import re
import time
from pathlib import Path
from typing import Any

from strands_robots.core.errors import ArgumentError

FORMAT_VERSION = 1
REPORT = "report.json"


class OutputFolder:
    """It holds one set-up's results, and is made only when there is something to put in it."""

    def __init__(self, chosen: str | None, benchmark: str, setup: dict[str, Any]) -> None:
        self._setup = json.loads(json.dumps(setup))
        self.stem = re.sub(r"[^\w-]+", "_", benchmark)[:80]
        self.path = Path(chosen).expanduser() if chosen else self._fresh()
        self.report = self.path / REPORT
        existing = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
        if not existing.is_dir():
            raise ArgumentError(f"--out needs a folder, and {existing} is a file.")
        if self.report.exists() and self._stored_setup() != self._setup:
            raise ArgumentError(f"{self.report} holds the result of a different evaluation. Choose another --out.")

    def _fresh(self) -> Path:
        name = f"{self.stem}-{time.strftime('%Y%m%d-%H%M%S')}"
        paths = (Path("runs", name + (f"-{n}" if n > 1 else "")) for n in itertools.count(1))
        return next(path for path in paths if not path.exists())

    def _stored_setup(self) -> object:
        try:
            return json.loads(self.report.read_bytes())["setup"]
        except (ValueError, KeyError, TypeError):
            return None

    def save(self, report: dict[str, Any]) -> None:
        """Write the report whole or not at all."""
        self.path.mkdir(parents=True, exist_ok=True)
        partial = self.report.with_suffix(".json.partial")
        stored = {"format_version": FORMAT_VERSION, "setup": self._setup, **report}
        partial.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
        partial.replace(self.report)
