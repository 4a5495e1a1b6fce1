"""Keeps the files that a model names, and the files that those refer to, inside the owner's folders."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from strands_robots.core import checks
from strands_robots.core.datafile import located, read_data
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.meshes import mesh_files
from strands_robots.engine.loader.urdf.document import is_xacro, parse_urdf
from strands_robots.engine.loader.urdf.paths import package_manifests, referred_assets, referred_path
from strands_robots.simulation.benchmark_spec import file_references, is_file_reference
from strands_robots.simulation.model_registry import canonical_name, list_models

_MJCF_FOLDERS = ("assetdir", "meshdir", "texturedir")


class Folders:
    """Where files may be read or written. A relative path starts at the first folder, and links are followed."""

    def __init__(self, verb: str, folders: Iterable[str | os.PathLike[str]]) -> None:
        self._verb = verb
        self.roots = [checks.path(f"A folder to {verb}", folder).resolve() for folder in folders]

    def admit(self, value: object) -> Path:
        """The real path, which must be inside."""
        if not self.roots:
            raise ArgumentError(f"This tool may {self._verb} no files.")
        path = Path(os.path.realpath(self.roots[0] / checks.path("A path", value)))
        if not any(path.is_relative_to(root) for root in self.roots):
            raise ArgumentError(f"This tool may {self._verb} files only under {', '.join(map(str, self.roots))}.")
        return path

    def admit_folder(self, value: object) -> Path:
        """A folder in which no link, at any depth, leads outside."""
        folder = self.admit(value)
        pending = [folder]
        seen = {folder}
        while pending:
            for parent, folders, files in os.walk(pending.pop()):
                links = filter(Path.is_symlink, (Path(parent, name) for name in (*folders, *files)))
                targets = set(map(self.admit, links)) - seen
                seen |= targets
                pending += targets
        return folder

    def admit_video(self, value: object) -> Path:
        """A video's path. Episodes' files go beside it, and each that is there must be inside, and a video of ours."""
        path = self.admit(value)
        self._admit_replacing(self.admit(path.parent), rf"{re.escape(path.stem)}(_ep\d+)?{re.escape(path.suffix)}")
        return path

    def admit_camera_videos(self, output_dir: object, name: object) -> Path:
        """The folder of `start_cameras_recording`, by default the first. With no name, the files' names are new."""
        folder = self.admit("." if output_dir is None else output_dir)
        if name is not None:
            self._admit_replacing(folder, rf"{re.escape(checks.name('name', name))}__.*\.mp4")
        return folder

    def _admit_replacing(self, folder: Path, pattern: str) -> None:
        """Each file there whose name matches must be inside, and a video of ours."""
        from strands_robots.providers.mp4 import is_ours

        written = re.compile(pattern, re.IGNORECASE)
        for existing in folder.glob("*"):
            if written.fullmatch(existing.name) and self.admit(existing).exists() and not is_ours(existing):
                raise ArgumentError(f"{existing} is there, and strands-robots did not write it. Choose another name.")

    def admit_model(self, value: object) -> Path:
        """An MJCF or URDF file, with all that it refers to. A spec opens a link by its own name, so both count."""
        real = self.admit(value)
        for path in {real, self.roots[0] / checks.path("A path", value)}:
            robot = _parse_urdf(path)
            if robot is None:
                self._admit_mjcf(path)
            else:
                self._admit_urdf(robot, path)
        return real

    def _admit_urdf(self, robot: ElementTree.Element, path: Path) -> None:
        """Its meshes with their companions, and its textures, where the loader will look for them."""
        if is_xacro(robot):
            raise ArgumentError(f"{path}: xacro evaluates expressions, so this tool takes only plain URDF and MJCF.")
        for asset in referred_assets(robot, path):
            self.admit(asset)
        for manifest in package_manifests(path):
            if any(map(manifest.is_relative_to, self.roots)):  # one above them is the owner's, and gives only a name
                self.admit(manifest)

    def _admit_mjcf(self, main: Path) -> None:
        """Every file that it could refer to, under any of its asset folders."""
        pending = [main]
        seen = {main}
        folders = {main.parent}
        references = set[str]()
        while pending:
            path = pending.pop()
            elements = list(_parse(path).iter())
            folders |= {
                path.parent,
                *(main.parent / e.attrib[key] for e in elements for key in _MJCF_FOLDERS if key in e.attrib),
            }
            references |= {text for e in elements for key, text in e.attrib.items() if key.startswith("file")}
            nested = {e.attrib.get("file") for e in elements if e.tag in ("include", "model")}
            for text in references:
                for target in map(self.admit, _targets(text, folders, main)):
                    if text in nested and target.is_file() and target not in seen:
                        seen.add(target)
                        pending.append(target)

    def admit_mesh(self, value: object) -> Path:
        """A mesh file, with the materials, textures and buffers that it refers to."""
        path = self.admit(value)
        for companion in mesh_files(path):
            self.admit(companion)
        return path

    def _admitters(self) -> dict[str, Callable[[object], Path]]:
        """By the key under which a spec or `add_object` names a file."""
        models = dict.fromkeys(("scene", "model_path"), self.admit_model)
        return {**models, "mesh_path": self.admit_mesh, "texture": self.admit}

    def admit_benchmark(self, value: object) -> Path:
        """A spec file, with those that it extends, and all their scenes, models, meshes and textures."""
        path = self.admit(value)
        seen = []
        pending: Path | None = path
        while pending and self.admit(pending) not in seen:
            seen.append(self.admit(pending))
            spec = checks.mapping("The file", read_data(pending))
            for holder, key in file_references(spec):
                self._admitters()[key](pending.parent / checks.path(key, holder[key]))
            if "default_robot" in spec:
                known_model(spec["default_robot"])
            parent = checks.text("extends", spec.get("extends", ""))
            pending = pending.parent / checks.path("extends", parent) if is_file_reference(parent) else None
        return path

    def admit_object(self, fields: dict[str, Any]) -> None:
        """Put real paths in place of an object's model, mesh and texture."""
        if isinstance(fields.get("material"), dict):
            fields["material"] = dict(fields["material"])
        for holder, key in ((fields, "model_path"), (fields, "mesh_path"), (fields.get("material"), "texture")):
            if isinstance(holder, dict) and holder.get(key) is not None:
                holder[key] = str(self._admitters()[key](holder[key]))


def known_model(name: object) -> None:
    """A robot's name could be a path too, so only listed ones pass."""
    listed = {canonical_name(model): model for model in list_models()}
    if not re.fullmatch(r"[\w-]+", checks.name("The robot", name)) or canonical_name(str(name)) not in listed:
        checks.choice("robot model", name, list(listed.values()))


def _parse_urdf(path: Path) -> ElementTree.Element | None:
    with located(path):
        try:
            return parse_urdf(path)
        except OSError as error:
            raise ArgumentError(f"cannot read the file ({error.strerror}).") from None


def _parse(path: Path) -> Any:
    try:
        return ElementTree.parse(path).getroot()
    except (OSError, ElementTree.ParseError) as error:
        raise ArgumentError(f"{path}: it cannot be read as XML ({error}).") from None


def _targets(text: str, folders: set[Path], main: Path) -> Iterator[Path]:
    if "://" in text:
        yield referred_path(text, main)
    yield from (folder / text.replace("\\", "/") for folder in folders)
