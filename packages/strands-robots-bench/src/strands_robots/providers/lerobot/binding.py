"""Matches a checkpoint's inputs and outputs to a robot, or to an interface on it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.policies import Observation
from strands_robots.providers.lerobot.cameras import CameraMatch
from strands_robots.providers.lerobot.offer import Column, Offer, last_word, object_column
from strands_robots.providers.lerobot.training import Training
from strands_robots.simulation.datasets import ACTION, ENVIRONMENT, STATE

_NAMES_CURE = (
    "Name the dataset that it was trained on with dataset=; or give state_keys, environment_keys or action_keys; "
    "or pass positional=true to bind by order."
)
_UNITS_CURE = "Give the --interface that states its units."
_OTHER_UNITS = 2
"""Values this many times beyond what a column can be are in other units. Hardware does overshoot a model's limits."""


class Binding:
    """Making one raises, with every key that does not fit."""

    def __init__(
        self, training: Training, cameras: Mapping[str, str | None], offer: Offer, *, positional: bool, stretch: bool
    ) -> None:
        self._training = training
        self._offer = offer
        self._positional = positional
        self._faults: list[str] = []
        self._cures: set[str] = set()
        self.by_position = False
        self.actions = [column.key for column in self._match(ACTION, offer.actions, offer.orders_actions)]
        self._vectors = {key: self._match_input(key) for key in training.vectors if key != ACTION}
        images = CameraMatch(training, cameras, offer, positional=positional, stretch=stretch)
        if faults := [*self._faults, *images.faults]:
            cures = "".join(f" {cure}" for cure in sorted(self._cures))
            raise ArgumentError(f"The checkpoint does not fit {offer.owner}: {'; '.join(faults)}.{cures}")
        self.cameras = images.cameras
        self.by_position |= images.by_position
        objects = list(dict.fromkeys(column.key for column in self._vectors.get(ENVIRONMENT, ())))
        poses = (key.removeprefix("body.") for key in objects if key.startswith("body."))
        self.bodies = list(dict.fromkeys(pose.rpartition(".")[0] for pose in poses))
        self.joints = [key.removeprefix("joint.") for key in objects if key.startswith("joint.")]
        self.keys = {*(column.key for columns in self._vectors.values() for column in columns), *self.cameras.values()}
        """Those of an observation that `inputs` reads."""

    def _match_input(self, key: str) -> list[Column]:
        offer = self._offer
        if key == STATE:
            return self._match(key, offer.state, offer.orders_state)
        if key == ENVIRONMENT:
            names = self._training.vectors[key].names
            return self._match(key, {name: column for name in names if (column := object_column(name))}, False)
        part = {name: column for name, column in offer.state.items() if last_word(column.key) == last_word(key)}
        if part and offer.orders_state:  # such as DROID's observation.state.joint_position
            return self._match(key, part, True)
        self._faults.append(f"no observation gives {key}")
        return []

    def _match(self, key: str, available: Mapping[str, Column], is_ordered: bool) -> list[Column]:
        """The column for each of a vector's values."""
        width, names, _ = self._training.vectors[key]
        missing = [name for name in names if name not in available]
        if len(names) == width and not missing:
            return self._in_same_units(key, available, list(names))
        needs_no_names = is_ordered and not names
        if len(available) == width and (needs_no_names or self._positional):
            self.by_position |= not needs_no_names
            return self._in_same_units(key, available, list(available))
        named = f"{key} needs {', '.join(missing)}" if missing else f"{key} has {width} values and {len(names)} names"
        self._faults.append(f"{named}, and it has {', '.join(available) or 'none'}")
        self._cures.add(_NAMES_CURE)
        return []

    def _in_same_units(self, key: str, available: Mapping[str, Column], names: list[str]) -> list[Column]:
        """The named columns. It is a fault if training saw values that one of them cannot have."""
        columns = [available[name] for name in names]
        seen = self._training.vectors[key].magnitudes()
        excess = np.nan_to_num(seen / np.array([column.magnitude for column in columns]))
        worst = int(excess.argmax())
        if excess[worst] > _OTHER_UNITS:
            self._faults.append(
                f"{key} reached {seen[worst]:.3g} in training, and {names[worst]} stays within "
                f"{columns[worst].magnitude:.3g}, so they mean different things, such as degrees and radians"
            )
            self._cures.add(_UNITS_CURE)
        return columns

    def inputs(self, observations: Observation) -> dict[str, Any]:
        """The checkpoint's inputs, from observations with a leading environment axis."""
        try:
            vectors = {
                key: np.stack([_values_of(column, observations) for column in columns], axis=1)
                for key, columns in self._vectors.items()
            }
            return vectors | {key: observations[name] for key, name in self.cameras.items()}
        except KeyError as error:
            raise StateError(f"The checkpoint needs {error}, which the observation lacks.") from None


def _values_of(column: Column, observations: Observation) -> Any:
    values = observations[column.key]
    return values if values.ndim == 1 else values[:, column.position]
