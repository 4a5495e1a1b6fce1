"""The list of features, and the refusal."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import UnsupportedModelError, first_few

_MOST_PARTS_NAMED = 3
_TUNING = {"soft_contacts", "torsional_friction", "rolling_friction"}


class Use(NamedTuple):
    """One part of a model that uses a feature."""

    part: str
    is_tuning: bool = False
    """It only tunes MuJoCo's contacts for a robot's own link, so an engine may use its own contact model."""


Finder = Callable[[Any], Iterable[Use]]


class Feature(NamedTuple):
    """One feature."""

    description: str
    """What it is, in MJCF's words."""
    find: Finder
    """Takes a `mujoco.MjModel`, and gives the parts that use the feature."""


FEATURES: dict[str, Feature] = {}
"""Every feature, by name."""


def feature(find: Finder) -> Finder:
    """Make a function a feature, which takes its name and its docstring."""
    FEATURES[find.__name__] = Feature(" ".join((inspect.getdoc(find) or "").split()), find)
    return find


def label(model: Any, kind: str, index: int) -> str:
    """How a message names a part, such as `the joint 'hip'`."""
    name = getattr(model, kind)(index).name.removeprefix("/")  # an object's parts have that, until it is in a world
    return f"the {kind} {name!r}" if name else f"{kind} number {index}"


def parts(model: Any, kind: str, uses_it: Any) -> Iterator[Use]:
    """The parts of one kind whose rows of `uses_it` are not all zero."""
    for index in np.unique(np.nonzero(uses_it)[0]).tolist():
        yield Use(label(model, kind, index))


def newer(model: Any, field: str) -> Any:
    """A field that older versions of MuJoCo lack. There it is empty."""
    return getattr(model, field, np.empty(0))


def _lacking(model: Any, supported: Collection[str], *, is_tuning: bool) -> dict[str, str]:
    """For each feature that is used and not supported, words that name it and its parts."""
    for name in supported:
        checks.choice("feature in MODEL_FEATURES", name, FEATURES)
    found = {}
    for name in [name for name in FEATURES if name not in supported]:
        users = [use.part for use in FEATURES[name].find(model) if use.is_tuning == is_tuning]
        if users:
            found[name] = f"{name} ({first_few(users, _MOST_PARTS_NAMED)})"
    return found


def refuse_unsupported(model: Any, supported: Collection[str], engine: str) -> None:
    """Raise `UnsupportedModelError`, with the features and their parts, if a model uses any that an engine lacks.

    Args:
        model: A `mujoco.MjModel`.
        supported: The names of the features that the engine simulates.
        engine: The message's subject, such as `The physx backend`.
    """
    if found := _lacking(model, supported, is_tuning=False):
        raise UnsupportedModelError(f"{engine} cannot simulate {'; '.join(found.values())}.", features=list(found))


def used(model: Any, names: Collection[str]) -> dict[str, str]:
    """Those of some features that a model uses for more than tuning, each with words that name it and its parts.

    Args:
        model: A `mujoco.MjModel`.
        names: The features' names.
    """
    return _lacking(model, FEATURES.keys() - set(names), is_tuning=False)


def approximated(model: Any, supported: Collection[str]) -> list[str]:
    """The contact tuning of a robot's own links that an engine replaces with its own contact model.

    Its parts are tuned together, so an engine that lacks one of them replaces them all.

    Args:
        model: A `mujoco.MjModel`.
        supported: The names of the features that the engine simulates.
    """
    if set(supported) >= _TUNING:
        return []
    return list(_lacking(model, set(supported) - _TUNING, is_tuning=True).values())
