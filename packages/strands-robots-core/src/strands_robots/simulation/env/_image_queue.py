"""Draws a video's or a dataset's frames many at a time."""

from __future__ import annotations

from collections.abc import Callable, Collection

from strands_robots.simulation.env._lazy_image import LazyImage, draw_together

_MOST_IMAGES = 32
_MOST_PIXELS = 2**23


class ImageQueue:
    """Holds back work that reads images, until there are enough of them to keep a renderer busy."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        """Drop what is waiting."""
        self._work: list[Callable[[], None]] = []
        self._images: list[LazyImage] = []
        self._pixels = 0

    def add(self, work: Callable[[], None], images: Collection[LazyImage], pixels: int) -> None:
        """Have work done, after all that was added before it.

        Args:
            work: It reads the images.
            images: They are drawn first.
            pixels: How many those have in all.
        """
        self._work.append(work)
        self._images += images
        self._pixels += pixels
        if not self._images or len(self._images) >= _MOST_IMAGES or self._pixels >= _MOST_PIXELS:
            self.flush()

    def flush(self) -> None:
        """Do what is waiting. If any of it fails, the rest is dropped."""
        waiting = self._work
        images = self._images
        self.clear()
        draw_together(images)
        for work in waiting:
            work()
