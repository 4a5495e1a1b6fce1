"""Finds an interface by its name or its file."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from strands_robots.core import checks
from strands_robots.core.datafile import check_size, located, read_data
from strands_robots.core.errors import unknown_name
from strands_robots.interfaces._model import Interface

InterfaceLike = str | os.PathLike[str] | Mapping[str, Any] | Interface
"""A preset's name, a YAML or JSON file, what such a file holds, or an `Interface`."""

_PRESETS = Path(__file__).parent / "presets"


def list_interfaces() -> list[str]:
    """The presets' names, sorted."""
    return sorted(path.stem for path in _PRESETS.glob("*.yaml"))


def load_interface(interface: InterfaceLike) -> Interface:
    """Read and check an interface.

    Args:
        interface: A preset's name, a YAML or JSON file, or a mapping with the keys of such a file.
    """
    if isinstance(interface, Interface):
        return interface
    if isinstance(interface, Mapping):
        check_size(dict(interface))
        return Interface.parse(_extended(interface))
    if isinstance(interface, str) and interface in list_interfaces():
        return Interface.parse(_preset(interface))
    if not isinstance(interface, str | os.PathLike):
        raise checks.refuse("interface", "a preset's name, a file or a mapping", interface)
    path = checks.path("interface", interface)
    if isinstance(interface, str) and path.name == interface and not path.suffix and not path.exists():
        raise unknown_name("interface", interface, list_interfaces(), "It may also be a YAML or JSON file.")
    stated = read_data(path)
    with located(path):
        return Interface.parse(_extended({"name": path.stem} | checks.mapping("An interface", stated)))


@functools.cache
def _preset(name: str) -> dict[str, Any]:
    return _extended(read_data(_PRESETS / f"{name}.yaml")) | {"name": name}


def _extended(stated: Mapping[str, Any]) -> dict[str, Any]:
    """With the keys of the preset that it `extends`, but for those that it has itself."""
    own = dict(stated)
    if "extends" not in own:
        return own
    base = checks.choice("extends", own.pop("extends"), list_interfaces())
    return _preset(base) | {"name": f"{base}, changed"} | own
