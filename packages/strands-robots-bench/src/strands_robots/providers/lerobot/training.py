"""What a checkpoint was given in training, as far as its config, its processors and its dataset tell."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import checks
from strands_robots.simulation.datasets import ACTION, IMAGES, STATE, Schema

Statistics = Mapping[str, NDArray[Any]]
"""By name, such as `mean` or `max`."""

_PADS_IMAGES = ("pi0", "pi05", "pi0_fast")
"""So does any model whose config has `resize_imgs_with_padding`."""


class Vector(NamedTuple):
    """A state or the action."""

    width: int
    names: Sequence[str]
    """Empty unless each value has one."""
    statistics: Statistics

    def magnitudes(self) -> NDArray[Any]:
        """How far from zero each value is known to have been. NaN without statistics."""
        known = self.statistics
        if "min" in known and "max" in known:
            return np.asarray(np.maximum(abs(known["min"]), abs(known["max"])))
        if "mean" in known and "std" in known:  # no root mean square exceeds the largest value
            return np.asarray(np.hypot(known["mean"], known["std"]))
        if "q01" in known and "q99" in known:
            return np.asarray(np.maximum(abs(known["q01"]), abs(known["q99"])))
        return np.full(self.width, np.nan)


class Image(NamedTuple):
    """A camera's frames."""

    feature: str
    """Its name in the dataset. The model may know it by another."""
    height: int
    width: int

    @property
    def name(self) -> str:
        """As the `cameras` option has it."""
        return self.feature.removeprefix(IMAGES)


@dataclasses.dataclass(frozen=True)
class Training:
    """Its vectors and images are under the model's own keys."""

    vectors: Mapping[str, Vector]
    images: Mapping[str, Image]
    pads_images: bool
    """Whether the model fits frames of any shape by itself, and does without absent ones."""
    knows_its_cameras: bool
    """False if `images` may hold some of a base model's, which training never filled."""
    schema: Schema | None
    robot_type: str | None

    def with_names(self, names: Mapping[str, Sequence[str]]) -> Training:
        """With other names for some of its vectors' values."""
        vectors = {key: vector._replace(names=names.get(key, vector.names)) for key, vector in self.vectors.items()}
        return dataclasses.replace(self, vectors=vectors)

    def chosen_cameras(self, cameras: Mapping[str, Any]) -> dict[str, str | None]:
        """The `cameras` option by the model's keys. None leaves an image out."""
        keys = {name: key for key in self.images for name in (key, key.removeprefix(IMAGES))}
        keys |= {name: key for key, image in self.images.items() for name in (image.feature, image.name)}
        chosen = {}
        for name, camera in cameras.items():
            if name not in keys:
                own = ", ".join(image.name for image in self.images.values()) or "none"
                raise checks.refuse("A key of cameras", f"one of the checkpoint's images ({own})", name)
            is_left_out = camera is None and self.pads_images
            chosen[keys[name]] = None if is_left_out else checks.name(f"The camera for {name}", camera)
        return chosen


def read_training(
    config: Any, rename_map: Mapping[str, str], statistics: Mapping[str, Statistics], dataset: Path | None
) -> Training:
    """A fine-tuned model's config keeps the inputs of its base model, so the other sources come first."""
    from strands_robots.recording import files

    schema = files.read_schema(dataset, any_version=True) if dataset else None
    info = files.read_json(dataset / files.INFO) if dataset else {}
    renamed = {new: old for old, new in rename_map.items()}
    vectors = {}
    images = {}
    for key, feature in {**config.input_features, **config.output_features}.items():
        source = renamed.get(key, key)
        if len(feature.shape) != 3:
            names = schema.columns.get(source, []) if schema else []
            vectors[key] = _read_vector(config, key, feature.shape[-1], names, statistics.get(key, {}))
        elif "empty_camera" not in key:
            size = schema.images.get(source, feature.shape[1:]) if schema else feature.shape[1:]
            images[key] = Image(source, *size)
    recorded = {*statistics, *(schema.images if schema else ())}
    filled = {key: image for key, image in images.items() if {key, image.feature} & recorded}
    pads_images = config.type in _PADS_IMAGES or bool(getattr(config, "resize_imgs_with_padding", None))
    return Training(vectors, filled or images, pads_images, bool(filled), schema, info.get("robot_type"))


def _read_vector(config: Any, key: str, width: int, names: Sequence[str], statistics: Statistics) -> Vector:
    if key == ACTION and not names:
        names = getattr(config, "action_feature_names", None) or []
    if key == STATE and hasattr(config, "max_state_dim"):  # the model pads a state of any width to that
        width = _state_width(names, statistics) or width
    fitting = {name: values for name, values in statistics.items() if values.shape == (width,)}
    return Vector(width, names if len(names) == width else [], fitting)


def _state_width(names: Sequence[str], statistics: Statistics) -> int:
    """Zero if nothing tells. Some datasets have one name for a whole vector."""
    if len(names) > 1:
        return len(names)
    return max((values.shape[-1] for values in statistics.values() if values.ndim), default=0)
