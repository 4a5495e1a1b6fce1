"""The result envelope, and the one boundary where exceptions turn into it."""

from __future__ import annotations

import functools
import io
from collections.abc import Callable
from typing import Any, ParamSpec

from strands_robots.core.errors import DivergenceError, StateError, StrandsRobotsError
from strands_robots.simulation.capabilities import CapabilityNotSupported, unsupported_result

Result = dict[str, Any]
"""`{"status": "success" | "error", "content": [{"text": ...}, {"json": ...}]}`"""

P = ParamSpec("P")


def success(text: str, facts: dict[str, Any] | None = None) -> Result:
    """A success result, with a `json` block if there are facts."""
    return {"status": "success", "content": [{"text": text}, {"json": facts}] if facts else [{"text": text}]}


def failure(text: str, facts: dict[str, Any] | None = None) -> Result:
    """An error result, with a `json` block if there are facts."""
    return success(text, facts) | {"status": "error"}


def with_png(result: Result, pixels: Any) -> Result:
    """A result with an `image` block after its text, from grey or RGB bytes."""
    from PIL import Image

    png = io.BytesIO()
    Image.fromarray(pixels).save(png, format="png")
    text, *rest = result["content"]
    return result | {"content": [text, {"image": {"format": "png", "source": {"bytes": png.getvalue()}}}, *rest]}


def result_json(result: Result) -> dict[str, Any]:
    """A result's `json` block; empty if it has none.

    Args:
        result: What a member of an engine returned.
    """
    for block in result.get("content", ()):
        if "json" in block:
            facts: dict[str, Any] = block["json"]
            return facts
    return {}


def result_text(result: Result) -> str:
    """A result's text blocks, joined.

    Args:
        result: What a member of an engine returned.
    """
    return "\n".join(block["text"] for block in result.get("content", ()) if "text" in block)


def unwrap(result: Result) -> dict[str, Any]:
    """The `json` block of a success. An error result is raised as a `StateError`.

    Args:
        result: What a member of an engine returned.
    """
    facts = result_json(result)
    if result["status"] != "success":
        error = (DivergenceError if facts.get("diverged") else StateError)(result_text(result))
        error.details = facts
        raise error
    return facts


def enveloped(method: Callable[P, Result]) -> Callable[P, Result]:
    """Make an engine's method return our exceptions as error results."""

    @functools.wraps(method)
    def boundary(*args: P.args, **kwargs: P.kwargs) -> Result:
        try:
            return method(*args, **kwargs)
        except StrandsRobotsError as error:
            return failure(str(error), error.details)
        except CapabilityNotSupported as error:
            return unsupported_result(error.capability, error.member, type(args[0]).__name__)

    return boundary
