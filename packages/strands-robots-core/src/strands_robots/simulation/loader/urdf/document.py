"""Reads a URDF, expands xacro, and finds the files that it refers to."""

from __future__ import annotations

import contextlib
import io
import os
import threading
from pathlib import Path
from xml.etree import ElementTree

from strands_robots.core.errors import ArgumentError, describe_error

Element = ElementTree.Element

_SEARCH_VARIABLES = ("STRANDS_ASSETS_DIR", "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
_xacro_lock = threading.Lock()  # the library keeps its state in globals


def read_urdf(path: Path) -> Element | None:
    """The `<robot>` element, expanded; None if the file is MJCF."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        if path.suffix.lower() in (".xml", ".mjcf"):
            return None  # MuJoCo's own parser is more lenient, and explains itself
        raise ArgumentError(f"not an MJCF or URDF file ({error}).") from None
    if root.tag != "robot":
        return None
    values = (value for element in root.iter() for value in element.attrib.values())
    if any("xacro" in element.tag for element in root.iter()) or any("${" in v or "$(" in v for v in values):
        return ElementTree.fromstring(_expand(path))
    return root


def _expand(path: Path) -> str:
    import xacro
    from xacro import substitution_args

    with _xacro_lock, contextlib.redirect_stderr(io.StringIO()):
        finder = substitution_args._eval_find  # it would ask ROS, which need not be installed
        substitution_args._eval_find = lambda package: str(find_package(package, path))
        try:
            return str(xacro.process_file(str(path)).toxml())
        except Exception as error:
            raise ArgumentError(f"its xacro cannot be expanded. {describe_error(error)}") from None
        finally:
            substitution_args._eval_find = finder


def find_package(name: str, near: Path) -> Path:
    """A ROS package's folder: above the file, beside a folder above it, or on one of the search paths."""
    for folder in near.absolute().parents:
        if folder.name == name or _package_name(folder) == name:
            return folder
    listed = (entry for variable in _SEARCH_VARIABLES for entry in os.environ.get(variable, "").split(os.pathsep))
    for root in (*near.absolute().parents, *map(Path, filter(None, listed))):
        for folder in (root / name, root / "share" / name, *([root] if root.name == name else [])):
            if folder.is_dir():
                return folder
    raise ArgumentError(f"the package {name!r} was not found. Put it beside this file's own, or in STRANDS_ASSETS_DIR.")


def _package_name(folder: Path) -> str | None:
    try:
        return (ElementTree.parse(folder / "package.xml").findtext("name") or "").strip()
    except (OSError, ElementTree.ParseError):
        return None


def find_file(reference: str, urdf: Path) -> Path:
    """The file behind a `package://`, `file://` or relative reference."""
    scheme, _, rest = reference.replace("\\", "/").rpartition("://")
    if scheme in ("package", "model"):
        package, _, inside = rest.partition("/")
        found = find_package(package, urdf) / inside
    else:
        found = urdf.parent / rest
    if not found.is_file():
        raise ArgumentError(f"{reference} is not at {os.path.normpath(found)}. Put it there, or mend the reference.")
    return found
