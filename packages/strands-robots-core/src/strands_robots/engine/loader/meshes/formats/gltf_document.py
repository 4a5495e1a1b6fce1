"""The container of glTF 2.0: its JSON, its buffers and the arrays in them."""

from __future__ import annotations

import base64
import json
import struct
from typing import Any
from urllib.parse import unquote

import numpy as np

from strands_robots.engine.loader.meshes.formats.companions import Companions
from strands_robots.engine.loader.meshes.mesh import MAX_TRIANGLES, Image

_COMPONENTS = {5120: "<i1", 5121: "<u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


def split(data: bytes) -> tuple[dict[str, Any], bytes]:
    """The JSON, and the binary chunk if it is a GLB file."""
    if not data.startswith(b"glTF"):
        return json.loads(data), b""
    version, total, length = struct.unpack_from("<III", data, 4)
    if version != 2:
        raise ValueError(f"it is glTF {version}. Export it as glTF 2.0")
    if total > len(data):
        raise ValueError("it ends before its header says")
    return json.loads(data[20 : 20 + length]), data[28 + length :]


def file_names(tree: dict[str, Any]) -> list[str]:
    """The buffers and the images that are files of their own."""
    uris = [item["uri"] for item in (*tree.get("buffers", ()), *tree.get("images", ())) if "uri" in item]
    return [unquote(uri) for uri in uris if not uri.startswith("data:")]


class Document:
    """Reads each buffer and each image when it is first used."""

    def __init__(self, data: bytes, companions: Companions) -> None:
        self.tree, self._chunk = split(data)
        self._companions = companions
        self._buffers: dict[int, bytes] = {}
        self._images: dict[int, Image] = {}

    def array(self, index: int) -> Any:
        """An accessor's rows. Normalized integers become fractions."""
        accessor = self.tree["accessors"][index]
        kind = np.dtype(_COMPONENTS[accessor["componentType"]])
        count = accessor["count"]
        width = _WIDTHS[accessor["type"]]
        if count > 3 * MAX_TRIANGLES:
            raise ValueError(f"it has more than {MAX_TRIANGLES:,} triangles")
        rows = self._rows(accessor, kind, count, width) if "bufferView" in accessor else np.zeros((count, width), kind)
        if sparse := accessor.get("sparse"):
            where = self._rows(sparse["indices"], _COMPONENTS[sparse["indices"]["componentType"]], sparse["count"], 1)
            rows[where[:, 0]] = self._rows(sparse["values"], kind, sparse["count"], width)
        if accessor.get("normalized"):
            return np.maximum(rows / np.iinfo(kind).max, -1)
        return rows.astype(float if kind.kind == "f" else int)

    def image(self, index: int) -> Image:
        """An image, inside the file or beside it."""
        if index not in self._images:
            image = self.tree["images"][index]
            name = image.get("name") or f"image {index}"
            if "bufferView" in image:
                self._images[index] = Image(name, bytes(self._view(image["bufferView"])))
            elif image["uri"].startswith("data:"):
                self._images[index] = Image(name, _inline(image["uri"]))
            else:
                self._images[index] = self._companions.image(unquote(image["uri"]))
        return self._images[index]

    def _rows(self, source: dict[str, Any], kind: Any, count: int, width: int) -> Any:
        size = np.dtype(kind).itemsize
        stride = self.tree["bufferViews"][source["bufferView"]].get("byteStride", size * width)
        view = self._view(source["bufferView"])
        return np.ndarray((count, width), kind, view, source.get("byteOffset", 0), (stride, size)).copy()

    def _view(self, index: int) -> memoryview:
        view = self.tree["bufferViews"][index]
        return memoryview(self._buffer(view["buffer"]))[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _buffer(self, index: int) -> bytes:
        if index not in self._buffers:
            uri = self.tree["buffers"][index].get("uri")
            if uri is None:
                return self._chunk
            data = _inline(uri) if uri.startswith("data:") else self._companions.read(unquote(uri))
            if data is None:
                raise ValueError(f"its buffer {uri} is missing")
            self._buffers[index] = data
        return self._buffers[index]


def _inline(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])
