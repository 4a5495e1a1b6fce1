"""A spec that extends another: the two as one."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from strands_robots.core import checks
from strands_robots.core.datafile import located, read_data
from strands_robots.core.errors import ArgumentError
from strands_robots.simulation.benchmark import find_benchmark

MAX_ANCESTORS = 16

_SUFFIXES = (".yaml", ".yml", ".json")
_OWN = ("name", "version")
"""A spec that extends another is a benchmark of its own, so it does not take these over."""
_BY_NAME = ("objects", "cameras", "lights")
_MERGED: set[tuple[str, ...]] = {(), ("robot",), ("table",), ("goal",), ("vary",), ("start",), ("start", "joints")}
_MERGED |= {(section, *entry) for section in _BY_NAME for entry in ((), ("*",))}
"""The places whose mappings are merged key by key. Any other value is replaced whole."""
_CAMERA_POSE = {"position", "target", "up", "orientation", "fov", "parent_body", "relative_to"}
_ALTERNATIVES: dict[tuple[str, ...], list[tuple[set[str], set[str]]]] = {
    (): [({"max_steps"}, {"max_seconds"}), ({"hold_steps"}, {"hold_seconds"})],
    ("objects", "*"): [({"model_path"}, {"shape", "size", "mesh_path", "material", "scale"}), ({"scale"}, {"size"})],
    ("cameras", "*"): [
        ({"orientation"}, {"target", "up"}),
        ({"parent_body"}, {"relative_to"}),
        ({"view"}, _CAMERA_POSE),
    ],
    ("lights", "*"): [({"direction"}, {"target"})],
}
"""In these places, a key of one side drops what is inherited of the other."""


class Extended(NamedTuple):
    """A spec with no `extends`, and the files that it was made from."""

    spec: dict[str, Any]
    ancestors: tuple[Path, ...]


def is_file_reference(parent: str) -> bool:
    """Whether `extends` names a file, and not a benchmark."""
    return parent.lower().endswith(_SUFFIXES)


def extend(spec: dict[str, Any], folder: Path, below: tuple[Path, ...] = ()) -> Extended:
    """`below` are the files that extend this spec."""
    if "extends" not in spec:
        return Extended(spec, ())
    changes = dict(spec)
    parent = checks.text("extends", changes.pop("extends"))
    with located("extends"):
        if is_file_reference(parent):
            (inherited, ancestors), parents_folder = _from_file(folder / checks.path("The file", parent), below)
        else:
            (inherited, ancestors), parents_folder = _from_name(parent)
    for holder, key in file_references(inherited):
        holder[key] = _rebased(holder[key], parents_folder, folder)
    kept = {key: value for key, value in inherited.items() if key not in _OWN}
    merged = _merged(kept, changes, ())
    if "wordings" not in changes and merged.get("instruction") != kept.get("instruction"):
        merged.pop("wordings", None)  # they say the old instruction
    return Extended(merged, ancestors)


def _from_file(path: Path, below: tuple[Path, ...]) -> tuple[Extended, Path]:
    if path.resolve() in map(Path.resolve, below):
        raise ArgumentError(f"{path} extends itself.")
    if len(below) >= MAX_ANCESTORS:
        raise ArgumentError(f"A spec may have at most {MAX_ANCESTORS} ancestors.")
    data = read_data(path)
    with located(path):
        spec, ancestors = extend(checks.mapping("The file", data), path.parent, (*below, path))
    return Extended(_unshared(spec), (path, *ancestors)), path.parent


def _from_name(name: str) -> tuple[Extended, Path]:
    benchmark: Any = find_benchmark(name)
    if not isinstance(getattr(benchmark, "spec", None), dict):
        raise ArgumentError(f"{name!r} is written in Python, so a spec cannot extend it.")
    return Extended(_unshared(benchmark.spec), benchmark.ancestors), benchmark.folder


def _unshared(value: Any) -> Any:
    """A copy in which no mapping is in two places, as YAML's aliases put them."""
    return {key: _unshared(item) for key, item in value.items()} if isinstance(value, dict) else copy.deepcopy(value)


def file_references(spec: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each mapping of a spec that names a file, with the key under which it does."""
    objects = spec.get("objects")
    things = [spec.get("table"), *(objects.values() if isinstance(objects, dict) else ())]
    places: list[tuple[object, str]] = [(spec, "scene")]
    for thing in (thing for thing in things if isinstance(thing, dict)):
        places += [(thing, "mesh_path"), (thing, "model_path"), (thing.get("material"), "texture")]
    return ((holder, key) for holder, key in places if isinstance(holder, dict) and isinstance(holder.get(key), str))


def _rebased(reference: str, old_folder: Path, new_folder: Path) -> str:
    path = checks.path("A path", reference)
    return reference if path.is_absolute() else os.path.relpath(old_folder.resolve() / path, new_folder.resolve())


def _merged(inherited: dict[str, Any], changes: dict[str, Any], place: tuple[str, ...]) -> dict[str, Any]:
    """A null takes a key out."""
    merged = dict(inherited)
    given = {key for key, value in changes.items() if value is not None}
    for first, second in _ALTERNATIVES.get(place, ()):
        for key in (second if first & given else set()) | (first if second & given else set()):
            merged.pop(key, None)
    for key, value in changes.items():
        below = (*place, "*" if len(place) == 1 and place[0] in _BY_NAME else key)
        if value is None:
            merged.pop(checks.choice("inherited key to take out", key, inherited), None)
        elif below in _MERGED and isinstance(value, dict) and isinstance(merged.get(key), dict):
            with located(key):
                merged[key] = _merged(merged[key], value, below)
        else:
            merged[key] = value
    return merged
