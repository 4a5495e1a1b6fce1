"""COLLADA, on pycollada. That library leaves out what it cannot read, so its result is checked against the XML."""

from __future__ import annotations

import html
import io
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from strands_robots.engine.loader.meshes.formats.companions import Companions, text_of
from strands_robots.engine.loader.meshes.formats.polygons import triangulate
from strands_robots.engine.loader.meshes.mesh import (
    MAX_INSTANCES,
    WHITE,
    Z_FROM_Y_UP,
    Indexed,
    Material,
    Mesh,
    Part,
    opacity,
    rgba,
)

_UPRIGHT = {"X_UP": np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]]), "Y_UP": Z_FROM_Y_UP, "Z_UP": np.eye(3)}
_PLACING = ("node", "instance_node", "matrix", "translate", "rotate", "scale", "lookat", "skew")
_SHADING = {"ambient": "ambient colours", "emission": "emission", "specular": "gloss", "reflective": "gloss"}
_READ_LIBRARIES = ("geometries", "materials", "effects", "images", "nodes", "visual_scenes")
_LUMINANCE = (0.212671, 0.715160, 0.072169)


def find_companions(data: bytes, companions: Companions) -> None:
    """Its images."""
    uris = re.findall(rb"<init_from>\s*(?:<ref>)?([^<]+)", data)
    companions.look_for(_file_name(html.unescape(text_of(uri))) for uri in uris)


def _file_name(uri: str) -> str:
    return unquote(uri.strip()).removeprefix("file://")


def read(data: bytes, companions: Companions) -> Mesh:
    """The default scene. Each instance of a geometry is an object."""
    import collada

    document = collada.Collada(io.BytesIO(_with_decimal_points(data)), ignore=[collada.DaeError])
    up_axis = document.xmlnode.findtext(f"{document.tag('asset')}/{document.tag('up_axis')}") or "Y_UP"
    mesh = Mesh(upright=_UPRIGHT[up_axis.strip().upper()])
    mesh.unused += _other_libraries(document)
    scene = document.scene or next(iter(document.scenes), None)
    if scene is None:
        raise ValueError("it has no visual scene")
    metres = _metres(document)
    geometries = _Geometries(document, companions, mesh)
    for number, (instance, matrix) in enumerate(list(_instances(document, scene))):
        for part in geometries.of(instance):
            placed = part.transformed(metres * matrix[:3, :3], metres * matrix[:3, 3])
            mesh.add(placed.replace(objects=placed.objects + number))
    return mesh


def _with_decimal_points(data: bytes) -> bytes:
    """3ds Max writes the locale's decimal comma. Only white space may separate numbers, so it is never ambiguous."""
    if not re.search(rb",\d", data):
        return data
    return re.sub(rb'>[-+.,\deE\s]++<|meter="[^"]*"', lambda numbers: numbers[0].replace(b",", b"."), data)


def _metres(document: Any) -> float:
    unit = document.xmlnode.find(f"{document.tag('asset')}/{document.tag('unit')}")
    return 1.0 if unit is None else float(unit.get("meter", "1"))


def _other_libraries(document: Any) -> list[str]:
    """Such as its cameras, its animations and its physics models."""
    tags = [element.tag.rpartition("}")[2] for element in document.xmlnode.getroot() if len(element)]
    names = [tag.removeprefix("library_") for tag in tags if tag.startswith("library_")]
    return [name.replace("_", " ") for name in names if name not in _READ_LIBRARIES]


def _why(document: Any) -> str:
    return f": {document.errors[0].msg}" if document.errors else ""


def _instances(document: Any, scene: Any) -> Iterator[tuple[Any, Any]]:
    """Each `instance_geometry`, and where it is."""
    from collada.scene import Node

    placing = {document.tag(name): name for name in _PLACING}
    waiting = [(scene, np.eye(4))]
    for _ in range(MAX_INSTANCES):
        if not waiting:
            return
        node, matrix = waiting.pop()
        label = node.xmlnode.get("name") or node.xmlnode.get("id")
        children = scene.nodes if node is scene else [child for child in node.children if isinstance(child, Node)]
        loaded = len(children) + (0 if node is scene else len(node.transforms))
        if loaded < sum(element.tag in placing for element in node.xmlnode):
            raise ValueError(f"its node {label!r} has a part or a transform that cannot be read{_why(document)}")
        if node.xmlnode.find(document.tag("instance_controller")) is not None:
            raise ValueError(f"its node {label!r} has a skin or a morph. Apply the pose, and export it again")
        for instance in node.xmlnode.findall(document.tag("instance_geometry")):
            yield instance, matrix
        targets = [getattr(child, "node", child) for child in reversed(children)]  # an `instance_node` has one
        waiting += [(target, matrix @ target.matrix) for target in targets]
    raise ValueError(f"it has more than {MAX_INSTANCES:,} instances")


