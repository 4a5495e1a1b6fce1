"""A URDF's visual and collision shapes."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import numpy as np
from mujoco import mjtGeom

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.appearance import UNSEEN_GROUP
from strands_robots.engine.loader.meshes import MeshShapes
from strands_robots.engine.loader.urdf.joints import Bodies
from strands_robots.engine.loader.urdf.materials import Material, Materials
from strands_robots.engine.loader.urdf.nodes import Node, Remarks
from strands_robots.engine.loader.urdf.paths import Assets
from strands_robots.engine.loader.urdf.sizes import Sizes
from strands_robots.engine.loader.urdf.tree import Link

_SEEN = 2  # MJCF's customary group for visual shapes
_GREY = [0.7, 0.7, 0.7, 1.0]
_LEAST_HALF_SIZE = 5e-4  # m, for a side that the file gives as zero
_PRIMITIVES = {
    "box": mjtGeom.mjGEOM_BOX,
    "sphere": mjtGeom.mjGEOM_SPHERE,
    "cylinder": mjtGeom.mjGEOM_CYLINDER,
    "capsule": mjtGeom.mjGEOM_CAPSULE,
    "drake:capsule": mjtGeom.mjGEOM_CAPSULE,
    "drake:ellipsoid": mjtGeom.mjGEOM_ELLIPSOID,
}

Collisions = dict[Link, list[tuple[Node, list[Any]]]]
"""For each link, the elements that collide, each with its geoms."""


class LinkShapes:
    """Adds the shapes of one file to its spec, and tells `sizes` of each."""

    def __init__(self, spec: Any, robot: Node, path: Path, sizes: Sizes, remarks: Remarks, *, decompose: bool) -> None:
        self._assets = Assets(robot.element, path)
        self._meshes = MeshShapes(spec, remarks.notes, remarks.unused)
        self._materials = Materials(spec, robot, self._assets, remarks)
        self._sizes = sizes
        self._remarks = remarks
        self._decompose = decompose
        self._first_visual_fault = ""

    def add_to(self, bodies: Bodies) -> Collisions:
        """A visual that cannot be read costs only its looks, and is noted. A collision shape is an error."""
        tag = "collision" if any(link.node.child("collision") for link in bodies) else "visual"
        has_visuals = any(link.node.child("visual") for link in bodies)
        if tag == "visual" and has_visuals:
            self._remarks.notes.append("The file has no collision shapes, so its visual ones collide.")
        collisions: Collisions = {}
        for link, body in bodies.items():
            drawn = [geom for visual in link.node.children("visual") for geom in self._add_visual(link, body, visual)]
            stands_in = not has_visuals or (link.node.child("visual") and not drawn)
            group = _SEEN if stands_in else UNSEEN_GROUP
            with located(f"link {link.name!r}"):
                shapes = link.node.children(tag)
                collisions[link] = [(shape, self._add(link, body, shape, group, collides=True)) for shape in shapes]
        return collisions

    def _add_visual(self, link: Link, body: Any, visual: Node) -> list[Any]:
        try:
            return self._add(link, body, visual, _SEEN, collides=False)
        except ArgumentError as error:
            self._first_visual_fault = self._first_visual_fault or str(error).rstrip(".")
            self._remarks.add(f"{self._first_visual_fault}. Links that lack a visual for such a cause", link.name)
            visual.mark_read()
            return []

    def _add(self, link: Link, body: Any, shape: Node, group: int, *, collides: bool) -> list[Any]:
        forms = [form for form in shape.child("geometry").children() if form.tag != "material"]
        if not forms:
            raise ArgumentError(f"a <{shape.tag}> has no geometry.")
        form = forms[0]
        material = self._materials.of(shape)
        place = {"group": group, **shape.origin()._asdict()}
        if checks.choice("geometry", form.tag, (*_PRIMITIVES, "mesh")) == "mesh":
            is_concave = collides and "yes" in (shape.text("concave", ""), link.node.text("concave", ""))  # PyBullet's
            geoms = self._add_mesh(link, body, form, material, place, collides=collides, is_concave=is_concave)
        else:
            geoms = self._add_primitive(link, body, form, material, place, collides=collides)
        if not geoms:
            self._remarks.add("Shapes of no size were left out of the links", link.name)
        return geoms

    def _add_mesh(
        self,
        link: Link,
        body: Any,
        form: Node,
        material: Material,
        place: dict[str, Any],
        *,
        collides: bool,
        is_concave: bool,
    ) -> list[Any]:
        file = self._assets.file("mesh", form.text("filename"))
        scale = form.numbers("scale", 3, [1, 1, 1])
        if not any(scale):
            return []
        unscaled = form.text("filename") if form.peek("scale") is None else None
        self._sizes.add_shape(link, place["pos"], math.hypot(*self._meshes.extents(file, scale)), unscaled)
        common: dict[str, Any] = {"scale": scale, "color": material.color, "place": place}
        if collides:
            return self._meshes.add_collision(body, file, decompose=self._decompose or is_concave, **common)
        return self._meshes.add_visual(body, file, texture=material.texture, **common)

    def _add_primitive(
        self, link: Link, body: Any, form: Node, material: Material, place: dict[str, Any], *, collides: bool
    ) -> list[Any]:
        half_size = _half_size(form)
        if not any(half_size) or ("radius" in form.element.attrib and not half_size[0]):
            return []
        if collides and not all(half_size):
            self._remarks.add(f"Flat collision shapes were made {2000 * _LEAST_HALF_SIZE:g} mm thick", link.name)
        size = np.zeros(3)
        size[: len(half_size)] = [half or _LEAST_HALF_SIZE for half in half_size]
        geom = body.add_geom(type=_PRIMITIVES[form.tag], size=size, rgba=material.color or _GREY, density=0, **place)
        geom.contype = int(collides)
        geom.conaffinity = int(collides)
        if not collides:
            self._materials.wrap(geom, material)
        self._sizes.add_shape(link, place["pos"], 2 * float(size.sum()))
        return [geom]


def _half_size(form: Node) -> list[float]:
    if form.tag == "box":
        return [checks.number("<box size>", extent, 0) / 2 for extent in form.numbers("size", 3)]
    if form.tag == "drake:ellipsoid":
        return [form.amount(semi_axis) for semi_axis in "abc"]
    if form.tag == "sphere":
        return [form.amount("radius")]
    return [form.amount("radius"), form.amount("length") / 2]
