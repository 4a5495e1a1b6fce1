"""Pairs a network's weights with their layout."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from strands_robots.core.datafile import file_sha256, located, read_data
from strands_robots.core.errors import ArgumentError
from strands_robots.providers.onnx import unitree
from strands_robots.providers.onnx.layout import Layout

_LAYOUT_SUFFIXES = (".yaml", ".yml", ".json")
_KNOWN_LAYOUTS = Path(__file__).parent / "layouts"
_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")
"""In Protocol Buffers: the key `location` of a tensor's `external_data`, and then the length of its value."""


class Files(NamedTuple):
    """What a path stands for."""

    weights: Path
    layout: Layout | None = None
    """None if no file has one. The network's metadata may."""
    layout_file: Path | None = None
    """None unless it is the user's."""


def locate(path: Path) -> Files:
    """From a folder, the weights or the layout. Published weights with no layout are known by their hash."""
    if not path.exists():
        raise ArgumentError(f"{path}: there is no such file or folder.")
    if path.suffix.lower() in _LAYOUT_SUFFIXES and path.is_file():
        files = _from_layout(path)
    else:
        files = _from_weights(_only_network(path) if path.is_dir() else path)
    if files.layout and files.layout.sha256 and files.layout.sha256 != file_sha256(files.weights):
        raise ArgumentError(f"{files.weights}: its SHA-256 is not the one that the layout states.")
    return files


def read_layout(path: Path) -> Layout:
    """One of ours, or Unitree's `deploy.yaml`."""
    data = read_data(path, unitree.LIST_TAGS)
    with located(path):
        return unitree.DeployLayout(data) if unitree.is_deploy_file(data) else Layout(data)


def network_files(path: Path) -> list[Path]:
    """The network that `path` stands for, its layout, and the files in which it says that its tensors are."""
    weights, _, layout_file = locate(path)
    content = weights.read_bytes()
    locations = {content[key.end() : key.end() + key[1][0]] for key in _LOCATION.finditer(content)}
    tensors = [weights.parent / os.fsdecode(location) for location in locations if b"\0" not in location]
    return [weights, *tensors, *filter(None, [layout_file])]


def how_to_add_layout(weights: Path) -> str:
    """The end of a message."""
    return f"Put a layout in {weights.with_suffix('.yaml')}; there are examples in {_KNOWN_LAYOUTS}."


def _from_layout(path: Path) -> Files:
    layout = read_layout(path)
    if isinstance(layout, unitree.DeployLayout):
        folder = _folder_of(path)
        return Files(_only_network(folder.parent if folder.name == "params" else folder), layout, path)
    weights = path.parent / layout.model.as_posix() if layout.model else path.with_suffix(".onnx")
    if not weights.is_file():
        raise ArgumentError(f"{path}: its weights, {weights}, are missing. Name them with the key 'model'.")
    return Files(weights, layout, path)


def _from_weights(weights: Path) -> Files:
    layout_file = next(filter(Path.is_file, map(weights.with_suffix, _LAYOUT_SUFFIXES)), None)
    if not layout_file and (known := _known_layout(weights)):
        return Files(weights, known)
    layout_file = layout_file or _deploy_file(weights)
    if not layout_file:
        return Files(weights)
    layout = read_layout(layout_file)
    if layout.model and (layout_file.parent / layout.model).resolve() != weights.resolve():
        raise ArgumentError(f"{layout_file}: it is the layout of {layout.model}, not of {weights.name}.")
    return Files(weights, layout, layout_file)


def _folder_of(file: Path) -> Path:
    """With a name, even if the path has none for it. A link is not followed."""
    return Path(os.path.abspath(file)).parent  # noqa: PTH100


def _deploy_file(weights: Path) -> Path | None:
    """Unitree's repositories have `exported/policy.onnx` and `params/deploy.yaml`."""
    folder = _folder_of(weights)
    run = folder.parent if folder.name == "exported" else folder
    return next(filter(Path.is_file, [folder / "deploy.yaml", run / "params/deploy.yaml"]), None)


def _only_network(folder: Path) -> Path:
    networks = _networks_in(folder) or _networks_in(folder / "exported")
    if len(networks) != 1:
        found = ", ".join(path.name for path in networks) or "none"
        raise ArgumentError(f"{folder}: a policy folder must hold one .onnx file. Found: {found}.")
    return networks[0]


def _networks_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.onnx") if not path.name.startswith("."))


def _known_layout(weights: Path) -> Layout | None:
    digest = file_sha256(weights)
    layouts = map(read_layout, sorted(_KNOWN_LAYOUTS.glob("*.yaml")))
    return next((layout for layout in layouts if layout.sha256 == digest), None)
