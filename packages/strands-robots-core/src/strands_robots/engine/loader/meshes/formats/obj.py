"""Wavefront OBJ.

trimesh's reader is not used: it fills in concave polygons, misplaces faces with negative indices, and drops a texture
in a folder above the mesh without a word.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Any

import numpy as np

from strands_robots.engine.loader.meshes.formats import mtl
from strands_robots.engine.loader.meshes.formats.companions import Companions, text_of
from strands_robots.engine.loader.meshes.formats.polygons import triangulate
from strands_robots.engine.loader.meshes.mesh import Indexed, Mesh, Part, indices_by_label, rgba

_ABSENT = -(2**62)
_UNUSED = {"l": "lines", "p": "points", "curv": "curves"}
_READ = ("v", "vt", "vn", "f", "o", "g", "s", "usemtl", "mtllib")


def find_companions(data: bytes, companions: Companions) -> None:
    """Its material libraries, and their textures."""
    for names in _library_statements(data):
        companions.look_for([names, *names.split()])
    for name, library in _libraries(data, companions).items():
        if library is not None:
            companions.look_for(mtl.texture_names(library), name)


def _library_statements(data: bytes) -> list[str]:
    starts = [match for match in re.finditer(rb"mtllib[ \t]+([^\r\n]+)", data) if not _is_comment(data, match.start())]
    return [text_of(match[1]).strip().strip('"') for match in starts]


def _is_comment(data: bytes, at: int) -> bool:
    return b"#" in (data[max(at - 80, 0) : at] + b" ").splitlines()[-1]


def _libraries(data: bytes, companions: Companions) -> dict[str, bytes | None]:
    """A statement has several names, or one with spaces in it."""
    libraries: dict[str, bytes | None] = {}
    for names in dict.fromkeys(_library_statements(data)):
        whole = {names: companions.read(names)}
        each = {name: companions.read(name) for name in names.split()}
        libraries |= each if whole[names] is None and any(each.values()) else whole
    return libraries


class _Statements:
    """The file's lines by keyword, and what was in force at each face."""

    def __init__(self, data: bytes) -> None:
        self.lines: dict[str, list[str]] = defaultdict(list)
        self.materials: dict[str | None, int] = {None: 0}
        v, vt, vn, faces = (self.lines[keyword] for keyword in ("v", "vt", "vn", "f"))
        objects: dict[tuple[int, str], int] = {}
        material = 0
        group = 0
        states = []
        text = re.sub(r"\r\n?", "\n", text_of(data))
        text = re.sub(r"(?<!\S)#.*", "", text) if "#" in text else text
        for line in text.replace("\\\n", " ").split("\n"):
            keyword, _, rest = line.replace("\t", " ").strip().partition(" ")
            self.lines[keyword].append(rest)
            if keyword == "f":
                states.append((len(v), len(vt), len(vn), material, group))
            elif keyword == "usemtl":
                material = self.materials.setdefault(rest.strip(), len(self.materials))
            elif keyword in ("o", "g"):
                name = rest if keyword == "g" else ""
                group = objects.setdefault((len(self.lines["o"]), name), len(objects) + 1)
        table = np.array(states, dtype=int).reshape(len(faces), 5)
        self.defined_before = table[:, :3]
        self.face_materials = table[:, 3]
        self.face_objects = table[:, 4]

    def numbers(self, keyword: str, least: int) -> Any:
        """A row for each line. If they differ in length, each is cut to what all must have."""
        lines = self.lines[keyword]
        rows = [line.split() for line in lines]
        widths = set(map(len, rows))
        if keyword == "vt":  # its second number may be left out
            rows = [[*row, "0"] for row in rows] if 1 in widths else rows
        elif min(widths, default=least) < least:
            raise ValueError(f"the line '{keyword} {lines[np.argmin(list(map(len, rows)))]}' has too few numbers")
        if len(widths) != 1:
            rows = [row[:least] for row in rows]
        return np.array(rows, dtype=float) if rows else np.zeros((0, least))

    def corners(self) -> tuple[Any, Any]:
        """The rows of `v`, `vt` and `vn` at each corner of each face, and how many corners each face has."""
        counts = np.array([len(line.split()) for line in self.lines["f"]], dtype=int)
        words = " ".join(self.lines["f"]).replace("//", "/0/").split()
        if len({word.count("/") for word in words}) > 1 or any(word.endswith("/") for word in words):
            words = ["/".join([*word.rstrip("/").split("/"), "0", "0"][:3]) for word in words]
        given = np.array("/".join(words).split("/"), dtype=int).reshape(len(words), -1)
        given = np.pad(given, ((0, 0), (0, 3 - given.shape[1])))
        rows = np.where(given < 0, np.repeat(self.defined_before, counts, axis=0) + given, given - 1)
        return np.where(given == 0, _ABSENT, rows), counts


