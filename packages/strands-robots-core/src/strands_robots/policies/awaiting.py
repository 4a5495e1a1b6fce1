"""Waits for a policy's `async def` members from plain code."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Awaitable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_loops: dict[int, asyncio.AbstractEventLoop] = {}


def wait_for(answer: Awaitable[T], policy: object) -> T:
    """Each policy keeps one event loop for life, because its connections belong to that loop."""
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    if (key := id(policy)) not in _loops:
        _loops[key] = asyncio.new_event_loop()
        weakref.finalize(policy, lambda: _loops.pop(key).close())
    inside_a_loop = False
    with contextlib.suppress(RuntimeError):
        inside_a_loop = asyncio.get_running_loop() is not None
    if not inside_a_loop:
        return _loops[key].run_until_complete(answer)
    with ThreadPoolExecutor(1) as helper:  # as in a notebook: one thread cannot run two loops
        return helper.submit(_loops[key].run_until_complete, answer).result()
