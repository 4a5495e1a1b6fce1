"""Images as pixels, vertex colours as an image, and texture coordinates for a mesh that has none."""

from __future__ import annotations

import io
import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.meshes.mesh import Indexed
from strands_robots.simulation.entities import MAX_TEXTURE_SIDE


def read_texture(path: Path) -> Any:
    """The RGB pixels of a texture that the caller gives, the way up that a photo viewer shows it."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as image:
            if max(image.size) > MAX_TEXTURE_SIDE:
                raise ValueError(f"it is over {MAX_TEXTURE_SIDE} pixels a side")
            return np.asarray(_rgb(ImageOps.exif_transpose(image)))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ArgumentError(f"{path}: cannot read the texture ({error}).") from None


def decode(data: bytes) -> tuple[Any, bool]:
    """The RGB pixels of a mesh's own texture, or None if Pillow cannot read it; and whether it had to shrink."""
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data)) as image:  # of its size
            rgb = _rgb(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None, False
    is_large = max(rgb.size) > MAX_TEXTURE_SIDE
    rgb.thumbnail((MAX_TEXTURE_SIDE, MAX_TEXTURE_SIDE))
    return np.asarray(rgb), is_large


def _rgb(image: Any) -> Any:
    if image.mode.startswith("I;16"):  # Pillow would clip these to white
        image = image.point(lambda value: value / 257)
    return image.convert("RGBA" if "transparency" in image.info else "RGB").convert("RGB")


def bake(colors: Any) -> tuple[Any, Indexed]:
    """A texture and its coordinates, for triangles whose corners have these 8-bit RGB colours.

    No renderer of ours has vertex colours. Each triangle gets 2x2 pixels, between which filtering blends as they would.
    Like colours lie together, since a distant triangle is blended with its neighbours in the image.
    """
    count = len(colors)
    side = math.isqrt(count - 1) + 1
    bits = np.unpackbits(colors.mean(axis=1).astype(np.uint8)[..., None], axis=2)
    order = np.lexsort(np.packbits(bits.mT.reshape(count, 24), axis=1).T[::-1])
    a, b, c = np.moveaxis(colors[np.pad(order, (0, side**2 - count), mode="edge")].astype(np.int16), 1, 0)
    cells = np.stack([a, b, c, np.clip(b + c - a, 0, 255)], axis=1).astype(np.uint8)
    pixels = cells.reshape(side, side, 2, 2, 3).swapaxes(1, 2).reshape(2 * side, 2 * side, 3)
    row, column = np.divmod(np.argsort(order), side)
    centres = 2 * np.column_stack([column, row])[:, None] + [[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]]
    uvs = [0, 1] + centres.reshape(-1, 2) / (2 * side) * [1, -1]
    return pixels, Indexed(uvs, np.arange(3 * count).reshape(-1, 3))


def box_projection(surface: Indexed, bounds: Any) -> Indexed:
    """Texture coordinates that put the whole image, upright, on each side of a box, and project it inwards."""
    corners = surface.corners()
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = np.abs(normals).argmax(axis=1)
    sides = bounds[1] - bounds[0]
    shares = (corners - bounds[0]) / np.where(sides > 0, sides, 1)
    across_and_up = np.array([[1, 2], [0, 2], [0, 1]])[facing]
    uvs = np.take_along_axis(shares, across_and_up[:, None], axis=2)
    is_seen_mirrored = (normals * [1, -1, 1])[np.arange(len(facing)), facing] < 0
    uvs[is_seen_mirrored, :, 0] = 1 - uvs[is_seen_mirrored, :, 0]
    return Indexed(uvs.reshape(-1, 2), np.arange(uvs.size // 2).reshape(-1, 3))
