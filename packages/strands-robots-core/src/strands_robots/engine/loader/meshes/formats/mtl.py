"""The materials of an OBJ file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from strands_robots.engine.loader.meshes.formats.companions import Companions, text_of
from strands_robots.engine.loader.meshes.mesh import WHITE, Material, Mesh, opacity

_OPTION = re.compile(
    r"-(blendu|blendv|cc|clamp|imfchan|type)\s+(\S+)\s+|-(bm|boost|mm|o|s|t|texres)((?:\s+[-+.\d][-+.\deE]*(?=\s))+)\s+"
)
_MAPS = ("map_", "bump", "disp", "decal", "refl", "norm")
_SHADING = {"ka": "ambient colours", "ke": "emission", "ni": "refraction", "tf": "refraction"}
_SHADING |= dict.fromkeys(("ks", "ns", "illum", "sharpness", "pr", "pm", "ps", "pc", "pcr", "aniso", "anisor"), "gloss")
_READ = ("kd", "map_kd", "d", "tr")


class Definition(NamedTuple):
    """A material, and what its texture does to texture coordinates."""

    material: Material = Material()
    scale: tuple[float, ...] = (1, 1)
    offset: tuple[float, ...] = (0, 0)


def texture_names(data: bytes) -> list[str]:
    """The files of the colour textures."""
    return [_texture(rest)[0] for keyword, rest in _statements(data) if keyword == "map_kd"]


def read_library(name: str, data: bytes, companions: Companions, mesh: Mesh) -> dict[str, Definition]:
    """The materials of one MTL file, by name."""
    blocks: dict[str, dict[str, str]] = {}
    block: dict[str, str] = {}
    for keyword, rest in _statements(data):
        if keyword == "newmtl":
            block = {}
            blocks[rest] = block
        elif keyword.isidentifier():
            block[keyword] = rest
    definitions = {}
    for material, block in blocks.items():
        try:
            definitions[material] = _definition(block, name, companions, mesh)
        except (ValueError, IndexError):
            mesh.flaws.append(f"the material {material!r} in {name} cannot be read")
    return definitions


def _statements(data: bytes) -> Iterator[tuple[str, str]]:
    for line in text_of(data).splitlines():
        keyword, rest, *_ = [*re.sub(r"\s#\s.*", "", line).split(None, 1), "", ""]
        yield keyword.lower(), rest.strip()


def _texture(statement: str) -> tuple[str, dict[str, list[str]]]:
    """The file's name, which may have spaces, and the options before it."""
    options = {}
    while match := _OPTION.match(statement):
        options[match[1] or match[3]] = (match[2] or match[4]).split()
        statement = statement[match.end() :]
    return statement.strip('"'), options


def _unused(block: dict[str, str]) -> Iterator[str]:
    for keyword, rest in block.items():
        if keyword not in _READ and rest.strip("0. \t"):  # zeros ask for nothing
            kind = "textures" if keyword.startswith(_MAPS) else "statements"
            yield _SHADING.get(keyword, f"{keyword} {kind}")


def _definition(block: dict[str, str], library: str, companions: Companions, mesh: Mesh) -> Definition:
    mesh.unused += _unused(block)
    alpha = opacity(float(block["d"].split()[-1]) if "d" in block else 1 - float(block.get("tr", 0)))
    diffuse = [float(word) for word in block.get("kd", "").split()]
    color = (*(diffuse * 3)[:3], alpha) if diffuse else None  # one number is a grey
    if not block.get("map_kd"):
        return Definition(Material(color))
    name, options = _texture(block["map_kd"])
    mesh.unused += [f"the texture option -{key}" for key in options if key not in ("s", "o")]
    texture = companions.image(name, library)
    if texture.data is not None and not any(diffuse):  # exporters write black for "only the texture"
        color = (*WHITE[:3], alpha)
    scale = tuple(map(float, [*options.get("s", ["1"]), "1"][:2]))
    offset = tuple(map(float, [*options.get("o", ["0"]), "0"][:2]))
    return Definition(Material(color, texture), scale, offset)
