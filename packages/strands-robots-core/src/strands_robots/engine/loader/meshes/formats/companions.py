"""Finds the files that a mesh file names: materials, textures and buffers."""

from __future__ import annotations

import contextlib
import stat
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from strands_robots.engine.loader.meshes.mesh import Image

MAX_BYTES = 256 * 2**20


def read_bytes(path: Path) -> bytes:
    """A file's content, unless it is too large or is no plain file."""
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise ValueError(f"{path.name} is not a file")
    if status.st_size > MAX_BYTES:
        raise ValueError(f"{path.name} is larger than {MAX_BYTES // 2**20} MiB")
    return path.read_bytes()


def text_of(data: bytes) -> str:
    """These formats state no encoding. Their keywords are ASCII, and a name in another encoding is kept as it is."""
    return data.decode("utf-8-sig", "surrogateescape")


def read_image(path: Path) -> Image:
    """A texture. One that cannot be opened counts as missing, since it costs only the looks."""
    try:
        return Image(path.name, read_bytes(path))
    except (OSError, ValueError):
        return Image(path.name, None)


class Companions:
    """A reader opens files only through this, and only those that were looked for before it began."""

    def __init__(self, mesh: Path) -> None:
        self._folder = mesh.parent
        self._found: dict[tuple[str, str | None], Path] = {}
        self._images: dict[Path, Image] = {}

    def look_for(self, names: Iterable[str], named_in: str | None = None) -> None:
        """The names are relative to the mesh, or to the companion `named_in`."""
        folders = [self._found[named_in, None].parent, self._folder] if named_in else [self._folder]
        for name in dict.fromkeys(names):
            if path := next(filter(None, (_find(name, folder) for folder in folders)), None):
                self._found[name, named_in] = path

    def paths(self) -> list[Path]:
        """Those that were found."""
        return list(dict.fromkeys(self._found.values()))

    def contents(self) -> dict[tuple[str, str | None], Image]:
        """All that a reader can learn from them."""
        return {key: self.image(*key) for key in self._found}

    def read(self, name: str) -> bytes | None:
        """None if it is missing."""
        path = self._found.get((name, None))
        return None if path is None else read_bytes(path)

    def image(self, name: str, named_in: str | None = None) -> Image:
        """A texture, which may be missing."""
        path = self._found.get((name, named_in))
        if path is None:
            return Image(name, None)
        if path not in self._images:
            self._images[path] = read_image(path)
        return self._images[path]


def _find(name: str, folder: Path) -> Path | None:
    """Exporters write paths of the author's machine, where case may not have mattered."""
    written = PurePosixPath(name.replace("\\", "/"))
    for path in (folder / written, folder / written.name):
        with contextlib.suppress(OSError, ValueError):
            if path.is_file():
                return path
            alike = [other for other in path.parent.iterdir() if other.name.lower() == path.name.lower()]
            if len(alike) == 1 and alike[0].is_file():
                return alike[0]
    return None
