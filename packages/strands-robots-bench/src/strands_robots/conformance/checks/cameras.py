"""Images, depth and camera parameters."""

from __future__ import annotations

import struct
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Broken, Lab, NotApplicable
from strands_robots.simulation import (
    PhysicsEngine,
    Result,
    SimEngine,
)
from strands_robots.simulation.capabilities import (
    BATCH,
    CAMERA_LIST,
    CAMERA_PARAMS,
    CAMERA_RECORDING,
    CAMERAS,
    FRAMES,
    OBJECTS,
    RANDOMIZE,
    RENDER,
    TELEPORT,
)
from strands_robots.simulation.physics import Physics, Scene, View

_BALL = [0.2, 0.1, 0.3]
_SAME_PICTURE = 0.5
"""The mean difference, of 255, that leaves room for a path tracer's noise."""


def _overhead(lab: Lab, engine: SimEngine | None = None) -> SimEngine:
    """A red ball, and a 160 by 100 camera 1 m above it that sees 50 pixels a metre there."""
    sim = lab.world(engine)
    lab.ok(sim.add_object("ball", "sphere", _BALL, size=[0.2] * 3, color=[1, 0, 0], is_static=True))
    lab.ok(sim.add_camera("top", [0, 0, 1.3], [0, 0, 0], fov=90, width=160, height=100))
    return sim


def _red(rgb: Any) -> list[float]:
    """The middle of the red pixels, as (u, v)."""
    red, green, blue = np.moveaxis(rgb.astype(int), -1, 0)
    rows, columns = np.nonzero(red > 30 + 2 * np.maximum(green, blue))
    if not len(rows):
        raise Broken("the red ball is not in the picture")
    return [columns.mean() + 0.5, rows.mean() + 0.5]


def _png_size(lab: Lab, result: Result) -> list[int]:
    lab.ok(result)
    [image] = [block["image"] for block in result["content"] if "image" in block]
    png = image["source"]["bytes"]
    lab.same("the format", [image["format"], png[1:4]], ["png", b"PNG"])
    return list(struct.unpack(">II", png[16:24]))


@clause(RENDER, hint="Return {'image': {'format': 'png', 'source': {'bytes': ...}}}.")
def render_gives_a_png(lab: Lab) -> None:
    """`render` shows the default view as a PNG of the size that was asked for."""
    lab.same("its width and height", _png_size(lab, lab.with_robot().render(width=66, height=45)), [66, 45])


@clause(RENDER, OBJECTS, CAMERAS, hint="Keep each camera's size, and let arguments overrule it.")
def own_resolution(lab: Lab) -> None:
    """A camera renders at its own size unless another is given, and not at all once it is removed."""
    sim = _overhead(lab)
    lab.same(
        "the sizes",
        [_png_size(lab, sim.render("top")), _png_size(lab, sim.render("top", 700, 500))],
        [[160, 100], [700, 500]],
    )
    lab.ok(sim.remove_camera("top"))
    lab.same("the status after remove_camera", sim.render("top")["status"], "error")


@clause(FRAMES, OBJECTS, CAMERAS, hint="The image may be upside down or BGR, or fov may be taken as horizontal.")
def projection(lab: Lab) -> None:
    """A point appears where a pinhole with that vertical field of view puts it, in RGB with row 0 on top."""
    rgb = _overhead(lab).get_frame("top")[0]
    lab.same("the shape and type", [rgb.shape, str(rgb.dtype)], [(100, 160, 3), "uint8"])
    lab.near("the ball's pixel", _red(rgb), [80 + 10, 50 - 5], 0.4)


@clause(FRAMES, OBJECTS, CAMERAS, hint="Depth is metres along the optical axis, not the ray's length.")
def depth(lab: Lab) -> None:
    """A floor that faces the camera has the same depth in every corner, and the ball is nearer."""
    metres = _overhead(lab).get_frame("top")[1]
    if metres is None:
        raise NotApplicable("it gives no depth")
    lab.same("the shape and type", [metres.shape, str(metres.dtype)], [(100, 160), "float32"])
    lab.near("the corners", metres[[0, 0, -1, -1], [0, -1, 0, -1]], 1.3, 2e-3)
    lab.near("the top of the ball", metres[40:50, 85:95].min(), 0.9, 3e-3)


@clause(FRAMES, CAMERA_PARAMS, OBJECTS, CAMERAS, hint="Fill pixels that see nothing with zfar, not zero.")
def empty_depth(lab: Lab) -> None:
    """Where nothing is seen, the depth is the far plane's."""
    sim = _overhead(lab)
    lab.ok(sim.add_camera("up", [0, 0, 2], [0.1, 0, 3], width=8, height=8))
    metres = sim.get_frame("up")[1]
    far = sim.get_camera_params("up").zfar
    if metres is None:
        raise NotApplicable("it gives no depth")
    lab.near("the depth of the sky", metres, far, 1e-3 * far)


