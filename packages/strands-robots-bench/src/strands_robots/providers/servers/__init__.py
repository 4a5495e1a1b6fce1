"""Policies that run behind a server. `policy` is where to start. Only `address` works without the `servers` extra."""

from __future__ import annotations

from typing import TYPE_CHECKING

from strands_robots.core.errors import missing_package

if TYPE_CHECKING:
    from strands_robots.providers.servers.policy import ServerPolicy

SCHEMES = ("openpi", "groot", "vla-eval")


def policy_class() -> type[ServerPolicy]:
    """The provider of every scheme."""
    try:
        from strands_robots.providers.servers.policy import ServerPolicy
    except ModuleNotFoundError as error:
        raise missing_package("A policy server", "strands-robots-bench[servers]") from error
    return ServerPolicy
