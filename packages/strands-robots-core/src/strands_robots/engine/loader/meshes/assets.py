"""Writes triangles, textures and materials into a spec."""

from __future__ import annotations

import itertools
from typing import Any

import mujoco
import numpy as np

from strands_robots.engine.loader.meshes.mesh import Color, Indexed, Part

VISUAL_ONLY = {"contype": 0, "conaffinity": 0, "density": 0}


class Assets:
    """Each method returns the name of what it added, which starts with the prefix."""

    def __init__(self, spec: Any, prefix: str = "") -> None:
        self._spec = spec
        self._prefix = prefix
        self._numbers = itertools.count(1)
        self._textures: dict[int, tuple[Any, str]] = {}

    def surface(self, part: Part, *, with_uvs: bool, is_solid: bool = False) -> str:
        """A mesh to be seen. Unless it is solid it may be flat, and has no volume to give a mass."""
        rows, faces = _vertices(part)
        rows = np.pad(rows, ((0, max(4 - len(rows), 0)), (0, 0)), mode="edge")  # the compiler wants four
        mesh = self._mesh(Indexed(rows[:, :3], faces), "CONVEX" if is_solid else "SHELL")
        mesh.usernormal = rows[:, 3:].ravel().tolist()
        if part.uvs and with_uvs:
            from_top_left = [0, 1] + np.nan_to_num(part.uvs.values) * [1, -1]
            mesh.usertexcoord = from_top_left.ravel().tolist()
            mesh.userfacetexcoord = part.uvs.faces.ravel().tolist()
        return str(mesh.name)

    def hull(self, hull: Indexed) -> str:
        """A mesh to collide."""
        return str(self._mesh(hull, "CONVEX").name)

    def texture(self, pixels: Any) -> str:
        """One array of RGB pixels is added only once."""
        if id(pixels) not in self._textures:
            height, width, _ = pixels.shape
            kind = mujoco.mjtTexture.mjTEXTURE_2D
            texture = self._spec.add_texture(name=self._name("texture"), type=kind, width=width, height=height)
            texture.data = pixels.tobytes()
            self._textures[id(pixels)] = pixels, texture.name  # while we hold the array, no other has its id
        return self._textures[id(pixels)][1]

    def material(self, color: Color, texture: str | None, **attributes: Any) -> str:
        """The colour multiplies the texture."""
        material = self._spec.add_material(name=self._name("material"), rgba=color, **attributes)
        if texture:
            material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = texture
        return str(material.name)

    def _mesh(self, surface: Indexed, inertia: str) -> Any:
        return self._spec.add_mesh(
            name=self._name("mesh"),
            uservert=surface.values.ravel().tolist(),
            userface=surface.faces.ravel().tolist(),
            inertia=getattr(mujoco.mjtMeshInertia, f"mjMESH_INERTIA_{inertia}"),
        )

    def _name(self, kind: str) -> str:
        return f"{self._prefix}{kind}{next(self._numbers)}"


def _vertices(part: Part) -> Indexed:
    """Each position, followed by its normal if all are usable. The compiler ignores a spec's `userfacenormal`."""
    if not part.normals or not np.all(np.linalg.norm(part.normals.values, axis=1) > 0):
        return part.positions
    count = len(part.normals.values)
    pairs, faces = np.unique(part.positions.faces * count + part.normals.faces, return_inverse=True)
    rows = np.hstack([part.positions.values[pairs // count], part.normals.values[pairs % count]])
    return Indexed(rows, faces.reshape(-1, 3))
