"""Loads plugins on first use. One that fails is logged and skipped; the others still work."""

from __future__ import annotations

import functools
import logging
from typing import TYPE_CHECKING, Any

from strands_robots.core.errors import describe_error

if TYPE_CHECKING:
    import pluggy

BENCH = "strands-robots-bench"
BENCH_HINT = f"More come with: pip install {BENCH}"

logger = logging.getLogger(__name__)

failures: dict[str, str] = {}
"""Why each skipped plugin was skipped, by its name."""


@functools.cache
def plugin_manager() -> pluggy.PluginManager:
    """The manager of the hooks in `strands_robots.core.hooks`. Its `register` adds a plugin at run time."""
    from importlib.metadata import entry_points

    import pluggy

    from strands_robots.core import hooks

    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    for entry in entry_points(group=hooks.PROJECT):
        try:
            manager.register(entry.load(), name=entry.value)
        except (Exception, SystemExit) as error:
            manager.unregister(name=entry.value)
            _skip(entry.value, error)
    return manager


def collect(hook: str) -> dict[str, Any]:
    """Merge what every plugin returns from a hook that gives things by name."""
    merged: dict[str, Any] = {}
    for implementation in getattr(plugin_manager().hook, hook).get_hookimpls():
        try:
            merged.update(implementation.function() or {})
        except Exception as error:
            _skip(implementation.plugin_name, error)
    return merged


def bench_hint() -> str:
    """How to install bench, where it is absent; for a message about a name that it might hold."""
    return "" if plugin_manager().has_plugin("strands_robots.benchmarks.plugin") else BENCH_HINT


def _skip(name: str, error: BaseException) -> None:
    if name not in failures:
        failures[name] = describe_error(error)
        logger.warning("Skipped the plugin %s: %s", name, failures[name])
