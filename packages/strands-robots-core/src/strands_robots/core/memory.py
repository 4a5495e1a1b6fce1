"""How much more memory this process may take."""

from __future__ import annotations

import contextlib
import math
import mmap
import sys
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By controller, for cgroups version 2 and 1: the limit, the use, and the part of the use that is idle cache."""


def resident_bytes() -> int | None:
    """The process's resident memory, where the system has /proc."""
    with contextlib.suppress(OSError):
        return _own_bytes(column=1)
    return None


def free_bytes() -> float:
    """The least that is left of the machine's memory, of `ulimit -v` and `-d`, and of a container's or a job's share.

    It is known on Linux only, and infinite elsewhere.
    """
    left = [math.inf]
    for limits in (_machine, _ulimits, _cgroups) if sys.platform == "linux" else ():
        with contextlib.suppress(OSError, KeyError):  # a sandbox may hide any of these
            left.extend(limits())
    return min(left)


def _own_bytes(column: int) -> int:
    return int(Path("/proc/self/statm").read_text().split()[column]) * mmap.PAGESIZE


def _counters(path: Path) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, path.read_text().splitlines())}


def _machine() -> Iterator[int]:
    yield _counters(Path("/proc/meminfo"))["MemAvailable:"] * 1024


def _ulimits() -> Iterator[int]:
    import resource

    for kind, column in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            yield limit - _own_bytes(column)


def _cgroups() -> Iterator[int]:
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_file, use_file, cache = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for folder in (_CGROUPS / controller / part for part in (own, *own.parents)):
            if (folder / limit_file).exists() and (limit := (folder / limit_file).read_text().strip()) != "max":
                used = int((folder / use_file).read_text()) - _counters(folder / "memory.stat").get(cache, 0)
                yield int(limit) - used
