"""The messages of one stream."""

from __future__ import annotations

import functools
import io
import threading
from typing import Any

import numpy as np
from PIL import Image

import foxglove
from foxglove import channels, messages
from foxglove.websocket import ServerListener
from strands_robots.engine.loader.appearance import colors, surface, texture_of, texture_pixels, visible_geoms
from strands_robots.engine.loader.inspection import geom_kind, quaternion_of
from strands_robots.rendering import CameraParams
from strands_robots.simulation.viewer import TakeSnapshot, WorldSnapshot

_TO_OPTICAL = np.diag([1.0, -1.0, -1.0])  # Foxglove's cameras look along +Z with +Y down


def _vector(values: Any) -> Any:
    return messages.Vector3(**dict(zip("xyz", values, strict=True)))


def _quaternion(values: Any) -> Any:
    return messages.Quaternion(**dict(zip("wxyz", values, strict=True)))


class Topics(ServerListener):
    """`/scene`, `/tf`, `/joints/<robot>`, and `/cameras/<camera>/image` and `/calibration`.

    Shapes are sent once, in their bodies' frames. After that only the frames move.
    """

    def __init__(self) -> None:
        self.context = foxglove.Context()
        self._channels: dict[str, Any] = {}
        self._lock = threading.Lock()
        self._shown: tuple[Any, bytes] | None = None
        self._scene = self._channel("/scene", "SceneUpdate")
        self._frames = self._channel("/tf", "FrameTransforms")
        self._joined = self._joins_served = 0

    def on_subscribe(self, client: Any, channel: Any) -> None:
        """A late client needs the shapes again."""
        self._joined += channel.topic == "/scene"

    def _channel(self, topic: str, kind: str) -> Any:
        with self._lock:
            if topic not in self._channels:  # a new mapping, since another thread may be going through the old one
                self._channels = {
                    **self._channels,
                    topic: getattr(channels, f"{kind}Channel")(topic, context=self.context),
                }
        return self._channels[topic]

    def _image_channel(self, camera: str) -> Any:
        return self._channel(f"/cameras/{camera}/image", "CompressedImage")

    def _lens_channel(self, camera: str) -> Any:
        return self._channel(f"/cameras/{camera}/calibration", "CameraCalibration")

    def _joint_channel(self, robot: str) -> Any:
        return self._channel(f"/joints/{robot}", "JointStates")

    def offer(self, robots: list[str], cameras: list[str]) -> None:
        """Advertise their topics."""
        for robot in robots:
            self._joint_channel(robot)
        for camera in cameras:
            self._image_channel(camera)
            self._lens_channel(camera)

    def publish(self, look: TakeSnapshot, now_ns: int, *, images: bool) -> bool:
        """Send what someone listens to. Returns whether that included an image."""
        if not any(channel.has_sinks() for channel in self._channels.values()):
            return False
        snapshot = look(lambda camera: images and self._image_channel(camera).has_sinks())
        if snapshot is None:
            return False
        stamp = messages.Timestamp(*divmod(now_ns, 10**9))
        model = snapshot.model
        poses = zip(snapshot.positions.tolist(), snapshot.orientations.tolist(), strict=True)
        frames = [_frame(stamp, model.body(i).name, *pose) for i, pose in enumerate(poses) if i]
        for camera, (lens, rgb) in snapshot.images.items():
            frames.append(_camera_frame(stamp, camera, lens))
            self._lens_channel(camera).log(_calibration(stamp, camera, lens), log_time=now_ns)
            self._image_channel(camera).log(_image(stamp, camera, rgb), log_time=now_ns)
        self._frames.log(messages.FrameTransforms(transforms=frames), log_time=now_ns)
        for robot, joints in snapshot.joints.items():
            states = [messages.JointState(name=name, position=q, velocity=dq) for name, (q, dq) in joints.items()]
            self._joint_channel(robot).log(messages.JointStates(timestamp=stamp, joints=states), log_time=now_ns)
        shown = (model, snapshot.rgba.tobytes())
        joined = self._joined
        if self._scene.has_sinks() and (shown != self._shown or joined != self._joins_served):
            self._shown = shown
            self._joins_served = joined
            self._scene.log(_scene(stamp, snapshot), log_time=now_ns)
        return bool(snapshot.images)


def _frame(stamp: Any, name: str, position: Any, orientation: Any) -> Any:
    pose = {"translation": _vector(position), "rotation": _quaternion(orientation)}
    return messages.FrameTransform(timestamp=stamp, parent_frame_id="world", child_frame_id=name, **pose)


def _camera_frame(stamp: Any, camera: str, lens: CameraParams) -> Any:
    orientation = quaternion_of(lens.T_world_cam[:3, :3] @ _TO_OPTICAL)
    return _frame(stamp, f"camera:{camera}", lens.T_world_cam[:3, 3], orientation)


def _calibration(stamp: Any, camera: str, lens: CameraParams) -> Any:
    matrices = {"K": lens.K, "R": np.eye(3), "P": lens.K @ np.eye(3, 4), "D": np.zeros(5)}
    return messages.CameraCalibration(
        timestamp=stamp,
        frame_id=f"camera:{camera}",
        width=lens.width,
        height=lens.height,
        distortion_model="plumb_bob",
        **{name: values.ravel().tolist() for name, values in matrices.items()},
    )


def _image(stamp: Any, camera: str, rgb: Any) -> Any:
    jpeg = io.BytesIO()
    Image.fromarray(rgb).save(jpeg, format="jpeg", quality=85)
    return messages.CompressedImage(timestamp=stamp, frame_id=f"camera:{camera}", data=jpeg.getvalue(), format="jpeg")


def _mean_color(model: Any, texture: int) -> Any:
    """From 0 to 1. Summing whole rows first is many times quicker than a mean over both axes."""
    pixels = texture_pixels(model, texture)
    return pixels.sum(axis=0, dtype=np.uint32).mean(axis=0) / (255 * len(pixels))


def _scene(stamp: Any, snapshot: WorldSnapshot) -> Any:
    model = snapshot.model
    entities = []
    rgba = colors(model, snapshot.rgba).astype(float)
    mean_color = functools.cache(functools.partial(_mean_color, model))
    for geom in visible_geoms(model):
        if (texture := texture_of(model, geom)) is not None:
            rgba[geom, :3] *= mean_color(texture)
        look = {
            "pose": messages.Pose(
                position=_vector(model.geom_pos[geom]), orientation=_quaternion(model.geom_quat[geom])
            ),
            "color": messages.Color(**dict(zip("rgba", rgba[geom], strict=True))),
        }
        shape: dict[str, Any]
        if geom_kind(model, geom) == "box":
            shape = {"cubes": [messages.CubePrimitive(size=_vector(2 * model.geom_size[geom]), **look)]}
        else:
            vertices, faces, _ = surface(model, geom, textured=False)
            points = [messages.Point3(x=x, y=y, z=z) for x, y, z in vertices.tolist()]
            shape = {
                "triangles": [messages.TriangleListPrimitive(points=points, indices=faces.ravel().tolist(), **look)]
            }
        body = model.body(model.geom_bodyid[geom]).name
        name = model.geom(geom).name
        entities.append(messages.SceneEntity(timestamp=stamp, frame_id=body, id=name, frame_locked=True, **shape))
    everything = messages.SceneEntityDeletion(timestamp=stamp, type=messages.SceneEntityDeletionType.All)
    return messages.SceneUpdate(deletions=[everything], entities=entities)
