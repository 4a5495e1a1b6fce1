"""Copies what a policy is handed, so that no episode can change what another sees."""

from __future__ import annotations

import copy
import gc
import inspect
from collections.abc import Mapping
from typing import Any

from strands_robots.core.errors import ArgumentError, describe_error, show

_IMMUTABLE = (str, int, float, bool)


def copy_goal(goal: Mapping[str, Any]) -> dict[str, Any]:
    """A goal for one episode."""
    try:
        return {key: value if type(value) in _IMMUTABLE else copy.deepcopy(value) for key, value in goal.items()}
    except Exception as error:  # any object may refuse, in its own way
        raise ArgumentError(
            f"Each episode gets its own copy of the goal, which cannot be copied ({describe_error(error)}). "
            "Pass what episodes are to share in policy_config, not in policy_kwargs."
        ) from error


def copy_options(options: Mapping[str, Any]) -> dict[str, Any]:
    """A policy's options for one of several instances."""
    return {key: _copy_option(key, value) for key, value in options.items()}


def _copy_option(key: str, value: object) -> Any:
    copies: dict[int, Any] = {}
    try:
        [own] = copy.deepcopy([value], copies)
    except Exception as error:  # any object may refuse, in its own way
        raise _shared(key, describe_error(error)) from error
    for part in gc.get_referents(*copies.values()):
        if _has_hidden_state(part):
            raise _shared(key, f"{show(part)} may have a memory")
    return own


def _has_hidden_state(part: object) -> bool:
    """`deepcopy` passes closures and built-in methods on as they are, with whatever they hold."""
    if isinstance(part, tuple):  # it does the same with a tuple of such things
        return any(map(_has_hidden_state, part))
    if inspect.isfunction(part):
        return part.__closure__ is not None and part.__code__.co_freevars != ("__class__",)
    return inspect.isbuiltin(part) and part.__self__ is not None and not inspect.ismodule(part.__self__)


def _shared(key: str, cause: str) -> ArgumentError:
    return ArgumentError(
        f"With num_envs, each instance of the policy needs its own copy of the option {key!r}, which cannot be "
        f"copied ({cause}). Leave num_envs out, or give the policy a clone method."
    )
