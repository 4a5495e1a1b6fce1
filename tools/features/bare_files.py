"""Pictures, videos and datasets, written by their libraries alone. Each imports only what it needs."""

from __future__ import annotations

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np

from features.bare import CONTROL_FREQUENCY

Draw = Callable[[], np.ndarray]


def png(rgb: np.ndarray) -> bytes:
    from PIL import Image

    file = io.BytesIO()
    Image.fromarray(rgb).save(file, format="png")
    return file.getvalue()


def write_video(path: Path, draw: Draw, frames: int) -> None:
    import av

    with av.open(path, mode="w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "veryfast", "crf": "20"})
        for _ in range(frames):
            frame = av.VideoFrame.from_ndarray(draw(), format="rgb24")
            stream.width = frame.width
            stream.height = frame.height
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_dataset(root: Path, draw: Draw, shape: tuple[int, int, int], joints: int, steps: int) -> None:
    """One episode, with a state, an action and a picture in each row."""
    import datasets
    from lerobot.configs.video import RGBEncoderConfig
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    datasets.disable_progress_bars()
    vector = {"dtype": "float32", "shape": (joints,), "names": None}
    video = {"dtype": "video", "shape": shape, "names": ["height", "width", "channels"]}
    dataset = LeRobotDataset.create(
        "local/bare",
        CONTROL_FREQUENCY,
        {"observation.state": vector, "action": vector, "observation.images.front": video},
        root=root,
        rgb_encoder=RGBEncoderConfig(vcodec="h264"),
        streaming_encoding=True,
        encoder_drop_on_full=False,
        video_backend="pyav",
    )
    values = np.zeros(joints, np.float32)
    for _ in range(steps):
        picture = np.ascontiguousarray(draw())
        dataset.add_frame(
            {"observation.state": values, "action": values, "observation.images.front": picture, "task": "hold"}
        )
    dataset.save_episode()
    dataset.finalize()
