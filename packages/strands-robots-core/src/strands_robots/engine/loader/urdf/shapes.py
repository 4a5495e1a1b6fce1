"""A URDF's visual and collision shapes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from strands_robots.core import checks
from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader._meshes import Mesh, add_mesh, merged, read_meshes
from strands_robots.engine.loader.urdf.document import Element, find_file

# MJCF's customary groups for visual and collision shapes.
_SEEN = 2
_HIDDEN = 3
_GREY = [0.7, 0.7, 0.7, 1.0]


def numbers(element: Element | None, attribute: str, count: int, default: list[float] | None = None) -> list[float]:
    """An attribute that holds `count` numbers."""
    text = None if element is None else element.get(attribute)
    if text is None and default is not None:
        return default
    try:
        return checks.vector(attribute, [float(word) for word in (text or "").split()], count, low=-np.inf, high=np.inf)
    except ValueError:
        raise checks.refuse(attribute, f"{count} numbers", text) from None


class LinkShapes:
    """Takes the shapes out of the document, to add them to the spec that is made from the rest."""

    def __init__(self, robot: Element, path: Path, notes: list[str]) -> None:
        self._path = path
        self._notes = notes
        self._colors = {m.get("name"): m.find("color") for m in robot.iter("material") if m.find("color") is not None}
        self._links: dict[str, tuple[list[Element], list[Element]]] = {}
        self._files: dict[Path, list[Mesh]] = {}
        self._count = 0
        for link in robot.findall("link"):
            visuals, collisions = self._links[link.get("name", "")] = link.findall("visual"), link.findall("collision")
            for shape in (*visuals, *collisions):
                link.remove(shape)
        for element in [e for e in robot if e.tag not in ("link", "joint", "mujoco")]:
            robot.remove(element)

    def add_to(self, spec: Any) -> None:
        """A visual that cannot be read costs only its looks, and is noted. A collision shape is an error."""
        any_collide = any(collisions for _, collisions in self._links.values())
        if not any_collide and any(visuals for visuals, _ in self._links.values()):
            self._notes.append("The file has no collision shapes, so its visual ones collide.")
        unseen = {}
        for name, (visuals, collisions) in self._links.items():
            body = spec.body(name)
            drawn = 0
            for visual in visuals:
                try:
                    self._add(spec, body, visual, collides=False, group=_SEEN)
                    drawn += 1
                except ArgumentError as error:
                    unseen[name] = error
            with located(f"link {name!r}"):
                for shape in collisions if any_collide else visuals:
                    self._add(spec, body, shape, collides=True, group=_HIDDEN if drawn else _SEEN)
        if unseen:
            self._notes.append(
                f"{len(unseen)} links are drawn by their collision shapes: {next(iter(unseen.values()))}"
            )

    def _add(self, spec: Any, body: Any, shape: Element, *, collides: bool, group: int) -> None:
        form = shape.find("geometry/*")
        if form is None:
            raise ArgumentError(f"a <{shape.tag}> has no geometry.")
        origin = shape.find("origin")
        quaternion = np.zeros(4)
        mujoco.mju_euler2Quat(quaternion, np.array(numbers(origin, "rpy", 3, [0, 0, 0]), dtype=float), "XYZ")
        common = {"pos": numbers(origin, "xyz", 3, [0, 0, 0]), "quat": quaternion, "group": group, "density": 0}
        common |= dict.fromkeys(("contype", "conaffinity"), int(collides))
        kind = checks.choice("geometry", form.tag, ("box", "sphere", "cylinder", "capsule", "mesh"))
        common["type"] = getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}")
        color = self._color(shape)
        if kind != "mesh":
            body.add_geom(size=_half_size(form), rgba=color or _GREY, **common)
            return
        file = find_file(form.get("filename", ""), self._path)
        parts = self._files[file] = self._files.get(file) or read_meshes(file)
        for part in [merged(parts)] if collides else parts:
            self._count += 1
            name = f"mesh{self._count}"
            add_mesh(spec, name, part, numbers(form, "scale", 3, [1, 1, 1]), "convex" if collides else "shell")
            body.add_geom(meshname=name, rgba=part.color or color or _GREY, **common)

    def _color(self, shape: Element) -> list[float] | None:
        material = shape.find("material")
        if material is None:
            return None
        color = material.find("color")
        color = self._colors.get(material.get("name")) if color is None else color
        return None if color is None else numbers(color, "rgba", 4)


def _half_size(form: Element) -> list[float]:
    if form.tag == "box":
        return [extent / 2 for extent in numbers(form, "size", 3)]
    return [*numbers(form, "radius", 1), 0 if form.tag == "sphere" else numbers(form, "length", 1)[0] / 2, 0]
