"""What a loader says about a set of mesh files: one sentence for each kind of remark, however many files it fits."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from strands_robots.engine.loader.meshes.convex import ConvexParts
from strands_robots.engine.loader.meshes.mesh import Mesh

_MOST_NAMED = 3
_COARSE = 0.025  # m


class Remarks:
    """Keeps its sentences in the loader's `notes` up to date, and its phrases in `unused`."""

    def __init__(self, notes: list[str], unused: list[str]) -> None:
        self._notes = notes
        self._unused = unused
        self._cases: dict[str, dict[str, None]] = defaultdict(dict)
        self._sentences: dict[str, str] = {}

    def on_looks(self, file: Path, mesh: Mesh, flaws: list[str]) -> None:
        """For a mesh that is drawn."""
        for flaw in (*mesh.flaws, *flaws):
            self._add("Not all of a mesh's looks could be kept", f"{file.name} ({flaw})")
        for phrase in dict.fromkeys(f"{name} in a mesh file" for name in mesh.unused):
            if phrase not in self._unused:
                self._unused.append(phrase)

    def on_collision(self, file: Path, parts: ConvexParts) -> None:
        """For a mesh that collides."""
        if parts.thickened:
            self._add("Flat parts were thickened so that they can collide", file.name)
        if parts.tolerance > _COARSE:
            self._add("A large concave mesh collides only roughly", f"{file.name} (to about {parts.tolerance:.2g} m)")

    def _add(self, heading: str, case: str) -> None:
        self._cases[heading][case] = None
        cases = list(self._cases[heading])
        more = f" and {len(cases) - _MOST_NAMED} more" if len(cases) > _MOST_NAMED else ""
        if self._sentences.get(heading) in self._notes:
            self._notes.remove(self._sentences[heading])
        self._sentences[heading] = f"{heading}: {', '.join(cases[:_MOST_NAMED])}{more}."
        self._notes.append(self._sentences[heading])
