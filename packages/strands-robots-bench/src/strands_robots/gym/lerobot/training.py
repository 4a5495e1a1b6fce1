"""The conditions that a policy was trained in, as the options of an environment."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

from strands_robots.core.errors import ArgumentError
from strands_robots.interfaces import Interface, load_interface
from strands_robots.providers.lerobot import conventions_of
from strands_robots.recording.files import find_dataset, read_schema
from strands_robots.simulation.datasets import ACTION, ENVIRONMENT, IMAGES, Schema

_FIRST_OF_A_POSE = ".pos.x"


class _Trained(NamedTuple):
    schema: Schema | None = None
    interface: Interface | None = None
    frequency: float | None = None
    objects: Sequence[str] = ()
    """Those whose poses the checkpoint reads."""


def conditions_of(
    checkpoint: str | None, dataset: str | None, interface: str | None, fps: float | None, cameras: Sequence[str] | None
) -> dict[str, Any]:
    """JSON values. The last three arguments are the user's, and each replaces what the dataset says."""
    given = load_interface(interface) if interface else None
    trained = _Trained()
    if dataset:
        trained = _of_dataset(dataset)
    elif checkpoint:
        trained = _of_checkpoint(checkpoint, given)
    schema = trained.schema
    chosen = given or trained.interface
    if checkpoint and not (schema or chosen or fps):
        raise ArgumentError(
            f"The dataset that {checkpoint} was trained on is not found, so its rate and its units are not known. "
            "Pass --env.dataset, or else --env.fps or --env.interface."
        )
    conditions: dict[str, Any] = {
        "interface": chosen.as_json() if chosen else None,
        "control_frequency": fps or trained.frequency,
        "cameras": cameras,
    }
    if schema is None:
        return conditions
    conditions["pd_gains"] = {key: dataclasses.asdict(gains) for key, gains in schema.drives.items()}
    needs: dict[str, Sequence[str]] = {"objects": trained.objects}
    if chosen is None or chosen.action is None:
        needs["actions"] = schema.columns.get(ACTION, [])
    if chosen is None:
        sizes = {key.removeprefix(IMAGES): size[::-1] for key, size in schema.images.items()}
        if cameras is None:
            cameras = list(sizes)
            needs["cameras"] = cameras
        if sizes.keys() >= set(cameras):
            conditions["cameras"] = {name: sizes[name] for name in cameras}
    return conditions | {"needs": needs}


def _of_dataset(dataset: str) -> _Trained:
    schema = read_schema(find_dataset(dataset, None, ["meta/*"]), any_version=True)
    return _Trained(schema, load_interface(schema.interface) if schema.interface else None, schema.fps)


def _of_checkpoint(checkpoint: str, given: Interface | None) -> _Trained:
    """Raises, as the policy does, if its units are not those of the interface."""
    conventions = conventions_of(checkpoint)
    training = conventions.training_under(given or conventions.interface)
    columns = training.vectors[ENVIRONMENT].names if ENVIRONMENT in training.vectors else ()
    objects = [column.removesuffix(_FIRST_OF_A_POSE) for column in columns if column.endswith(_FIRST_OF_A_POSE)]
    return _Trained(training.schema, conventions.interface, conventions.frequency, objects)
