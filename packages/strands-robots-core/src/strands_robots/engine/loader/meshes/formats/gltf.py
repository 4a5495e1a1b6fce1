"""glTF 2.0, as `.gltf` or `.glb`.

trimesh's reader is not used: it ignores sparse accessors, reads compressed arrays as zeros, and skips triangle fans.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from strands_robots.engine.loader.meshes.formats.companions import Companions
from strands_robots.engine.loader.meshes.formats.gltf_document import Document, file_names, split
from strands_robots.engine.loader.meshes.mesh import (
    MAX_INSTANCES,
    WHITE,
    Z_FROM_Y_UP,
    Indexed,
    Material,
    Mesh,
    Part,
    rgba,
)

_TRIANGLES = 4
_STRIP = 5
_FAN = 6
_INSTANCING = "EXT_mesh_gpu_instancing"
_OLD_MATERIAL = "KHR_materials_pbrSpecularGlossiness"
_TRANSFORM = "KHR_texture_transform"
_WEBP = "EXT_texture_webp"
_READ = {_INSTANCING, _OLD_MATERIAL, _TRANSFORM, _WEBP, "KHR_mesh_quantization"}
_ONLY_LOOKS = ("KHR_materials_", "KHR_lights_", "KHR_texture_", "EXT_texture_")
_COLOR_TEXTURES = ("baseColorTexture", "diffuseTexture")
_REPEAT = 10497


def find_companions(data: bytes, companions: Companions) -> None:
    """Its buffers and its images."""
    companions.look_for(file_names(split(data)[0]))


def read(data: bytes, companions: Companions) -> Mesh:
    """The default scene, turned from Y up to Z up as RViz and Blender turn it. Each primitive is an object."""
    document = Document(data, companions)
    tree = document.tree
    if not str(tree["asset"]["version"]).startswith("2"):
        raise ValueError(f"it is glTF {tree['asset']['version']}. Export it as glTF 2.0")
    for name in tree.get("extensionsRequired", ()):
        if name not in _READ and not name.startswith(_ONLY_LOOKS):
            raise ValueError(f"it needs the extension {name}. Export it without compression")
    mesh = Mesh(unused=[name for name in ("animations", "cameras") if tree.get(name)])
    mesh.unused += [name for name in tree.get("extensionsUsed", ()) if name not in _READ]
    if len(tree.get("scenes", ())) > 1:
        mesh.unused.append("other scenes")
    primitives = _Primitives(document, mesh)
    frames = _frames(tree)
    for index, frame in frames.items():
        node = tree["nodes"][index]
        if "mesh" not in node:
            continue
        for part in primitives.of(node, frames):
            for instance in _instances(document, node):
                placed = instance if "skin" in node else frame @ instance  # its joints place a skinned mesh
                own = part.transformed(Z_FROM_Y_UP @ placed[:3, :3], Z_FROM_Y_UP @ placed[:3, 3])
                mesh.add(own.replace(objects=own.objects + len(mesh.parts)))
                if len(mesh.parts) > MAX_INSTANCES:
                    raise ValueError(f"it has more than {MAX_INSTANCES:,} instances")
    return mesh


def _frames(tree: dict[str, Any]) -> dict[int, Any]:
    """Where each node of the default scene is."""
    nodes = tree.get("nodes", [])
    if tree.get("scenes"):
        roots = tree["scenes"][tree.get("scene", 0)].get("nodes", [])
    else:
        roots = sorted(set(range(len(nodes))) - {child for node in nodes for child in node.get("children", ())})
    frames = {}
    waiting = [(index, np.eye(4)) for index in reversed(roots)]
    while waiting:
        index, parent = waiting.pop()
        if index in frames:
            raise ValueError(f"its node {index} has two parents")
        frames[index] = parent @ _matrix(nodes[index])
        waiting += [(child, frames[index]) for child in reversed(nodes[index].get("children", ()))]
    return frames


def _matrix(node: dict[str, Any]) -> Any:
    from scipy.spatial.transform import Rotation

    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", [0, 0, 0, 1])).as_matrix() * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _instances(document: Document, node: dict[str, Any]) -> Iterator[Any]:
    attributes = node.get("extensions", {}).get(_INSTANCING, {}).get("attributes", {})
    columns = {name.lower(): document.array(index) for name, index in attributes.items()}
    for row in zip(*columns.values(), strict=True) if columns else [()]:
        yield _matrix(dict(zip(columns, row, strict=True)))


def _srgb(linear: Any) -> Any:
    """glTF's colours are linear, and its textures and our colours are not."""
    rgb = np.clip(linear[:, :3], 0, 1)
    encoded = np.where(rgb < 0.0031308, 12.92 * rgb, 1.055 * rgb ** (1 / 2.4) - 0.055)
    return np.column_stack([encoded.round(6), linear[:, 3]])


