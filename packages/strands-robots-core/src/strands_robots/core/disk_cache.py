"""Remembers arrays that take long to compute, in the user's cache folder."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.core.files import whole_file

NamedArrays = dict[str, Any]


def cache_root() -> Path:
    """The user's folder for what may be made again. It may not exist yet."""
    import platformdirs

    return Path(os.environ.get("STRANDS_CACHE_DIR") or platformdirs.user_cache_dir("strands-robots"))


def remembered(folder: str, inputs: Sequence[bytes], compute: Callable[[], NamedArrays]) -> NamedArrays:
    """What `compute` gives, or what it gave for the same inputs. A cache that cannot be written costs only time.

    Args:
        folder: The name of the folder for this kind of result.
        inputs: All that the result depends on.
        compute: Makes it.
    """
    digest = hashlib.sha256()
    for part in inputs:
        digest.update(part)
    entry = cache_root() / folder / f"{digest.hexdigest()}.npz"
    arrays = read_arrays(entry)
    if arrays is None:
        arrays = compute()
        with contextlib.suppress(OSError):
            entry.parent.mkdir(parents=True, exist_ok=True)
            with whole_file(entry) as partial:
                np.savez(partial, **arrays)
    return arrays


def read_arrays(file: Path) -> NamedArrays | None:
    """An `.npz` file's arrays, or None if it is missing or damaged. Each array in it has a checksum."""
    with contextlib.suppress(Exception), file.open("rb") as stream, np.load(stream) as arrays:
        return dict(arrays)
    return None
