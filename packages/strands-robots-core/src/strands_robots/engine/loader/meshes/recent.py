"""Keeps what was lately worked out from meshes, since worlds load the same files again and again."""

from __future__ import annotations

import hashlib
import pickle
import threading
from collections import OrderedDict
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_MOST_BYTES = 64 * 2**20

_lock = threading.Lock()
_kept: OrderedDict[bytes, bytes] = OrderedDict()
"""Pickled, which gives each its size, and each caller a copy of its own. The last was used last."""


def recall(inputs: object, work: Callable[[], T]) -> T:
    """What `work` returns, or what it did for equal `inputs`. They must hold all that it depends on, by content."""
    key = hashlib.sha256(pickle.dumps(inputs)).digest()
    with _lock:
        if pickled := _kept.get(key):
            _kept.move_to_end(key)
    if pickled:
        known: T = pickle.loads(pickled)
        return known
    result = work()
    _keep(key, pickle.dumps(result))
    return result


def _keep(key: bytes, pickled: bytes) -> None:
    if len(pickled) > _MOST_BYTES:
        return
    with _lock:
        _kept[key] = pickled
        excess = sum(map(len, _kept.values())) - _MOST_BYTES
        while excess > 0:
            excess -= len(_kept.popitem(last=False)[1])