@clause(CAMERA_PARAMS, CAMERAS, hint="The camera looks along -Z with +Y up. Convert from the engine's basis.")
def parameters(lab: Lab) -> None:
    """`K` and `T_world_cam` follow from the field of view, the size and the look-at, in OpenGL's convention."""
    sim = lab.with_robot()
    lab.ok(sim.add_camera("side", [2, 0, 1], [0, 0, 1], fov=90, width=160, height=100))
    camera = sim.get_camera_params("side")
    lab.near("K", camera.K, [[50, 0, 80], [0, 50, 50], [0, 0, 1]], 1e-3)
    lab.near("T_world_cam", camera.T_world_cam, [[0, 0, 1, 2], [1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 1]])
    lab.near("K at twice the size", sim.get_camera_params("side", 320, 200).K[0], [100, 0, 160], 1e-3)


@clause(FRAMES, CAMERA_PARAMS, OBJECTS, CAMERAS, hint="Report the same view that is rendered.")
def free_camera_is_described(lab: Lab) -> None:
    """The default camera's parameters project a point to where its picture shows it."""
    sim = _overhead(lab)
    camera = sim.get_camera_params("default", 200, 150)
    x, y, z, _ = np.linalg.inv(camera.T_world_cam) @ [*_BALL, 1]
    lab.near("the ball's pixel", _red(sim.get_frame("default", 200, 150)[0]), (camera.K @ [x / -z, y / z, 1])[:2], 1)


@clause(FRAMES, OBJECTS, CAMERAS, TELEPORT, hint="Update the renderer's poses, and any BVH, before each frame.")
def pixels_are_fresh(lab: Lab) -> None:
    """A frame reflects the last teleport or reset, with no further step, and an earlier frame is left alone."""
    sim = _overhead(lab)
    first = sim.get_frame("top")[0]
    lab.ok(sim.move_object("ball", [-0.4, -0.2, 0.3]))
    lab.near("the pixel after a teleport", _red(sim.get_frame("top")[0]), [60, 60], 0.5)
    lab.near("the pixel in the earlier frame", _red(first), [90, 45], 0.5)
    lab.ok(sim.reset())
    lab.near("the pixel after reset", _red(sim.get_frame("top")[0]), [90, 45], 0.5)


@clause(FRAMES, OBJECTS, CAMERAS, hint="Each key must hold the view of the camera that it names.")
def in_observations(lab: Lab) -> None:
    """An observation has each camera's image under its name, never the default view, and none if skipped."""
    sim = _overhead(lab)
    lab.ok(lab.add(sim, position=[9, 0, 0]))
    sim.get_frame("top")  # raises where nothing can be rendered
    images = {key: value for key, value in sim.get_observation("bot").items() if np.ndim(value) == 3}
    lab.same("the images", list(images), ["top"])
    lab.near("the ball's pixel", _red(images["top"]), [90, 45], 0.5)
    lab.same("an image with skip_images", "top" in lab.observe(sim), False)


@clause(FRAMES, OBJECTS, CAMERAS, TELEPORT, hint="Draw the state that was observed, not the present one.")
def observations_keep_their_moment(lab: Lab) -> None:
    """An image shows when it was observed, even if it is first read on another thread after edits and `destroy`."""
    sim = _overhead(lab)
    lab.ok(lab.add(sim, position=[9, 0, 0]))
    sim.get_frame("top")
    kept = [sim.get_observation("bot") for _ in range(3)]
    lab.ok(sim.move_object("ball", [-0.4, -0.2, 0.3]))
    moved = sim.get_observation("bot")
    lab.near("the pixel after a teleport", _red(kept[0]["top"]), [90, 45], 0.5)
    lab.ok(sim.remove_object("ball"))
    lab.ok(sim.step())
    lab.near("the pixel after the ball is removed", _red(kept[1]["top"]), [90, 45], 0.5)
    lab.ok(sim.destroy())
    pixels = []
    lab.together(lambda: pixels.extend([_red(kept[2]["top"]), _red(moved["top"])]))
    lab.near("the pixels after destroy", pixels, [[90, 45], [60, 60]], 0.5)


@clause(FRAMES, OBJECTS, CAMERAS, RANDOMIZE, hint="Keep the colours and the lights of the moment that was observed.")
def observations_keep_their_looks(lab: Lab) -> None:
    """An image that is first read after `randomize` has the colours and the lights from before it."""
    sim = _overhead(lab)
    lab.ok(lab.add(sim, position=[9, 0, 0]))
    frames = []
    observations = []
    for seed in range(3):
        frames.append(sim.get_frame("top")[0])
        observations.append(sim.get_observation("bot"))
        lab.ok(sim.randomize(seed=seed))
    changes = [_change(frame, observation["top"]) for frame, observation in zip(frames, observations, strict=True)]
    lab.near("the mean change in a pixel", changes, 0, _SAME_PICTURE)


def _change(first: Any, second: Any) -> float:
    return float(np.abs(np.subtract(first, second, dtype=float)).mean())


