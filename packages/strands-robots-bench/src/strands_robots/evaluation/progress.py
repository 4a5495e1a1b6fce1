"""The bar that counts a command's episodes."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

from tqdm import tqdm


class Progress(contextlib.AbstractContextManager["Progress"]):
    """Its bar appears with the first episode, so a refusal is the only thing printed."""

    def __init__(self, name: str, total: int, done: int = 0) -> None:
        self._options: dict[str, Any] = {"desc": name, "total": total, "initial": done}
        self._bar: tqdm[Any] | None = None

    def advance(self) -> None:
        """Count an episode."""
        if self._bar is None:
            interval = 0.1 if sys.stderr.isatty() else 10  # few lines in a log
            self._bar = tqdm(**self._options, unit="episode", mininterval=interval)
        self._bar.update()

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
