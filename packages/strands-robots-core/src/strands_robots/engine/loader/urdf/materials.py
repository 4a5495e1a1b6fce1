"""A URDF's colours and textures."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import mujoco

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.meshes.textures import read_texture
from strands_robots.engine.loader.urdf.nodes import Node, Remarks
from strands_robots.engine.loader.urdf.paths import Assets

_FACE_PIXELS = 512
_LOST_TEXTURES = "Textures that are missing, too large or unreadable were left out"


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
        self._wrappings: dict[Path, str | None] = {}
        visuals = (visual for link in robot.children("link") for visual in link.children("visual"))
        nodes = [*robot.children("material"), *(visual.child("material") for visual in visuals)]
        self._named = {node.text("name", ""): node for node in reversed(nodes) if _defines(node)}
        for node in robot.children("material"):  # one that no link wears is not lost
            node.text("name", "")
            node.child("color").mark_read()
            node.child("texture").mark_read()

    def of(self, shape: Node) -> Material:
        """A `<visual>`'s or a `<collision>`'s."""
        node = shape.child("material")
        name = node.text("name", "")
        if name and not _defines(node):
            if name not in self._named:
                self._remarks.add("Materials that the file names and does not define were left out", name)
            node = self._named.get(name, node)
        return Material(self._color(node.child("color")), self._texture(node.child("texture")))

    def wrap(self, geom: Any, material: Material) -> None:
        """Put the material's texture, if it has one, on each side of a box or around another primitive."""
        if material.texture is None:
            return
        if material.texture not in self._wrappings:
            self._wrappings[material.texture] = self._add_wrapping(material.texture)
        if wrapping := self._wrappings[material.texture]:
            geom.material = wrapping
            geom.rgba = material.color or [1, 1, 1, 1]

    def _color(self, node: Node) -> list[float] | None:
        if not node:
            return None
        try:
            return [checks.number("rgba", channel, 0, 1) for channel in node.numbers("rgba", 4)]
        except ArgumentError:
            self._remarks.add("Colours that are not four numbers from 0 to 1 were left out", repr(node.peek("rgba")))
            return None

    def _texture(self, node: Node) -> Path | None:
        if not (reference := node.text("filename", "")):
            return None
        try:
            return self._assets.file("texture", reference)
        except ArgumentError:
            self._remarks.add(_LOST_TEXTURES, reference)
            return None

    def _add_wrapping(self, file: Path) -> str | None:
        from PIL import Image

        try:
            pixels = Image.fromarray(read_texture(file)).resize((_FACE_PIXELS, _FACE_PIXELS))
        except ArgumentError:
            self._remarks.add(_LOST_TEXTURES, file.name)
            return None
        name = f"wrapping{len(self._wrappings)}"
        size = {"width": _FACE_PIXELS, "height": _FACE_PIXELS, "nchannel": 3}
        texture = self._spec.add_texture(name=name, type=mujoco.mjtTexture.mjTEXTURE_CUBE, **size)
        texture.data = pixels.tobytes()
        self._spec.add_material(name=name).textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = name
        return name


def _defines(material: Node) -> bool:
    return bool(material.child("color") or material.child("texture").peek("filename"))
