"""Keeps two rollouts on this machine from using a server with memory at once."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Iterator

from filelock import FileLock, Timeout

from strands_robots.core.disk_cache import cache_root
from strands_robots.providers.servers.address import Server


@contextlib.contextmanager
def sole_use(server: Server, reason: str) -> Iterator[None]:
    """Raises if another of this user's rollouts has the server. Where nothing can be written, none is noticed."""
    place = f"{'localhost' if server.is_local else server.host.lower()}:{server.port}{server.path}"
    file = cache_root() / "servers" / f"{hashlib.sha256(place.encode()).hexdigest()[:16]}.lock"
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(FileLock(file, blocking=False, thread_local=False))
        except Timeout:
            raise server.error(f"is in use by another rollout on this machine, and {reason}.") from None
        except OSError:
            pass
        yield
