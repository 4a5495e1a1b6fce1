"""msgpack, and the four ways in which the protocols put an array in it.

A reply is unpacked to plain values. Only the arrays that are used are then made, and only from numbers: there is no
path to pickle, which msgpack-numpy takes for an array of objects.
"""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import Any

import msgpack
import numpy as np
from numpy.typing import NDArray

from strands_robots.providers.servers.address import Server

ArrayEncoder = Callable[[NDArray[Any]], dict[Any, Any]]


def openpi_array(array: NDArray[Any]) -> dict[bytes, Any]:
    """As `openpi_client.msgpack_numpy` has it."""
    return {b"__ndarray__": True, b"data": _bytes_of(array), b"dtype": array.dtype.str, b"shape": array.shape}


def vla_eval_array(array: NDArray[Any]) -> dict[str, Any]:
    """Images go this way too. Its server also takes PNG, which takes longer to make than these bytes take to send."""
    return {"__ndarray__": True, "data": _bytes_of(array), "dtype": array.dtype.str, "shape": array.shape}


def msgpack_numpy_array(array: NDArray[Any]) -> dict[bytes, Any]:
    """As later GR00T servers have it."""
    return {b"nd": True, b"type": array.dtype.str, b"kind": b"", b"shape": array.shape, b"data": _bytes_of(array)}


def npy_array(array: NDArray[Any]) -> dict[str, Any]:
    """As earlier GR00T servers have it."""
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return {"__ndarray_class__": True, "as_npy": file.getbuffer()}


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8).data


def plain(value: object) -> object:
    """A value of an observation, with an array in place of a list."""
    return np.array(value) if isinstance(value, list) else value


def pack(message: object, encode_array: ArrayEncoder) -> bytes:
    """A request's bytes."""

    def encode(value: object) -> object:
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, np.ndarray):
            return encode_array(value)
        raise TypeError(f"A {type(value).__name__} cannot be sent to a server.")

    return bytes(msgpack.packb(message, default=encode))


def unpack(server: Server, frame: bytes) -> Any:
    """A reply's plain values."""
    try:
        return msgpack.unpackb(frame, strict_map_key=False)
    except (ValueError, TypeError):
        raise server.error(f"sent {len(frame)} bytes that are not msgpack. {server.doubt}") from None


def numbers(server: Server, label: str, value: object) -> NDArray[np.float64]:
    """A part of a reply, which is an array in any of the four forms, or nested lists."""
    try:
        array = _decode(value) if isinstance(value, dict) else np.array(value)
        _require_numbers(array.dtype)
    except Exception as error:  # NumPy's parsers raise many kinds
        raise server.error(f"sent {label} that cannot be read as numbers: {server.quote(error)}") from None
    return array.astype(np.float64)


def _decode(encoded: dict[Any, Any]) -> NDArray[Any]:
    fields = {key.decode() if isinstance(key, bytes) else key: value for key, value in encoded.items()}
    if "as_npy" in fields:
        return np.lib.format.read_array(io.BytesIO(fields["as_npy"]), allow_pickle=False)
    if fields.get("kind"):
        raise ValueError("it holds objects or records, and a reply is never unpickled.")
    if "nd" not in fields and "__ndarray__" not in fields:
        raise ValueError("it is a map, and no array.")
    dtype = np.dtype(fields["type" if "nd" in fields else "dtype"])
    _require_numbers(dtype)
    return np.frombuffer(fields["data"], dtype).reshape(fields["shape"])


def _require_numbers(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise ValueError(f"its type is {dtype.name}.")
