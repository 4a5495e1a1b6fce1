"""STL, binary or as text."""

from __future__ import annotations

import codecs
import io

import numpy as np

from strands_robots.engine.loader.meshes.formats.companions import Companions
from strands_robots.engine.loader.meshes.mesh import Indexed, Mesh, Part
from strands_robots.engine.loader.meshes.solids import welded

_HEADER = 84
_TRIANGLE = 50


def find_companions(data: bytes, companions: Companions) -> None:
    """It has none."""


def read(data: bytes, companions: Companions) -> Mesh:
    """Each `solid` of a text file is an object."""
    from trimesh.exchange import stl

    mesh = Mesh()
    length = _HEADER + _TRIANGLE * int.from_bytes(data[_HEADER - 4 : _HEADER], "little")
    if len(data) >= length > _HEADER:  # some exporters pad the end
        loaded = stl.load_stl_binary(io.BytesIO(data[:length]))
        if loaded["face_attributes"]["stl"].any():
            mesh.unused.append("STL colours")
    elif len(data) <= _HEADER:
        return mesh
    elif data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16. Save it as UTF-8")
    elif b"\0" in data:
        raise ValueError(f"its header promises {length:,} bytes of triangles, and it has {len(data):,}")
    elif data.lower().rfind(b"endsolid") < data.lower().rfind(b"endfacet"):
        raise ValueError("it ends before its endsolid")
    else:
        loaded = stl.load_stl_ascii(io.BytesIO("\n".join(data.decode(errors="replace").splitlines()).encode()))
    for number, solid in enumerate(loaded.get("geometry", {"": loaded}).values()):
        positions = welded(Indexed(solid["vertices"].astype(float), solid["faces"]))
        mesh.add(Part(positions, np.full(len(positions.faces), number)))
    return mesh
