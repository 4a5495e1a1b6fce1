"""Pairs a network's weights with their layout."""

from __future__ import annotations

import os
import re
from pathlib import Path

from strands_robots.core.datafile import file_sha256
from strands_robots.core.errors import ArgumentError
from strands_robots.providers.onnx.layout import Layout

_LAYOUT_SUFFIXES = (".yaml", ".yml", ".json")
_KNOWN_LAYOUTS = Path(__file__).parent / "layouts"
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
"""In Protocol Buffers: the key `location` of a tensor's `external_data`, and then the length of its value."""


def locate(path: Path) -> tuple[Path, Layout]:
    """From a folder, the weights or the layout. Published weights with no layout are known by their hash."""
    if not path.exists():
        raise ArgumentError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in _LAYOUT_SUFFIXES and path.is_file():
        layout = Layout(path)
        weights = path.parent / layout.model.as_posix() if layout.model else path.with_suffix(".onnx")
        if not weights.is_file():
            raise ArgumentError(f"{path}: its weights, {weights}, are missing. Name them with the key 'model'.")
    else:
        weights = _only_network(path) if path.is_dir() else path
        beside = next(filter(Path.is_file, map(weights.with_suffix, _LAYOUT_SUFFIXES)), None)
        layout = Layout(beside) if beside else _known_layout(weights)
        if layout.model and (weights.parent / layout.model).resolve() != weights.resolve():
            raise ArgumentError(f"{beside}: it is the layout of {layout.model}, not of {weights.name}.")
    if layout.sha256 and layout.sha256 != file_sha256(weights):
        raise ArgumentError(f"{weights}: its SHA-256 is not the one that the layout states.")
    return weights, layout


def network_files(path: Path) -> list[Path]:
    """The network that `path` stands for, and the files in which it says that its tensors are."""
    weights, _ = locate(path)
    content = weights.read_bytes()
    locations = {content[key.end() : key.end() + key[1][0]] for key in _LOCATION.finditer(content)}
    return [weights, *(weights.parent / os.fsdecode(location) for location in locations if b"\0" not in location)]


def _only_network(folder: Path) -> Path:
    networks = sorted(path for path in folder.glob("*.onnx") if not path.name.startswith("."))
    if len(networks) != 1:
        found = ", ".join(path.name for path in networks) or "none"
        raise ArgumentError(f"{folder}: a policy folder must hold one .onnx file. Found: {found}.")
    return networks[0]


def _known_layout(weights: Path) -> Layout:
    digest = file_sha256(weights)
    for layout in map(Layout, sorted(_KNOWN_LAYOUTS.glob("*.yaml"))):
        if layout.sha256 == digest:
            return layout
    raise ArgumentError(
        f"{weights}: no layout says what this network reads and writes. Put one in {weights.with_suffix('.yaml')}; "
        f"there are examples in {_KNOWN_LAYOUTS}."
    )