class _Primitives:
    """Reads meshes in their own frames."""

    def __init__(self, document: Document, mesh: Mesh) -> None:
        self._document = document
        self._tree = document.tree
        self._mesh = mesh
        self._array = functools.cache(document.array)

    def of(self, node: dict[str, Any], frames: dict[int, Any]) -> Iterator[Part]:
        """A node's mesh, with its morph targets and its skin as they stand."""
        source = self._tree["meshes"][node["mesh"]]
        for primitive in source["primitives"]:
            attributes = primitive["attributes"]
            if primitive.get("mode", _TRIANGLES) < _TRIANGLES or "POSITION" not in attributes:
                self._mesh.unused.append("points or lines")
                continue
            points = self._array(attributes["POSITION"]).astype(float)
            weights = node.get("weights", source.get("weights", ()))
            for weight, target in zip(weights, primitive.get("targets", ()), strict=False):
                points += weight * self._array(target["POSITION"]) if "POSITION" in target else 0
            if "skin" in node:
                points = self._skinned(points, attributes, self._tree["skins"][node["skin"]], frames)
            faces = self._faces(primitive, len(points))
            has_normals = "NORMAL" in attributes and "skin" not in node and not any(weights)
            normals = Indexed(self._array(attributes["NORMAL"]), faces) if has_normals else None
            yield self._dressed(Part(Indexed(points, faces), np.zeros(len(faces), int), normals=normals), primitive)

    def _skinned(self, points: Any, attributes: dict[str, int], skin: dict[str, Any], frames: dict[int, Any]) -> Any:
        joints = np.array([frames[joint] for joint in skin["joints"]])
        if "inverseBindMatrices" in skin:
            joints = joints @ self._array(skin["inverseBindMatrices"]).reshape(-1, 4, 4)[: len(joints)].mT
        moved = np.zeros_like(points)
        for name in (name for name in attributes if name.startswith("JOINTS_")):
            weights = self._array(attributes[name.replace("JOINTS", "WEIGHTS")])
            blended = np.einsum("vk,vkij->vij", weights, joints[self._array(attributes[name]), :3])
            moved += np.einsum("vij,vj->vi", blended[..., :3], points) + blended[..., 3]
        return moved

    def _faces(self, primitive: dict[str, Any], vertices: int) -> Any:
        order = self._array(primitive["indices"]).ravel() if "indices" in primitive else np.arange(vertices)
        mode = primitive.get("mode", _TRIANGLES)
        if mode == _TRIANGLES:
            if len(order) % 3:
                raise ValueError(f"a primitive has {len(order)} corners, which is no whole number of triangles")
            return order.reshape(-1, 3)
        i = np.arange(len(order) - 2)
        return order[np.column_stack([i, i + 1 + i % 2, i + 2 - i % 2] if mode == _STRIP else [i + 1, i + 2, 0 * i])]

    def _dressed(self, part: Part, primitive: dict[str, Any]) -> Part:
        """With its material, its texture coordinates and its vertex colours."""
        attributes = primitive["attributes"]
        material = self._tree["materials"][primitive["material"]] if "material" in primitive else {}
        pbr = material.get("pbrMetallicRoughness", {})
        old = material.get("extensions", {}).get(_OLD_MATERIAL, {})
        self._mesh.unused += _unused(material, pbr, old)
        factor = np.array([old.get("diffuseFactor", pbr.get("baseColorFactor", WHITE))], dtype=float)
        use = old.get("diffuseTexture", pbr.get("baseColorTexture"))
        faces = part.positions.faces
        colors = None
        if "COLOR_0" in attributes:
            colors = Indexed(_shown(rgba(self._array(attributes["COLOR_0"])) * factor, material), faces)
        uvs = self._uvs(attributes, use or {}, faces)
        color = tuple(_shown(factor, material)[0].tolist()) if "material" in primitive else None
        look = Material(color, self._texture(use, uvs) if use else None, material.get("doubleSided", False))
        return part.replace(material=look, colors=colors, uvs=uvs)

    def _texture(self, use: dict[str, Any], uvs: Indexed | None) -> Any:
        texture = self._tree["textures"][use["index"]]
        sampler = self._tree["samplers"][texture["sampler"]] if "sampler" in texture else {}
        leaves_the_image = uvs is not None and np.any((uvs.values < 0) | (uvs.values > 1))
        if leaves_the_image and {sampler.get("wrapS", _REPEAT), sampler.get("wrapT", _REPEAT)} != {_REPEAT}:
            self._mesh.unused.append("a texture's clamping or mirroring")
        sources = [where["source"] for where in (texture, *texture.get("extensions", {}).values()) if "source" in where]
        return self._document.image(sources[0]) if sources else None

    def _uvs(self, attributes: dict[str, int], use: dict[str, Any], faces: Any) -> Indexed | None:
        transform = use.get("extensions", {}).get(_TRANSFORM, {})
        name = f"TEXCOORD_{transform.get('texCoord', use.get('texCoord', 0))}"
        if name not in attributes:
            return None
        cos = np.cos(transform.get("rotation", 0))
        sin = np.sin(transform.get("rotation", 0))
        uvs = self._array(attributes[name]) * transform.get("scale", 1) @ [[cos, -sin], [sin, cos]]
        return Indexed([0, 1] + (uvs + transform.get("offset", 0)) * [1, -1], faces)


def _unused(material: dict[str, Any], pbr: dict[str, Any], old: dict[str, Any]) -> Iterator[str]:
    """What a material says beyond its colour and its colour texture."""
    textures = [key for key in (*material, *pbr, *old) if key.endswith("Texture")]
    yield from (key for key in textures if key not in _COLOR_TEXTURES)
    if set(textures) & set(_COLOR_TEXTURES) and material.get("alphaMode", "OPAQUE") != "OPAQUE":
        yield "a texture's transparency"
    if {"metallicFactor", "roughnessFactor", "specularFactor", "glossinessFactor"} & {*pbr, *old}:
        yield "gloss"
    if any(material.get("emissiveFactor", ())):
        yield "emission"


def _shown(linear: Any, material: dict[str, Any]) -> Any:
    """Colours as the material's alpha mode shows them."""
    colors = _srgb(linear)
    mode = material.get("alphaMode", "OPAQUE")
    if mode != "BLEND":
        colors[:, 3] = colors[:, 3] >= material.get("alphaCutoff", 0.5) if mode == "MASK" else 1
    return colors
