"""Takes a server's key out of a command line's words, before they are stored or shown."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from strands_robots.evaluation.references import split_options
from strands_robots.providers.servers.address import KEY_OPTION, URL


def hide_key(policy: str) -> str:
    """`--policy` with no key in its URL or among its options."""
    name, pairs = split_options(policy)
    return ":".join([_bare_url(name), *_hide_in_options(pairs)])


def without_key(setup: Mapping[str, Any]) -> dict[str, Any]:
    """No trace of the key stays, so a run resumes with a new one."""
    return {**setup, "policy": hide_key(setup["policy"]), "policy_option": _hide_in_options(setup["policy_option"])}


def _hide_in_options(pairs: Iterable[object]) -> list[str]:
    return [_bare_url(pair) for pair in map(str, pairs) if not pair.startswith(f"{KEY_OPTION}=")]


def _bare_url(text: str) -> str:
    url = URL.search(text)
    return f"{text[: url.end('scheme')]}://{text[url.start('host') :]}" if url else text
