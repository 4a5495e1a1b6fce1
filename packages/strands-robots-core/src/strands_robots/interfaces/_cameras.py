"""An interface's images: which camera gives each, and how its frames are made to fit."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from strands_robots.core.robots import RobotDescription
from strands_robots.interfaces._model import CameraSpec


class InterfaceCamera:
    """One image of an interface's observation, on one robot.

    Args:
        key: The image's key in the observation.
        spec: What the interface says of it.
        robot: If it sees a camera with the view's name, the image comes from that, unless it is a standard view.
    """

    def __init__(self, key: str, spec: CameraSpec, robot: RobotDescription) -> None:
        self._spec = spec
        self.view = spec.view
        """A camera's name, or that of a standard view."""
        self.width = spec.width
        self.height = spec.height
        self.name = spec.name or re.split(r"[/.]", key)[-1]
        """Its name in a dataset, after `observation.images.`."""
        self.drawn_size = _inside(spec.aspect, spec.width, spec.height) if spec.aspect else (spec.width, spec.height)
        """The width and the height of a standard view."""
        is_other_size = spec.view in robot.standard_cameras and robot.cameras[spec.view][::-1] != self.drawn_size
        self.is_standard = is_other_size or spec.view not in robot.cameras
        """Whether a standard view is to be added: the world has no such camera, or has that view in another size."""
        self.source = (
            f"{robot.name}.{spec.view}.{'x'.join(map(str, self.drawn_size))}" if self.is_standard else spec.view
        )
        """The key of its frames in the robot's own observation."""

    def fit(self, frames: Any) -> Any:
        """The source's frames as the policy gets them.

        Args:
            frames: Bytes, shaped (frames, height, width, 3).
        """
        if self._spec.mirror:
            frames = _mirrored(frames)
        if frames.shape[1:3] == (self.height, self.width):
            return frames
        if self._spec.fit == "crop":
            frames = _cropped(frames, self.width / self.height)
        if self._spec.fit != "pad":
            return _resized(frames, self.width, self.height)
        columns, rows = _inside(frames.shape[2:0:-1], self.width, self.height)
        top = (self.height - rows) // 2
        left = (self.width - columns) // 2
        padded = np.zeros((len(frames), self.height, self.width, 3), dtype=np.uint8)
        padded[:, top : top + rows, left : left + columns] = _resized(frames, columns, rows)
        return padded


def _inside(shape: Any, width: int, height: int) -> tuple[int, int]:
    """The largest whole width and height, in the proportions of `shape`, that fit in these."""
    across, down = shape
    return max(1, min(width, int(height * across / down))), max(1, min(height, int(width * down / across)))


def _mirrored(frames: Any) -> Any:
    """Taking each row's bytes in a new order is several times as quick as copying a reversed view."""
    count, rows, columns, channels = frames.shape
    order = np.arange(columns * channels).reshape(columns, channels)[::-1].ravel()
    return frames.reshape(count, rows, -1).take(order, axis=2).reshape(frames.shape)


def _cropped(frames: Any, aspect: float) -> Any:
    _, height, width, _ = frames.shape
    columns, rows = _inside((aspect, 1), width, height)
    top = (height - rows) // 2
    left = (width - columns) // 2
    return frames[:, top : top + rows, left : left + columns]


def _resized(frames: Any, width: int, height: int) -> Any:
    if frames.shape[1:3] == (height, width):
        return np.ascontiguousarray(frames)
    from PIL import Image

    return np.array([Image.fromarray(frame).resize((width, height), Image.Resampling.BILINEAR) for frame in frames])
