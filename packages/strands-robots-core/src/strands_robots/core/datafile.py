"""Reads the YAML and JSON files that users write. They are data: loading one runs no code."""

from __future__ import annotations

import contextlib
import copy
import functools
import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from strands_robots.core.errors import ArgumentError

MAX_BYTES = 256 * 1024
MAX_DEPTH = 64
MAX_VALUES = 100_000

_SMALL = 8 * 1024  # bytes


@contextlib.contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file name or a key in front of any `ArgumentError` raised inside."""
    try:
        yield
    except ArgumentError as error:
        raise type(error)(f"{place}: {error}", **error.details) from None


def read_data(path: Path, list_tags: Collection[str] = ()) -> Any:
    """Parse a `.json` file as JSON and any other as YAML 1.2. Duplicate keys are refused.

    A YAML sequence with one of `list_tags` is read as a plain list. Any other tag of Python's is refused.
    """
    from ruamel.yaml.error import YAMLError

    with located(path):
        try:
            with path.open("rb") as file:
                raw = file.read(MAX_BYTES + 1)
        except OSError as error:
            raise ArgumentError(f"cannot read the file ({error.strerror}).") from None
        if len(raw) > MAX_BYTES:
            raise ArgumentError(f"the file is larger than the limit of {MAX_BYTES // 1024} KiB.")
        try:
            if path.suffix.lower() == ".json":
                return json.loads(raw, object_pairs_hook=_without_duplicates)
            if len(raw) <= _SMALL and b"*" not in raw:  # it has no alias, so it is safe to build before it is counted
                return copy.deepcopy(_load_small(raw, tuple(list_tags)))
            _check_expansion(_safe_yaml(list_tags).parse(raw))
            return _safe_yaml(list_tags).load(raw)
        except RecursionError:
            raise ArgumentError(f"nested more than {MAX_DEPTH} levels deep.") from None
        except (YAMLError, ValueError, TypeError) as error:
            raise ArgumentError(_explain(error)) from None


@functools.lru_cache(maxsize=64)
def _load_small(raw: bytes, list_tags: tuple[str, ...]) -> Any:
    """Kept by content, since the tasks of a suite all read the spec that they extend."""
    data = _safe_yaml(list_tags).load(raw)
    check_size(data)
    return data


def _safe_yaml(list_tags: Collection[str]) -> Any:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor

    class Constructor(SafeConstructor):
        """A tag is added to a class, and this one serves one file."""

    for tag in list_tags:
        Constructor.add_constructor(tag, SafeConstructor.construct_yaml_seq)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = Constructor
    return yaml


def check_size(value: object) -> None:
    """Refuse lists and mappings past the limits, such as one that contains itself."""
    pending = [(value, 0)]
    count = 0
    while pending:
        item, depth = pending.pop()
        if isinstance(item, dict):
            item = list(item.values())
        children = item if isinstance(item, list | tuple) else ()
        count += len(children)
        _check_limits(depth, count)
        pending += [(child, depth + 1) for child in children]


def _check_limits(depth: int, count: int) -> None:
    if depth > MAX_DEPTH:
        raise ArgumentError(f"nested more than {MAX_DEPTH} levels deep.")
    if count > MAX_VALUES:
        raise ArgumentError(f"holds more than {MAX_VALUES:,} values, counting each use of an alias.")


def _explain(error: Exception) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return " ".join(str(error).split())
    return f"line {mark.line + 1}, column {mark.column + 1}: {getattr(error, 'problem', '')}."


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result:
            raise ArgumentError(f"found duplicate key {key!r}.")
        result[key] = value
    return result


def _check_expansion(events: Iterator[Any]) -> None:
    """Count values as if every alias were written out, before anything is built."""
    from ruamel.yaml.events import AliasEvent, CollectionEndEvent, CollectionStartEvent

    total = 0
    sizes = dict[str | None, int]()
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MAX_VALUES  # an alias to a list from inside it has no end
        elif isinstance(event, CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        total += sizes.get(event.anchor, 1) if isinstance(event, AliasEvent) else 1
        _check_limits(len(opened), total)


def require_version(path: Path, found: object, known: int) -> None:
    """Refuse a file of ours whose `format_version` is not the one that this release reads."""
    if found != known:
        raise ArgumentError(f"{path}: a later strands-robots wrote it. Upgrade to read it.")


def file_sha256(path: Path) -> str:
    """In hexadecimal."""
    import hashlib  # it loads OpenSSL, which importing core should not wait for

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
