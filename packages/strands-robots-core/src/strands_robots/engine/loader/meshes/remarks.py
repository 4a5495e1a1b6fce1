"""What a loader says about a set of mesh files: one sentence for each kind of remark, however many files it fits."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from strands_robots.core.errors import first_few
from strands_robots.engine.loader.meshes.convex import MAX_PARTS, ConvexParts
from strands_robots.engine.loader.meshes.mesh import Mesh

_MOST_NAMED = 3
_MOST_KINDS = 20
_COARSE = 0.025  # m


class Remarks:
    """Keeps its sentences in the loader's `notes` up to date, and its phrase in `unused`."""

    def __init__(self, notes: list[str], unused: list[str]) -> None:
        self._notes = notes
        self._unused = unused
        self._cases: dict[str, dict[str, None]] = defaultdict(dict)
        self._unused_kinds: dict[str, None] = {}
        self._said: dict[str, str] = {}

    def on_looks(self, file: Path, mesh: Mesh, flaws: list[str]) -> None:
        """For a mesh that is drawn."""
        for flaw in (*mesh.flaws, *flaws):
            self._add("Not all of a mesh's looks could be kept", f"{file.name} ({flaw})")
        self._unused_kinds.update(dict.fromkeys(mesh.unused))
        if self._unused_kinds:
            self._say(self._unused, "unused", f"mesh file contents ({first_few(self._unused_kinds, _MOST_KINDS)})")

    def on_collision(self, file: Path, parts: ConvexParts) -> None:
        """For a mesh that collides."""
        if parts.thickened:
            self._add("Flat parts were thickened so that they can collide", file.name)
        if parts.has_too_many:
            self._add(f"A mesh of more than {MAX_PARTS:,} parts collides as one hull", file.name)
        if parts.tolerance > _COARSE:
            self._add("A large concave mesh collides only roughly", f"{file.name} (to about {parts.tolerance:.2g} m)")

    def _add(self, heading: str, case: str) -> None:
        self._cases[heading][case] = None
        self._say(self._notes, heading, f"{heading}: {first_few(self._cases[heading], _MOST_NAMED)}.")

    def _say(self, remarks: list[str], topic: str, text: str) -> None:
        """In place of what was last said on the topic."""
        if self._said.get(topic) in remarks:
            remarks.remove(self._said[topic])
        self._said[topic] = text
        remarks.append(text)
