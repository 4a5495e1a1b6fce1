"""What every format is read into."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

Color = tuple[float, ...]
WHITE = (1.0, 1.0, 1.0, 1.0)


class Indexed(NamedTuple):
    """Rows of values, and for each triangle the rows that its three corners have."""

    values: Any
    faces: Any

    def corners(self) -> Any:
        """The values, with the shape (triangles, 3, columns)."""
        return self.values[self.faces]

    def select(self, triangles: Any) -> Indexed:
        """Some of the triangles, with only the rows that they use."""
        faces = self.faces[triangles]
        if faces.size < len(self.values):  # sorting costs by the selection, and marking by the whole
            used, renumbered = np.unique(faces, return_inverse=True)
            return Indexed(self.values[used], renumbered.reshape(-1, 3))
        is_used = np.zeros(len(self.values), bool)
        is_used[faces] = True
        return Indexed(self.values[is_used], (np.cumsum(is_used) - 1)[faces])


def joined(items: Sequence[Indexed]) -> Indexed:
    """Several as one."""
    starts = np.cumsum([0, *(len(item.values) for item in items[:-1])])
    faces = [item.faces + start for item, start in zip(items, starts, strict=True)]
    return Indexed(np.concatenate([item.values for item in items]), np.concatenate(faces))


def indices_by_label(labels: Any) -> list[Any]:
    """For each label, in rising order, where it occurs."""
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


class Image(NamedTuple):
    """A texture as its file has it. The data is None if the file is missing."""

    name: str
    data: bytes | None


class Material(NamedTuple):
    """A colour in sRGB with its opacity, which multiplies the texture if there is one."""

    color: Color | None = None
    texture: Image | None = None
    two_sided: bool | None = None
    """None where the format cannot say."""


class Part(NamedTuple):
    """Triangles of one material. Texture coordinates have their origin at the bottom left."""

    positions: Indexed
    objects: Any
    """For each triangle, a number for the file's object or group that it is in."""
    material: Material = Material()
    uvs: Indexed | None = None
    normals: Indexed | None = None
    colors: Indexed | None = None

    def attributes(self) -> dict[str, Indexed]:
        """What it has for each corner, by field."""
        return {name: value for name, value in self._asdict().items() if isinstance(value, Indexed)}

    def replace(self, **fields: Any) -> Part:
        """A copy with some fields changed."""
        return self._replace(**fields)

    def select(self, triangles: Any) -> Part:
        """Some of its triangles."""
        kept = {name: value.select(triangles) for name, value in self.attributes().items()}
        return self.replace(objects=self.objects[triangles], **kept)

    def flipped(self) -> Part:
        """The same triangles, facing the other way."""
        part = self._rewound()
        return part.replace(normals=part.normals and Indexed(-part.normals.values, part.normals.faces))

    def transformed(self, linear: Any, offset: Any = 0.0) -> Part:
        """Multiplied by a 3x3 matrix and then moved. A mirror image still faces outwards."""
        is_mirrored = np.linalg.det(linear) < 0
        part = self.replace(positions=Indexed(self.positions.values @ linear.T + offset, self.positions.faces))
        if self.normals:
            cofactors = np.cross(linear[[1, 2, 0]], linear[[2, 0, 1]]) * (-1 if is_mirrored else 1)
            normals = self.normals.values @ cofactors.T
            lengths = np.linalg.norm(normals, axis=1, keepdims=True)
            part = part.replace(normals=Indexed(normals / np.where(lengths > 0, lengths, 1), self.normals.faces))
        return part._rewound() if is_mirrored else part

    def _rewound(self) -> Part:
        return self.replace(**{name: Indexed(a.values, a.faces[:, ::-1]) for name, a in self.attributes().items()})


def joined_parts(parts: Sequence[Part]) -> Part:
    """Parts with the same material and attributes, as one."""
    attributes = {name: joined([getattr(part, name) for part in parts]) for name in parts[0].attributes()}
    return parts[0].replace(objects=np.concatenate([part.objects for part in parts]), **attributes)


MAX_TRIANGLES = 10_000_000
MAX_INSTANCES = 20_000
Z_FROM_Y_UP = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])


@dataclass
class Mesh:
    """A file's triangles in metres, each where the file's own transforms put it."""

    parts: list[Part] = field(default_factory=list)
    upright: Any = field(default_factory=lambda: np.eye(3))
    """The rotation that COLLADA's `up_axis` asks for. ROS ignores it, so a URDF's links must not get it."""
    flaws: list[str] = field(default_factory=list)
    """What is wrong with its looks, as clauses."""
    unused: list[str] = field(default_factory=list)
    _triangles: int = 0

    def add(self, part: Part) -> None:
        """Add a part. Instancing lets a small file ask for any number, so they are counted."""
        self._triangles += len(part.objects)
        if self._triangles > MAX_TRIANGLES:
            raise ValueError(f"it has more than {MAX_TRIANGLES:,} triangles")
        for attribute in part.attributes().values():
            if np.any((attribute.faces < 0) | (attribute.faces >= len(attribute.values))):
                raise ValueError("a face names a vertex, a normal or a texture coordinate that is not there")
        if len(part.objects):
            self.parts.append(part.select(slice(None)))  # a vertex that no face has must not count in its size


def opacity(value: float) -> float:
    """Exporters of OBJ and COLLADA disagree on which end is opaque, and nobody saves a part that cannot be seen."""
    return min(value, 1.0) if value > 0 else 1.0


def rgba(colors: Any) -> Any:
    """Rows of RGB or RGBA as RGBA."""
    return colors if colors.shape[1] == 4 else np.column_stack([colors, np.ones(len(colors))])
