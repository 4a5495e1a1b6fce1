"""Shares tasks out among threads."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def share_out(tasks: Collection[T], work: Callable[[int, Iterator[T]], None], most_threads: int) -> None:
    """Each thread calls `work` with its number and the tasks that it gets to first. The caller's is number 0."""
    waiting = deque(tasks)

    def take() -> Iterator[T]:
        with contextlib.suppress(IndexError):  # another thread may take the last one at any moment
            while True:
                yield waiting.popleft()

    others = []
    with ThreadPoolExecutor(most_threads) as pool:
        try:
            with contextlib.suppress(RuntimeError):  # no thread starts once the main one has ended
                for number in range(1, min(most_threads, len(tasks))):
                    others.append(pool.submit(work, number, take()))
            work(0, take())
        finally:
            waiting.clear()  # so that an error or Ctrl-C does not wait for the rest
    for other in others:
        other.result()
