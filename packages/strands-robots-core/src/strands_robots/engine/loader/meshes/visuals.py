"""Turns a file's parts into what a geom can show: triangles with one colour and at most one texture."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.engine.loader.meshes import solids, textures
from strands_robots.engine.loader.meshes.mesh import WHITE, Color, Image, Part, indices_by_label, joined_parts
from strands_robots.simulation.entities import MAX_TEXTURE_SIDE

_MOST_PLAIN_COLORS = 8
_LEAST_AREA = 1e-14  # m²; the compiler refuses a mesh with less


class Visual(NamedTuple):
    """The colour is None if the file gives none."""

    part: Part
    color: Color | None = None
    pixels: Any = None


class Painter:
    """Decodes each image once."""

    def __init__(self) -> None:
        self._decoded: dict[bytes, tuple[Any, bool]] = {}

    def visuals(self, parts: Sequence[Part], flaws: list[str]) -> list[Visual]:
        """As few as show the parts. What could not be kept is added to `flaws`."""
        alike = defaultdict(list)
        for part in parts:
            alike[part.material, *part.attributes()].append(part)
        painted = [visual for group in alike.values() for visual in self._painted(joined_parts(group), flaws)]
        seen = [visual for visual in painted if solids.areas(visual.part.positions).sum() > _LEAST_AREA]
        if not any(visual.part.material.two_sided for visual in seen) or solids.is_closed(solids.surface_of(parts)):
            return seen
        return [visual._replace(part=_with_back(visual.part)) for visual in seen]

    def pixels(self, image: Image, flaws: list[str]) -> Any:
        """None if the image is missing or cannot be read."""
        if image.data is None:
            flaws.append(f"the texture {image.name} is missing")
            return None
        if image.data not in self._decoded:
            self._decoded[image.data] = textures.decode(image.data)
        pixels, was_shrunk = self._decoded[image.data]
        if pixels is None:
            flaws.append(f"the texture {image.name} cannot be read")
        elif was_shrunk:
            flaws.append(f"the texture {image.name} was shrunk to {MAX_TEXTURE_SIDE} pixels a side")
        return pixels

    def _painted(self, part: Part, flaws: list[str]) -> Iterator[Visual]:
        color, image, _ = part.material
        color = color and tuple(np.clip(np.nan_to_num(color), 0, 1).tolist())
        pixels = self.pixels(image, flaws) if image else None
        if image and pixels is not None and not part.uvs:
            flaws.append(f"a part has the texture {image.name} and no texture coordinates")
        if pixels is not None and part.uvs:
            if part.colors and np.ptp(part.colors.values, axis=0).any():
                flaws.append("a textured part is drawn without its vertex colours")
            yield Visual(part, color or WHITE, pixels)
        elif part.colors and not (color and _is_blank(part.colors.values)):
            yield from _by_vertex_colors(part)
        else:
            yield Visual(part, color)


def _is_blank(colors: Any) -> bool:
    """Exporters write a layer of colours that nobody has painted as all white or all black."""
    return bool(np.all(colors[:, :3] == 1) or np.all(colors[:, :3] == 0))


def _by_vertex_colors(part: Part) -> Iterator[Visual]:
    assert part.colors is not None
    corners = np.round(255 * np.clip(np.nan_to_num(part.colors.values), 0, 1)).astype(np.uint8)[part.colors.faces]
    codes = np.ascontiguousarray(corners).view(np.uint32)[..., 0]
    if np.all(codes == codes[:, :1]) and len(np.unique(codes)) <= _MOST_PLAIN_COLORS:
        for own in indices_by_label(codes[:, 0]):
            yield Visual(part.select(own), tuple((corners[own[0], 0] / 255).tolist()))
        return
    pixels, uvs = textures.bake(corners[..., :3])
    yield Visual(part.replace(uvs=uvs), (*WHITE[:3], float(corners[..., 3].mean() / 255)), pixels)


def _with_back(part: Part) -> Part:
    """Renderers draw only the front of a triangle."""
    return joined_parts([part, part.flipped()]) if part.material.two_sided else part