class _Geometries:
    """Reads geometries in their own frames."""

    def __init__(self, document: Any, companions: Companions, mesh: Mesh) -> None:
        self._document = document
        self._companions = companions
        self._mesh = mesh

    def of(self, instance: Any) -> Iterator[Part]:
        """The primitives of an `instance_geometry`, in the materials that it binds."""
        from collada.lineset import LineSet

        tag = self._document.tag
        name = instance.get("url", "").removeprefix("#")
        geometry = self._document.geometries.get(name)
        if geometry is None:
            raise ValueError(f"its geometry {name!r} is no mesh that can be read{_why(self._document)}")
        if geometry.xmlnode.find(f".//{tag('ph')}") is not None:
            raise ValueError(f"its geometry {name!r} has polygons with holes. Export it as triangles")
        bindings = {binding.get("symbol"): binding for binding in instance.iter(tag("instance_material"))}
        for primitive in geometry.primitives:
            if isinstance(primitive, LineSet):
                self._mesh.unused.append("lines")
            elif len(primitive.index):
                yield self._part(primitive, bindings.get(primitive.material))

    def _part(self, primitive: Any, binding: Any) -> Part:
        corners = primitive.index.reshape(-1, primitive.nindices).astype(int)
        if hasattr(primitive, "vcounts"):
            points = primitive.vertex[primitive.vertex_index.ravel()].astype(float)
            corners = corners[triangulate(points, np.asarray(primitive.vcounts, dtype=int))[0].ravel()]

        def attribute(semantic: str, width: int, wanted_set: str | None = None) -> Indexed | None:
            inputs = primitive.sources.get(semantic) or ()
            for offset, *_, source in sorted(inputs, key=lambda given: given[3] != wanted_set):
                return Indexed(source.data[:, :width].astype(float), corners[:, offset].reshape(-1, 3))
            return None

        material, uv_set = self._material(binding)
        positions = attribute("VERTEX", 3)
        assert positions is not None
        colors = attribute("COLOR", 4)
        return Part(
            positions,
            np.zeros(len(positions.faces), int),
            material,
            attribute("TEXCOORD", 2, uv_set),
            attribute("NORMAL", 3),
            colors and Indexed(rgba(colors.values), colors.faces),
        )

    def _material(self, binding: Any) -> tuple[Material, str | None]:
        """And the set of texture coordinates that its texture uses."""
        from collada.material import Map

        if binding is None:
            return Material(), None
        name = binding.get("target", "").removeprefix("#")
        material = self._document.materials.get(name)
        if material is None:
            self._mesh.flaws.append(f"the material {name!r} cannot be read")
            return Material(), None
        effect = material.effect
        shown = "emission" if effect.shadingtype == "constant" else "diffuse"
        maps = [key for key in (*effect.supported, "bumpmap") if isinstance(getattr(effect, key), Map)]
        self._mesh.unused += [f"{key} textures" for key in maps if key != shown]
        colors = [key for key in _SHADING if key != shown and isinstance(getattr(effect, key), tuple)]
        self._mesh.unused += [_SHADING[key] for key in colors if any(getattr(effect, key)[:3])]
        paint = getattr(effect, shown)
        if not isinstance(paint, Map):
            color = (*paint[:3], _opacity(effect) * opacity(paint[3])) if isinstance(paint, tuple) else None
            return Material(color, None, effect.double_sided), None
        image = paint.sampler.surface.image
        texture = self._companions.image(_file_name(image.path or image.id))
        inputs = binding.iter(self._document.tag("bind_vertex_input"))
        uv_set = next((given.get("input_set") for given in inputs if given.get("semantic") == paint.texcoord), None)
        color = None if texture.data is None else (*WHITE[:3], _opacity(effect))
        return Material(color, texture, effect.double_sided), uv_set


def _opacity(effect: Any) -> float:
    """By the formulas of COLLADA 1.4.1."""
    factor = effect.transparency if isinstance(effect.transparency, float) else 1.0
    if not isinstance(effect.transparent, tuple):
        return 1.0
    if effect.opaque_mode == "RGB_ZERO":
        return opacity(1 - factor * float(np.dot(effect.transparent[:3], _LUMINANCE)))
    return opacity(factor * effect.transparent[3])