@clause(FRAMES, CAMERA_PARAMS, OBJECTS, CAMERAS, TELEPORT, BATCH, hint="Give each view its own environment and camera.")
def a_batch_is_its_frames(lab: Lab) -> None:
    """The port's `render_batch` gives what `render` gives for each view, in order, whatever their sizes and lenses."""
    sim = lab.engine(num_envs=2)
    if not isinstance(sim, PhysicsEngine):
        raise NotApplicable("it is not on the port")
    built: list[Physics] = []
    build = sim.build_physics

    def keep(scene: Scene, num_envs: int) -> Physics:
        built.append(build(scene, num_envs))
        return built[-1]

    vars(sim)["build_physics"] = keep
    _overhead(lab, sim)
    lab.ok(sim.add_camera("wide", [0, 0, 1.3], [0, 0, 0], fov=120, width=160, height=100))
    lab.ok(sim.move_object("ball", [-0.4, -0.2, 0.3]))
    top, wide = (sim.get_camera_params(name) for name in ("top", "wide"))
    small = sim.get_camera_params("top", 80, 50)
    views = [View(1, top), View(0, small), View(0, top), View(1, wide)]
    batch = built[-1].render_batch(views, depth=True)
    singles = [built[-1].render(env, camera, depth=True) for env, camera in views]
    lab.same("the shapes", [rgb.shape for rgb, _ in batch], [rgb.shape for rgb, _ in singles])
    wanted = [[90, 45], [30, 30], [60, 60], [80 + 10 / 3**0.5, 50 - 5 / 3**0.5]]
    lab.near("the ball's pixels", [_red(rgb) for rgb, _ in batch], wanted, 0.5)
    colours, depths = np.transpose([list(map(_change, *pair)) for pair in zip(batch, singles, strict=True)])
    lab.near("the mean change in a pixel", colours, 0, _SAME_PICTURE)
    lab.near("the mean change in depth", depths, 0, 1e-3)


@clause(FRAMES, OBJECTS, CAMERAS, hint="Make your own GL context current before freeing or rendering.")
def renderers_are_separate(lab: Lab) -> None:
    """Rendering from another thread, or destroying another engine there, leaves frames as they were."""
    sim = _overhead(lab)
    other = _overhead(lab)
    frames = []
    first = sim.get_frame("top")[0]
    other.get_frame()
    lab.together(lambda: frames.append(sim.get_frame("top")[0]), other.destroy)
    frames.append(sim.get_frame("top")[0])
    lab.near("the largest change in a pixel", np.abs(np.subtract(frames, first, dtype=int)).max(), 0, 2)


@clause(CAMERA_LIST, CAMERAS, hint="Give `default`, and then the cameras that are in the world now.")
def are_listed(lab: Lab) -> None:
    """`list_cameras` gives `default` first, and then the cameras in the order they were added."""
    sim = lab.world()
    for name in ("top", "gone", "aside"):
        lab.ok(sim.add_camera(name))
    lab.ok(sim.remove_camera("gone"))
    lab.same("the names", sim.list_cameras(), ["default", "top", "aside"])


def _red_in_each_frame(lab: Lab, stopped: Result) -> list[list[float]]:
    import av

    [video] = lab.ok(stopped)["artifacts"]
    with Path(video["path"]).open("rb") as file, av.open(file, "r") as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    lab.same("the number of frames in the file", len(frames), video["frames"])
    return [_red(frame) for frame in frames]


def _falling_sideways(lab: Lab) -> tuple[SimEngine, str]:
    """A red ball that falls along x at 10 m/s^2, under the camera of `_overhead`; and an empty folder."""
    sim = lab.world(gravity=[10, 0, 0])
    lab.ok(sim.add_object("ball", "sphere", [0, 0, 0.3], size=[0.2] * 3, color=[1, 0, 0]))
    lab.ok(sim.add_camera("top", [0, 0, 1.3], [0, 0, 0], fov=90, width=160, height=100))
    return sim, lab.cleanups.enter_context(tempfile.TemporaryDirectory())


@clause(CAMERA_RECORDING, CAMERAS, OBJECTS, hint="Take frame k at k / fps simulated seconds, also within one call.")
def are_recorded_in_simulated_time(lab: Lab) -> None:
    """One long `step` gives a video in which a falling ball is where it was at each frame's time."""
    sim, folder = _falling_sideways(lab)
    lab.ok(sim.start_cameras_recording(["top"], folder, fps=10))
    lab.run(sim, 0.4)
    seen = _red_in_each_frame(lab, sim.stop_cameras_recording())
    lab.near("the ball's pixels", seen, [[80 + 50 * 5 * (k / 10) ** 2, 50] for k in range(4)], 2)


@clause(CAMERA_RECORDING, CAMERAS, OBJECTS, hint="Take one frame for each call of on_frame, and no others.")
def are_recorded_on_demand(lab: Lab) -> None:
    """The synchronous recording has a frame for each call of `on_frame`, of the world as it was then."""
    sim, folder = _falling_sideways(lab)
    recording = lab.ok(sim.start_cameras_recording_synchronous(["top"], folder))
    for step, seconds in enumerate((0.1, 0.2)):
        lab.run(sim, seconds)
        recording["on_frame"](step, {}, {})
    lab.near("the ball's pixels", _red_in_each_frame(lab, recording["finalize"]()), [[82.5, 50], [102.5, 50]], 2)
