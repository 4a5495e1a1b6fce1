"""Finds the meshes and the textures that a URDF refers to."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.meshes import mesh_files

FOLDER_SETTINGS = ("assetdir", "meshdir", "texturedir", "strippath")
_SEARCH_VARIABLES = ("STRANDS_ASSETS_DIR", "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
_FOLDERS_ABOVE = 2  # a URDF in `urdf/` may give its paths from the package's folder, as PyBullet allows


class Assets:
    """The files of one URDF. `<mujoco><compiler>` may name their folders."""

    def __init__(self, robot: ElementTree.Element, urdf: Path) -> None:
        compiler = robot.find("mujoco/compiler")
        self._settings = {} if compiler is None else compiler.attrib
        self._urdf = urdf
        self._found: dict[tuple[str, str], Path] = {}

    def path(self, kind: str, reference: str) -> Path:
        """Where a `mesh` or a `texture` is, or else where it should be."""
        if (kind, reference) not in self._found:
            self._found[kind, reference] = self._look_for(kind, reference.strip().replace("\\", "/"))
        return self._found[kind, reference]

    def file(self, kind: str, reference: str) -> Path:
        """The same, which must be there."""
        if not reference.strip():
            raise ArgumentError(f"a <{kind}> has an empty filename.")
        if not _is_file(path := self.path(kind, reference)):
            raise ArgumentError(f"{reference} is not at {os.path.normpath(path)}. Put it there, or mend the reference.")
        return path

    def _look_for(self, kind: str, reference: str) -> Path:
        folder = self._settings.get(f"{kind}dir", self._settings.get("assetdir"))
        strips = self._settings.get("strippath") == "true"
        if folder is None and not strips:
            return referred_path(reference, self._urdf)
        start = self._urdf.parent / (folder or "").replace("\\", "/")
        by_name = start / reference.rpartition("/")[2]
        places = [by_name] if strips else [start / reference]
        with contextlib.suppress(ArgumentError):  # files that are written for MuJoCo come without their package
            places.append(referred_path(reference, self._urdf))
        if "strippath" not in self._settings:  # MuJoCo used to strip by default
            places.append(by_name)
        return _first_file(places)


def referred_path(reference: str, urdf: Path) -> Path:
    """Where a `package://`, `file://` or relative reference points."""
    scheme, _, rest = reference.replace("\\", "/").rpartition("://")
    if scheme not in ("", "file", "package", "model"):
        raise ArgumentError(f"{reference} is not a local file. Download it, and refer to the copy.")
    if scheme in ("package", "model"):
        package, _, inside = rest.lstrip("/").partition("/")
        folder = find_package(package, urdf)
        return _first_file([folder / inside, folder / unquote(inside)])
    folders = [urdf.absolute().parent, *_folders_above(urdf)[1 : 1 + _FOLDERS_ABOVE]]
    return _first_file([folder / name for folder in folders for name in (rest, unquote(rest))])


def _folders_above(file: Path) -> Sequence[Path]:
    """The nearest first. A path such as `tasks/../robot.urdf` is not in `tasks`."""
    return Path(os.path.normpath(file.absolute())).parents


def _is_file(path: Path) -> bool:
    """`Path.is_file` raises for a name that is too long."""
    return os.path.isfile(path)  # noqa: PTH113


def _first_file(places: list[Path]) -> Path:
    """Or else the first place. A name's case may be wrong, since Windows and macOS do not mind."""
    for place in filter(_is_file, places):
        return place
    for place in places:
        with contextlib.suppress(OSError):
            alike = [path for path in place.parent.iterdir() if path.name.lower() == place.name.lower()]
            if len(alike) == 1:
                return alike[0]
    return places[0]


def find_package(name: str, near: Path) -> Path:
    """A ROS package's folder: above the file, beside a folder above it, or on one of the search paths."""
    for folder in _folders_above(near):
        if folder.name == name or _package_name(folder) == name:
            return folder
    listed = (entry for variable in _SEARCH_VARIABLES for entry in os.environ.get(variable, "").split(os.pathsep))
    for root in (*_folders_above(near), *map(Path, filter(None, listed))):
        for folder in (root / name, root / "share" / name, *([root] if root.name == name else [])):
            if folder.is_dir():
                return folder
    raise ArgumentError(f"the package {name!r} was not found. Put it beside this file's own, or in STRANDS_ASSETS_DIR.")


def _package_name(folder: Path) -> str | None:
    try:
        return (ElementTree.parse(folder / "package.xml").findtext("name") or "").strip()
    except (OSError, ElementTree.ParseError):
        return None


def referred_assets(robot: ElementTree.Element, urdf: Path) -> Iterator[Path]:
    """Where a document's textures and meshes would be. A mesh comes before it is opened to find its companions."""
    assets = Assets(robot, urdf)
    references = ((e.tag, e.get("filename")) for e in robot.iter() if e.tag in ("mesh", "texture"))
    for kind, reference in dict.fromkeys(references):
        try:
            path = assets.path(kind, reference) if reference else None
        except ArgumentError:  # a visual's package may be missing
            continue
        if path is not None:
            yield path
            if kind == "mesh":
                yield from mesh_files(path)[1:]


def referred_files(robot: ElementTree.Element, urdf: Path) -> Iterator[Path]:
    """A document's assets, and the manifests by which their packages may be found."""
    yield from package_manifests(urdf)
    yield from referred_assets(robot, urdf)


def package_manifests(urdf: Path) -> list[Path]:
    """Those that `find_package` may read."""
    return [folder / "package.xml" for folder in _folders_above(urdf)]
