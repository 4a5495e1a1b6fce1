"""Messages over a pair of pipes: JSON, followed by the bytes of the arrays in it.

It is not pickle, because the two ends may have different versions of Python and NumPy.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import struct
from typing import Any

import numpy as np

_SIZES = struct.Struct("<QQ")  # of the JSON and of the arrays
_PIPE_BYTES = 1 << 20
_ALIGNMENT = 8


def open_pipe() -> tuple[int, int]:
    """A pipe that holds a whole message of a large batch, where the system allows that."""
    import fcntl

    read_end, write_end = os.pipe()
    with contextlib.suppress(PermissionError):
        fcntl.fcntl(write_end, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    return read_end, write_end


class Channel:
    """One end. Unless it is `patient`, it raises `TimeoutError` when the other end is silent for too long."""

    def __init__(self, incoming: int, outgoing: int, *, patient: bool) -> None:
        self._incoming = os.fdopen(incoming, "rb", buffering=0)
        self._outgoing = os.fdopen(outgoing, "wb", buffering=0)
        for descriptor in (incoming, outgoing):
            os.set_blocking(descriptor, patient)

    def send(self, message: Any, timeout: float = 0.0) -> None:
        """Write a message."""
        parts: list[Any] = []
        size = 0

        def describe(array: Any) -> Any:
            nonlocal size
            if isinstance(array, np.generic):
                return array.item()
            start = size
            padding = bytes(-array.nbytes % _ALIGNMENT)
            parts.extend([np.ascontiguousarray(array).reshape(-1).view(np.uint8), padding])
            size += array.nbytes + len(padding)
            return {"$array": [array.shape, array.dtype.str, start]}

        text = json.dumps(message, default=describe).encode()
        text += b" " * (-len(text) % _ALIGNMENT)
        parts.insert(0, _SIZES.pack(len(text), size) + text)
        while parts:
            try:
                written = os.writev(self._outgoing.fileno(), parts)
            except BlockingIOError:
                _wait(self._outgoing, select.POLLOUT, timeout)
                continue
            while parts and written >= len(parts[0]):
                written -= len(parts.pop(0))
            if written:
                parts[0] = parts[0][written:]

    def receive(self, timeout: float = 0.0) -> Any:
        """Read a message, whose arrays are new. Raises `EOFError` if the other end is gone."""
        text_size, size = _SIZES.unpack(self._read(_SIZES.size, timeout))
        body = self._read(text_size + size, timeout)

        def restore(fields: dict[str, Any]) -> Any:
            if "$array" not in fields:
                return fields
            shape, dtype, start = fields["$array"]
            return np.ndarray(shape, dtype, body, text_size + start)

        return json.loads(body[:text_size].tobytes(), object_hook=restore)

    def _read(self, size: int, timeout: float) -> Any:
        buffer = np.empty(size, np.uint8)
        filled = 0
        while filled < size:
            count = self._incoming.readinto(buffer[filled:].data)
            if count is None:
                _wait(self._incoming, select.POLLIN, timeout)
            elif not count:
                raise EOFError
            filled += count or 0
        return buffer

    def hang_up(self) -> None:
        """Tell the other end that no more will come."""
        self._outgoing.close()

    def close(self) -> None:
        """Release both pipes."""
        self._outgoing.close()
        self._incoming.close()


def _wait(file: Any, event: int, timeout: float) -> None:
    poller = select.poll()
    poller.register(file, event)
    if not poller.poll(1000 * timeout):
        raise TimeoutError
