"""Reads a URDF, expands xacro, and finds the files that it refers to."""

from __future__ import annotations

import contextlib
import io
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from strands_robots.core.errors import ArgumentError, describe_error

Element = ElementTree.Element

_SEARCH_VARIABLES = ("STRANDS_ASSETS_DIR", "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
_xacro_lock = threading.Lock()  # the library keeps its state in globals


def read_urdf(path: Path, includes: list[Path] | None = None) -> Element | None:
    """The `<robot>` element, expanded; None if the file is MJCF. `includes` gets the files that xacro read."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        if path.suffix.lower() in (".xml", ".mjcf"):
            return None  # MuJoCo's own parser is more lenient, and explains itself
        raise ArgumentError(f"not an MJCF or URDF file ({error}).") from None
    if root.tag != "robot":
        return None
    return ElementTree.fromstring(_expand(path, [] if includes is None else includes)) if is_xacro(root) else root


def is_xacro(root: Element) -> bool:
    """Whether a document has macros or expressions."""
    values = (value for element in root.iter() for value in element.attrib.values())
    return any("xacro" in element.tag for element in root.iter()) or any("${" in v or "$(" in v for v in values)


def _expand(path: Path, includes: list[Path]) -> str:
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
            includes += map(Path, xacro.all_includes)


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


def referred_path(reference: str, urdf: Path) -> Path:
    """Where a `package://`, `file://` or relative reference points."""
    scheme, _, rest = reference.replace("\\", "/").rpartition("://")
    if scheme in ("package", "model"):
        package, _, inside = rest.partition("/")
        return find_package(package, urdf) / inside
    return urdf.parent / rest


def find_file(reference: str, urdf: Path) -> Path:
    """The file behind a reference."""
    if not (found := referred_path(reference, urdf)).is_file():
        raise ArgumentError(f"{reference} is not at {os.path.normpath(found)}. Put it there, or mend the reference.")
    return found


def referred_files(robot: Element, urdf: Path) -> Iterator[Path]:
    """Where a document's meshes would be, and the manifests by which their packages may be found."""
    yield from (folder / "package.xml" for folder in urdf.absolute().parents)
    for mesh in robot.iter("mesh"):
        with contextlib.suppress(ArgumentError):  # a visual's package may be missing
            yield referred_path(mesh.get("filename", ""), urdf)
