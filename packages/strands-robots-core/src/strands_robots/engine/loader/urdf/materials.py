"""A URDF's colours and textures."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from PIL import Image

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.urdf.nodes import Node, Remarks
from strands_robots.engine.loader.urdf.paths import Assets

_FACE_PIXELS = 512


class Material(NamedTuple):
    """How a shape looks. None is for what the file does not say."""

    color: list[float] | None = None
    texture: Path | None = None


class Materials:
    """A material is defined at the top of the file or in any visual, and others refer to it by name."""

    def __init__(self, spec: Any, robot: Node, assets: Assets, remarks: Remarks) -> None:
        self._spec = spec
        self._assets = assets
        self._remarks = remarks
        self._wrappings: dict[Path, str] = {}
        visuals = (visual for link in robot.children("link") for visual in link.children("visual"))
        nodes = [*robot.children("material"), *(visual.child("material") for visual in visuals)]
        self._named = {node.text("name", ""): node for node in reversed(nodes) if _defines(node)}
        for node in robot.children("material"):
            node.mark_read()

    def of(self, shape: Node) -> Material:
        """A `<visual>`'s or a `<collision>`'s."""
        node = shape.child("material")
        name = node.text("name", "")
        if name and not _defines(node):
            node = self._named.get(name, node)
        color = node.child("color")
        return Material(color.numbers("rgba", 4) if color else None, self._texture(node.child("texture")))

    def wrap(self, geom: Any, material: Material) -> None:
        """Put the material's texture, if it has one, on each side of a box or around another primitive."""
        if material.texture is None:
            return
        if material.texture not in self._wrappings:
            self._wrappings[material.texture] = self._add_wrapping(material.texture)
        geom.material = self._wrappings[material.texture]
        geom.rgba = material.color or [1, 1, 1, 1]

    def _texture(self, node: Node) -> Path | None:
        if not (reference := node.text("filename", "")):
            return None
        try:
            file = self._assets.file("texture", reference)
            with Image.open(file) as image:
                image.verify()
        except (ArgumentError, OSError, SyntaxError, Image.DecompressionBombError):
            self._remarks.add("Textures that are missing or cannot be read were left out", reference)
            return None
        return file

    def _add_wrapping(self, file: Path) -> str:
        name = f"wrapping{len(self._wrappings)}"
        with Image.open(file) as image:
            pixels = np.asarray(image.convert("RGB").resize((_FACE_PIXELS, _FACE_PIXELS)))
        size = {"width": _FACE_PIXELS, "height": _FACE_PIXELS, "nchannel": 3}
        texture = self._spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_CUBE, **size)
        texture.data = pixels.tobytes()
        self._spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
        return name


def _defines(material: Node) -> bool:
    return bool(material.child("color") or material.child("texture").peek("filename"))
