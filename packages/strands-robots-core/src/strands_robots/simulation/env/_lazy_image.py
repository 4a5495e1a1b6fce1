"""An image that is drawn when it is first needed."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class ImageSource(Protocol):
    """What draws lazy images."""

    def draw(self, images: Sequence[LazyImage]) -> None:
        """`finish` each of these, unless another thread has by now."""

    def twin_of(self, image: LazyImage) -> LazyImage | None:
        """Another of the same shot, if the source can still draw that later."""


class LazyImage:
    """An image that is drawn when it is first read.

    Args:
        source: What draws it.
        shot: All that the source needs for that. It never changes.
    """

    __slots__ = ("__weakref__", "_pixels", "shot", "source")

    def __init__(self, source: ImageSource | None, shot: Any) -> None:
        self.source = source
        """It is None once the image is drawn."""
        self.shot = shot

    @classmethod
    def of(cls, pixels: NDArray[np.uint8]) -> LazyImage:
        """One that is drawn already.

        Args:
            pixels: (H, W, 3) RGB.
        """
        image = cls(None, None)
        image.finish(pixels)
        return image

    def finish(self, pixels: NDArray[np.uint8]) -> None:
        """Take the pixels, and let go of the renderer and its scene.

        Args:
            pixels: What the source drew.
        """
        self._pixels = pixels
        self.source = None
        self.shot = None

    def read(self) -> NDArray[np.uint8]:
        """The pixels, which are the same array each time."""
        if source := self.source:
            source.draw([self])
        return self._pixels

    def __deepcopy__(self, memo: dict[int, Any]) -> LazyImage:
        source = self.source
        twin = source.twin_of(self) if source else None
        return twin or self.of(copy.deepcopy(self.read(), memo))

    # Some compiled encoders take values out of a dict without calling its methods. To their hooks, it is the array.

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return np.ndarray

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.read(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.read(), dtype=dtype, copy=copy)


def draw_together(images: Iterable[LazyImage]) -> None:
    """Draw those that are not drawn yet, in one call for each source.

    Args:
        images: Of any cameras, environments and moments.
    """
    by_source: dict[ImageSource, list[LazyImage]] = {}
    for image in images:
        if source := image.source:
            by_source.setdefault(source, []).append(image)
    for source, waiting in by_source.items():
        source.draw(waiting)
