"""Finds the files behind a Python module by reading it, so the answer is the same in any process."""

from __future__ import annotations

import ast
import importlib.util
import os
import sys
import warnings
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path

from strands_robots.providers.lerobot.checkpoint import checkpoint_in

_DATA = frozenset(".pt .pth .ckpt .safetensors .onnx .npy .npz .pkl .msgpack .zip .yaml .yml .toml".split())  # noqa: SIM905
"""Weights and settings. Any other file that a policy names may be one that it writes."""


def module_files(module: str) -> set[Path]:
    """Its file; those that it imports from its own package or the working directory; and the data that they name.

    Our own modules are known by their version, so they have none.
    """
    package = module.partition(".")[0]
    if package == "strands_robots":
        return set()
    script = getattr(sys.modules[module], "__file__", None) if module == "__main__" else None
    spec = None if module == "__main__" else importlib.util.find_spec(package)
    homes = [Path(place).parent for place in places_of(spec)]

    def find(name: str) -> list[Path]:
        top = name.partition(".")[0]
        roots = homes if top == package else [] if top == "strands_robots" else [Path.cwd()]
        return [file for root in roots for file in _on_the_way(root, name)]

    found, waiting = set[Path](), [Path(script)] if script and Path(script).is_file() else find(module)
    while waiting:
        if (file := waiting.pop()) in found:
            continue
        found.add(file)
        for node in _nodes(file):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.update(_data(node.value, file.parent))
            elif isinstance(node, ast.Import):
                waiting += (own for alias in node.names for own in find(alias.name))
            elif isinstance(node, ast.ImportFrom) and node.level <= len(file.parents):
                for name in (f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names):
                    waiting += _on_the_way(file.parents[node.level - 1], name) if node.level else find(name)
    return found


def places_of(spec: ModuleSpec | None) -> list[str]:
    """A package's folders, or a module's file."""
    return list(spec.submodule_search_locations or filter(None, [spec.origin])) if spec else []


def _on_the_way(root: Path, name: str) -> Iterator[Path]:
    """The files that importing a dotted name from a folder runs."""
    for part in name.split("."):
        root /= part
        yield from filter(Path.is_file, (root / "__init__.py", root.with_name(f"{part}.py")))


def _nodes(file: Path) -> Iterator[ast.AST]:
    """A file that does not parse is never imported, or else says so itself."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.walk(ast.parse(file.read_bytes()))
    except (SyntaxError, ValueError, RecursionError):
        return iter(())


def _data(text: str, beside: Path) -> Iterator[Path]:
    for path in (folder / os.path.expanduser(text) for folder in (Path.cwd(), beside) if text.strip("./")):  # noqa: PTH111
        if path.suffix.lower() in _DATA and os.path.isfile(path):  # noqa: PTH113 (Path raises on a long name)
            yield path
        elif checkpoint := checkpoint_in(path):
            yield from (file for file in checkpoint.iterdir() if file.suffix in _DATA and file.is_file())
