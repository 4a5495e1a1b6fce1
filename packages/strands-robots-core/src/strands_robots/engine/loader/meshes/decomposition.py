"""Cuts a concave surface into convex parts with CoACD, and remembers the result on disk."""

from __future__ import annotations

import importlib.metadata
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.core.disk_cache import NamedArrays, read_arrays, remembered
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.meshes import solids
from strands_robots.engine.loader.meshes.mesh import Indexed

TOLERANCE = 0.025
"""How far the parts may be from the surface, as a share of its longest side."""
TIME_LIMIT = 300.0  # s
_VOXELS = 60  # along the longest side, where CoACD remeshes
_REMESH_ABOVE = 10_000  # triangles; its time grows with their number
# CoACD scales the longest side to 2. Its default search is deeper, and gives like parts in three times as long.
_SETTINGS = {
    "threshold": 2 * TOLERANCE,
    "preprocess_resolution": _VOXELS // 2,
    "resolution": 1000,
    "mcts_nodes": 10,
    "mcts_iterations": 50,
    "mcts_max_depth": 2,
    "seed": 1,
}


def decompose(surface: Indexed) -> list[Any]:
    """The points of each convex part of a welded surface."""
    corner = surface.values.min(axis=0)
    size = solids.size_of(surface.values)
    unit = Indexed(np.round((surface.values - corner) / size, 7), surface.faces)  # so that any scale shares an entry
    settings = json.dumps(_SETTINGS | {"preprocess_mode": "on" if len(unit.faces) > _REMESH_ABOVE else "auto"})
    recipe = f"{importlib.metadata.version('coacd')} {settings} {len(unit.values)}"
    inputs = [recipe.encode(), unit.values.astype("<f8").tobytes(), unit.faces.astype("<i8").tobytes()]
    found = remembered("convex_parts", inputs, lambda: _run_coacd(unit, settings))
    parts = np.split(found["points"], np.cumsum(found["counts"])[:-1])
    return [corner + size * points for points in _snapped(parts, unit)]


def _run_coacd(surface: Indexed, settings: str) -> NamedArrays:
    """In a process of its own: it cannot be interrupted, ends its process on some meshes, and has its own OpenMP."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "surface.npz")
        target = Path(folder, "parts.npz")
        np.savez(source, vertices=surface.values, faces=surface.faces)
        script = Path(__file__).with_name("_coacd_process.py")
        command = [sys.executable, "-P", str(script), str(source), str(target), settings]
        try:
            ended = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=TIME_LIMIT)
        except subprocess.TimeoutExpired:
            raise _refusal(f"it took more than {TIME_LIMIT:g} s") from None
        parts = read_arrays(target)
    if parts is None:
        last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise _refusal(f"CoACD failed: {last_words or f'status {ended.returncode}'}")
    return parts


def _refusal(cause: str) -> ArgumentError:
    return ArgumentError(
        f"the mesh cannot be cut into convex parts ({cause}). Pass convex_hull=True, or give a file of convex parts."
    )


def _snapped(parts: list[Any], surface: Indexed) -> list[Any]:
    """Remeshing swells the surface by half a voxel, so that an object would hover. This takes that back."""
    points = np.concatenate(parts)
    on_surface = solids.nearest(surface, points)
    is_near = np.linalg.norm(on_surface - points, axis=1, keepdims=True) < 1 / _VOXELS
    return np.split(np.where(is_near, on_surface, points), np.cumsum([len(part) for part in parts])[:-1])
