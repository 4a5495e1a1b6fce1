"""The Stanford polygon format, binary or as text.

trimesh's reader is not used: it refuses a binary file that mixes triangles and quads, and fills in concave polygons.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np

from strands_robots.engine.loader.meshes.formats.companions import Companions, text_of
from strands_robots.engine.loader.meshes.formats.polygons import triangulate
from strands_robots.engine.loader.meshes.mesh import Indexed, Material, Mesh, Part, indices_by_label, rgba

_TYPES = {"char": "i1", "uchar": "u1", "short": "i2", "ushort": "u2", "int": "i4", "uint": "u4"}
_TYPES |= {"float": "f4", "double": "f8"}
_BYTE_ORDERS = {"ascii": "=", "binary_little_endian": "<", "binary_big_endian": ">"}
_UV_NAMES = (("s", "t"), ("u", "v"), ("texture_u", "texture_v"))
_RGB = ("red", "green", "blue")
_COLOR_NAMES = ((*_RGB, "alpha"), _RGB, tuple(f"diffuse_{name}" for name in _RGB), ("r", "g", "b"))
_READ = {"x", "y", "z", "nx", "ny", "nz", "vertex_indices", "vertex_index", "texcoord", "texnumber"}
_READ |= {name for names in (*_UV_NAMES, *_COLOR_NAMES) for name in names}


class _Property(NamedTuple):
    name: str
    kind: Any
    count_kind: Any = None
    """Only a list has one."""


class _Lists(NamedTuple):
    """A list property of all rows, one row after another."""

    values: Any
    counts: Any


def _split(data: bytes) -> tuple[list[str], bytes]:
    end = re.search(rb"end_header[ \t]*(\r\n|\n|\r)", data)
    if end is None:
        raise ValueError("it has no PLY header")
    return text_of(data[: end.start()]).splitlines(), data[end.end() :]


def _texture_names(header: list[str]) -> list[str]:
    return [found[1] for line in header if (found := re.match(r"(?i)comment\s+TextureFile\s+(.*\S)", line))]


def find_companions(data: bytes, companions: Companions) -> None:
    """Its textures."""
    companions.look_for(_texture_names(_split(data)[0]))


def read(data: bytes, companions: Companions) -> Mesh:
    """The whole file is one object."""
    header, body = _split(data)
    elements = _elements(header, body)
    mesh = Mesh(unused=[f"{name} elements" for name in elements if name not in ("vertex", "face")])
    vertex = elements.get("vertex", {})
    face = elements.get("face", {})
    outlines = face.get("vertex_indices", face.get("vertex_index"))
    if "tristrips" in elements:
        raise ValueError("it has triangle strips. Export it as faces")
    if outlines is None:
        return mesh
    mesh.unused += [f"the property {name}" for name in (*vertex, *face) if name not in _READ]
    points = np.column_stack([vertex[axis] for axis in "xyz"]).astype(float)
    if np.any((outlines.values < 0) | (outlines.values >= len(points))):
        raise ValueError(f"a face names a vertex outside the {len(points)} that it has")
    corners, polygons = triangulate(points[outlines.values], outlines.counts)
    faces = outlines.values[corners].astype(int)
    whole = Part(
        Indexed(points, faces),
        np.zeros(len(faces), int),
        uvs=_corner_uvs(face, outlines, corners) or _columns(vertex, _UV_NAMES, faces),
        normals=_columns(vertex, [("nx", "ny", "nz")], faces),
        colors=_colors(vertex, faces) or _colors(face, np.repeat(polygons[:, None], 3, axis=1)),
    )
    textures = dict(enumerate(map(companions.image, _texture_names(header))))
    numbers = face["texnumber"][polygons] if "texnumber" in face else whole.objects
    for own in indices_by_label(numbers) if len(faces) else ():
        mesh.add(whole.select(own).replace(material=Material(texture=textures.get(int(numbers[own[0]])))))
    return mesh


def _corner_uvs(face: dict[str, Any], outlines: _Lists, corners: Any) -> Indexed | None:
    lists = face.get("texcoord")
    if lists is None or not np.array_equal(lists.counts, 2 * outlines.counts):
        return None
    return Indexed(lists.values.reshape(-1, 2).astype(float), corners)


def _columns(element: dict[str, Any], spellings: Any, faces: Any) -> Indexed | None:
    names = next((names for names in spellings if all(name in element for name in names)), None)
    return None if names is None else Indexed(np.column_stack([element[name] for name in names]), faces)


def _colors(element: dict[str, Any], faces: Any) -> Indexed | None:
    found = _columns(element, _COLOR_NAMES, faces)
    if found is None:
        return None
    is_wide = found.values.dtype.kind == "u" and found.values.dtype.itemsize == 2 and found.values.max() > 255
    full = 65535 if is_wide else 255 if found.values.dtype.kind in "iu" or found.values.max() > 2 else 1
    colors = rgba(found.values / full)
    if not colors[:, 3].any():  # scanners leave it at zero
        colors[:, 3] = 1
    return Indexed(colors, faces)


def _elements(header: list[str], body: bytes) -> dict[str, dict[str, Any]]:
    """For each element that has rows, its properties."""
    encoding = "ascii"
    declared: list[tuple[str, int, list[_Property]]] = []
    for line in header:
        try:
            match line.split():
                case ["format", name, _] if name in _BYTE_ORDERS:
                    encoding = name
                case ["element", name, count] if count.isdigit():
                    declared.append((name, int(count), []))
                case ["property", "list", count_kind, kind, name]:
                    declared[-1][2].append(_Property(name, _kind(kind), _kind(count_kind)))
                case ["property", kind, name]:
                    declared[-1][2].append(_Property(name, _kind(kind)))
                case ["format" | "element" | "property", *_]:
                    raise TypeError
        except (TypeError, IndexError):
            raise ValueError(f"its header has the line {line!r}, which PLY does not allow") from None
    rows = _Rows(body, encoding)
    return {name: rows.take(count, properties) for name, count, properties in declared if count and properties}


def _kind(name: str) -> Any:
    return np.dtype(_TYPES.get(name, name))


class _Rows:
    """Reads one element after another. Text is first turned into doubles, and then read as a binary file is."""

    def __init__(self, body: bytes, encoding: str) -> None:
        self._is_text = encoding == "ascii"
        self._order = _BYTE_ORDERS[encoding]
        self._body = np.array(body.split(), dtype=float).tobytes() if self._is_text else body
        self._at = 0

    def take(self, count: int, properties: list[_Property]) -> dict[str, Any]:
        start = self._at
        first = [self._field(one) for one in properties]
        if (columns := self._table(start, count, properties, first)) is not None:
            return columns
        rows = [first, *([self._field(one) for one in properties] for _ in range(count - 1))]
        columns = {}
        for one, fields in zip(properties, zip(*rows, strict=True), strict=True):
            values = np.concatenate(fields).astype(one.kind)
            columns[one.name] = values if one.count_kind is None else _Lists(values, np.array(list(map(len, fields))))
        return columns

    def _table(self, start: int, count: int, properties: list[_Property], first: list[Any]) -> dict[str, Any] | None:
        """All rows at once, if each list is as long as in the first row."""
        lists = {
            one.name: len(field) for one, field in zip(properties, first, strict=True) if one.count_kind is not None
        }
        layout = []
        for one, field in zip(properties, first, strict=True):
            if one.name in lists:
                layout.append((f"{one.name} count", self._stored(one.count_kind), (1,)))
            layout.append((one.name, self._stored(one.kind), (len(field),)))
        end = start + count * np.dtype(layout).itemsize
        if end > len(self._body):
            if lists:
                return None
            raise ValueError("it ends before its header says")
        table = np.frombuffer(self._body, layout, count, start)
        if any(np.any(table[f"{name} count"] != length) for name, length in lists.items()):
            return None
        self._at = end
        columns = {one.name: table[one.name].ravel().astype(one.kind) for one in properties}
        return columns | {name: _Lists(columns[name], np.full(count, length)) for name, length in lists.items()}

    def _field(self, one: _Property) -> Any:
        return self._numbers(one.kind, 1 if one.count_kind is None else int(self._numbers(one.count_kind, 1)[0]))

    def _numbers(self, kind: Any, count: int) -> Any:
        stored = self._stored(kind)
        if not 0 <= count * stored.itemsize <= len(self._body) - self._at:
            raise ValueError("it ends before its header says")
        values = np.frombuffer(self._body, stored, count, self._at)
        self._at += values.nbytes
        return values

    def _stored(self, kind: Any) -> Any:
        return np.dtype(float) if self._is_text else kind.newbyteorder(self._order)
