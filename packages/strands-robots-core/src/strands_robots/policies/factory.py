"""Policies by provider name."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from strands_robots.core import checks, plugins
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.policies.base import Policy
from strands_robots.policies.function import as_policy
from strands_robots.policies.hold import HoldPolicy
from strands_robots.policies.mock import MockPolicy

Loader = Callable[[], type[Any]]
"""Returns a `Policy` subclass, or any class whose instances can be called with an observation."""

_ADDRESS_PARTS = {"host", "port", "api_token"}
_registered: dict[str, Loader] = {"mock": lambda: MockPolicy, "hold": lambda: HoldPolicy}


def _providers() -> dict[str, Loader]:
    return plugins.collect("strands_robots_policies") | _registered


def list_providers() -> list[str]:
    """Every provider name and alias, sorted."""
    return sorted(_providers())


def register_policy(name: str, loader: Loader, aliases: list[str] | None = None, *, overwrite: bool = False) -> None:
    """Add a provider.

    Args:
        name: What `policy_provider` and `--policy` are to call it.
        loader: Returns the class. It is called on first use.
        aliases: Other names for it.
        overwrite: Whether to take a name that is in use.
    """
    if isinstance(loader, type) or not callable(loader):
        raise TypeError("loader must be a function that returns the policy class, such as `lambda: MyPolicy`.")
    names = [checks.name("name", name), *checks.names("aliases", aliases or [])]
    if not overwrite and (taken := [n for n in names if n in _providers()]):
        raise ArgumentError(f"The policy provider {taken[0]!r} exists. Pass overwrite=True to replace it.")
    _registered.update(dict.fromkeys(names, loader))


def _name_in(provider: str) -> str:
    """Of a URL, only the scheme may go in a message: the rest may hold a key."""
    return checks.name("provider", provider).partition("://")[0]


def provider_class(provider: str) -> type[Any]:
    """The class behind a name, or behind a URL's scheme."""
    name = _name_in(provider)
    loader = _registered.get(name) or _providers().get(name)
    if loader is None:
        raise unknown_name("policy provider", name, list_providers(), plugins.bench_hint())
    return loader()


def policy_builder(provider: str, options: Mapping[str, Any]) -> Callable[[], Policy]:
    """Import a provider and check the names of its options. What is returned builds the policy."""
    policy_class = provider_class(provider)
    if _name_in(provider) != provider:
        options = {"url": provider, **options}
    _check_options(_name_in(provider), policy_class, options)
    return lambda: as_policy(policy_class(**options))


def _check_options(name: str, policy_class: type[Any], options: Mapping[str, Any]) -> None:
    try:
        checks.keywords(f"policy {name!r}", policy_class, options)
    except ArgumentError as error:
        if options.keys() & _ADDRESS_PARTS and "url" in inspect.signature(policy_class).parameters:
            raise ArgumentError(f"{error} Name the server as policy_provider='{name}://HOST:PORT'.") from None
        raise


def create_policy(provider: str, /, **kwargs: Any) -> Policy:
    """Build a provider's policy.

    Args:
        provider: One of `list_providers()`, or a policy server's URL.
        **kwargs: For its constructor.
    """
    return policy_builder(provider, kwargs)()