def read(data: bytes, companions: Companions) -> Mesh:
    """Each `o` and each `g` is an object."""
    if b"\0" in data.rstrip(b"\0"):
        raise ValueError("it is UTF-16, or no text at all. Save it as UTF-8")
    mesh = Mesh()
    statements = _Statements(data.rstrip(b"\0"))
    if statements.lines["surf"]:
        raise ValueError("it has free-form surfaces. Export it as polygons")
    if statements.lines["call"]:
        raise ValueError("it includes another file with `call`. Export it as one file")
    others = [keyword for keyword, lines in statements.lines.items() if lines and keyword not in ("", *_READ)]
    mesh.unused += [_UNUSED.get(keyword, f"{keyword[:20]!a} statements") for keyword in others]
    if not statements.lines["f"]:
        return mesh
    vertices = statements.numbers("v", 3)
    uvs = statements.numbers("vt", 2)[:, :2]
    normals = statements.numbers("vn", 3)[:, :3]
    colors = _vertex_colors(vertices)
    corners, counts = statements.corners()
    if np.any((corners[:, 0] < 0) | (corners[:, 0] >= len(vertices))):
        raise ValueError(f"a face names a vertex outside the {len(vertices)} that it has")
    triangles, polygons = triangulate(vertices[corners[:, 0], :3], counts)
    v, vt, vn = np.moveaxis(corners[triangles], -1, 0)
    has_uvs = np.all((vt >= 0) & (vt < len(uvs)), axis=1)
    has_normals = np.all((vn >= 0) & (vn < len(normals)), axis=1)
    materials = statements.face_materials[polygons]
    definitions = _definitions(data, companions, list(statements.materials), mesh)
    for own in indices_by_label(4 * materials + 2 * has_uvs + has_normals) if len(v) else ():
        first = own[0]
        material, scale, offset = definitions[materials[first]]
        part = Part(
            Indexed(vertices[:, :3], v[own]),
            statements.face_objects[polygons[own]],
            material,
            Indexed(uvs, vt[own]) if has_uvs[first] else None,
            Indexed(normals, vn[own]) if has_normals[first] else None,
            None if colors is None else Indexed(colors, v[own]),
        ).select(slice(None))
        mesh.add(part.replace(uvs=part.uvs and Indexed(part.uvs.values * scale + offset, part.uvs.faces)))
    return mesh


def _vertex_colors(vertices: Any) -> Any:
    """Scanners write them after the position, from 0 to 1 or to 255."""
    if vertices.shape[1] not in (6, 7):
        return None
    colors = vertices[:, 3:]
    return rgba(colors / 255 if colors.max() > 2 else colors)


def _definitions(data: bytes, companions: Companions, names: list[str | None], mesh: Mesh) -> list[mtl.Definition]:
    """The material for each name. A file that has one and never says `usemtl` means that one."""
    libraries = _libraries(data, companions)
    known: dict[str | None, mtl.Definition] = {}
    for name, library in libraries.items():
        if library is not None:
            known.update(mtl.read_library(name, library, companions, mesh).items())
    if names == [None] and len(known) == 1:
        return list(known.values())
    # Blender writes these for faces without a material.
    unknown = [name for name in names if name not in known and name not in (None, "", "None", "(null)")]
    missing = [name for name, library in libraries.items() if library is None]
    if unknown and libraries:
        mesh.flaws.append(f"{missing[0]} is missing" if missing else f"the material {unknown[0]!r} is not defined")
    return [known.get(name, mtl.Definition()) for name in names]
