"""An observation whose images are drawn when they are read."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterator, Mapping
from typing import Any, SupportsIndex

from strands_robots.simulation.env._lazy_image import LazyImage, draw_together


def _read(value: Any) -> Any:
    return value.read() if type(value) is LazyImage else value


class LazyObservation(dict[str, Any]):
    """A dict that stores a `LazyImage` for each camera, and hands out its pixels. Copying it draws nothing."""

    __slots__ = ()

    def __getitem__(self, key: str) -> Any:
        value = dict.__getitem__(self, key)
        return value.read() if type(value) is LazyImage else value  # without a call: every joint is read through here

    def __iter__(self) -> Iterator[str]:
        """Only because this is overridden do `dict(self)`, `**self` and `update` go through `__getitem__`."""
        return super().__iter__()

    def get(self, key: str, default: Any = None, /) -> Any:
        return _read(super().get(key, default))

    def setdefault(self, key: str, default: Any = None, /) -> Any:
        return _read(super().setdefault(key, default))

    def pop(self, key: str, /, *default: Any) -> Any:
        return _read(super().pop(key, *default))

    def popitem(self) -> tuple[str, Any]:
        key, value = super().popitem()
        return key, _read(value)

    def _draw_all(self) -> None:
        """Afterwards it stores only what a plain dict would."""
        images = lazy_images(self)
        draw_together(images.values())
        self.update({key: image.read() for key, image in images.items()})

    def values(self) -> Any:
        self._draw_all()
        return super().values()

    def items(self) -> Any:
        self._draw_all()
        return super().items()

    def __eq__(self, other: object) -> bool:
        return dict(self.items()) == other

    def __ne__(self, other: object) -> bool:
        return dict(self.items()) != other

    __hash__ = None

    def __repr__(self) -> str:
        self._draw_all()
        return super().__repr__()

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """It is pickled as a plain dict, so the other side needs nothing of ours."""
        return dict, (), None, None, iter(self.items())

    def copy(self) -> LazyObservation:
        return LazyObservation(super().items())

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> LazyObservation:
        twin = memo[id(self)] = LazyObservation()
        twin.update((key, copy.deepcopy(value, memo)) for key, value in dict.items(self))
        return twin

    def __or__(self, other: Any) -> Any:
        return _joined(self, other) if isinstance(other, dict) else NotImplemented

    def __ror__(self, other: Any) -> Any:
        return _joined(other, self) if isinstance(other, dict) else NotImplemented


def _stored(observation: Mapping[str, Any]) -> Any:
    """Its items, with the images as they are."""
    return dict.items(observation) if isinstance(observation, LazyObservation) else observation.items()


def _joined(first: dict[str, Any], second: dict[str, Any]) -> LazyObservation:
    return LazyObservation([*_stored(first), *_stored(second)])


def lazy_images(observation: Mapping[str, Any]) -> dict[str, LazyImage]:
    """Those that an observation of any kind stores, by key."""
    return {key: value for key, value in _stored(observation) if type(value) is LazyImage}


def without(observation: Mapping[str, Any], keys: Collection[str]) -> dict[str, Any]:
    """A plain dict of all but these keys. The images that stay are drawn."""
    return {key: _read(value) for key, value in _stored(observation) if key not in keys}
