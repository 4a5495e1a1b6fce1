"""Compares our frames of MJCF scenes with plain `mujoco.Renderer`'s, and prints each scene's lowest PSNR.

MUJOCO_GL=egl uv run tools/scene_psnr.py FILE_OR_FOLDER [...] [--images FOLDER] [--backend NAME]

Each scene is seen through the default view, each of its own cameras, and an added camera that faces the horizon, at
both qualities and half the camera's size. Plain MuJoCo reads the file itself, and keeps its defaults but for
these settings:

- Rangefinder rays are off.
- For `fast`, shadows and multisampling are off.
- The collision shapes that we hide, because they have separate visuals, are hidden.

It exits with 1 if a frame is under 35 dB.
"""

from __future__ import annotations

import argparse
import logging
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import mujoco
import numpy as np
from PIL import Image

from benchmark_parts import psnr
from strands_robots.core.errors import StrandsRobotsError
from strands_robots.engine.loader._collision_shapes import doubled_shapes
from strands_robots.engine.loader.appearance import UNSEEN_GROUP, visible_geoms
from strands_robots.simulation import SimEngine, create_simulation, unwrap

LEAST_PSNR = 35.0
QUALITIES = ("fast", "high")


class Pair(NamedTuple):
    """One view, by both."""

    view: str
    ours: Any
    plain: Any

    @property
    def psnr(self) -> float:
        """In dB. It is infinite for equal images."""
        return psnr(self.ours, self.plain)


class Plain:
    """A file in MuJoCo alone, as it opens."""

    def __init__(self, path: Path, quality: str) -> None:
        model = mujoco.MjModel.from_xml_path(str(path))
        self.model = model
        model.geom_group[doubled_shapes(model)] = UNSEEN_GROUP
        if quality == "fast":
            model.vis.quality.offsamples = 0
            model.vis.quality.shadowsize = 0
        self._data = mujoco.MjData(model)
        mujoco.mj_forward(model, self._data)
        self._options = mujoco.MjvOption()
        self._options.flags[mujoco.mjtVisFlag.mjVIS_RANGEFINDER] = False

    def frame(self, camera: Any, width: int, height: int) -> Any:
        """Through a camera's id, or an `MjvCamera`."""
        self.model.vis.global_.offwidth = width
        self.model.vis.global_.offheight = height
        with mujoco.Renderer(self.model, height, width) as renderer:
            renderer.update_scene(self._data, camera, self._options)
            return renderer.render()

    def level_view(self) -> tuple[Any, list[float]]:
        """A camera that looks at the middle from another side and from low down, and its position."""
        camera = mujoco.MjvCamera()
        mujoco.mjv_defaultFreeCamera(self.model, camera)
        camera.azimuth += 130
        camera.elevation = -10
        scene = mujoco.MjvScene(self.model, 1)
        mujoco.mjv_updateCamera(self.model, self._data, camera, scene)
        return camera, np.mean([eye.pos for eye in scene.camera], axis=0).tolist()


def compare(path: Path, quality: str, backend: str = "mujoco") -> list[Pair]:
    """Every view of a scene. Raises `ValueError` or `StrandsRobotsError` for a file that does not load."""
    plain = Plain(path, quality)
    if not visible_geoms(plain.model):
        raise ValueError("It has nothing to see.")
    with create_simulation(backend, render_quality=quality) as sim:
        own_cameras = unwrap(sim.load_scene(str(path)))["cameras"]
        return list(_pairs(sim, plain, own_cameras))


def _pairs(sim: SimEngine, plain: Plain, own_cameras: list[str]) -> Iterator[Pair]:
    def pair(view: str, camera: Any) -> Pair:
        own = sim.get_camera_params(view)
        shrink = math.gcd(own.width, own.height, 2)  # at another shape MuJoCo may stretch it
        size = own.width // shrink, own.height // shrink
        return Pair(view, sim.get_frame(view, *size)[0], plain.frame(camera, *size))

    yield pair("default", -1)
    pinholes = np.flatnonzero((plain.model.cam_projection == 0) & ~plain.model.cam_distortion.any(axis=1))
    for name, index in zip(own_cameras, pinholes.tolist(), strict=True):
        yield pair(name, index)
    camera, position = plain.level_view()
    unwrap(sim.add_camera("level", position, camera.lookat.tolist(), fov=plain.model.vis.global_.fovy))
    yield pair("level", camera)


def main() -> int:
    """Print a row for each scene, and the lowest PSNR of all."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path, help="MJCF files, or folders to search for them")
    parser.add_argument("--images", type=Path, help="a folder for each scene's worst view: ours, and MuJoCo's")
    parser.add_argument("--backend", default="mujoco")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    mujoco.set_mju_user_warning(lambda _: None)
    files = [file for path in arguments.paths for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path])]
    lowest = []
    for file in files:
        try:
            views = {quality: compare(file, quality, arguments.backend) for quality in QUALITIES}
        except (ValueError, StrandsRobotsError) as error:
            print(f"{file}: not loaded. {' '.join(str(error).split())[:120]}", flush=True)
            continue
        worst = {quality: min(pairs, key=lambda pair: pair.psnr) for quality, pairs in views.items()}
        figures = (f"{quality} {pair.psnr:.1f} dB ({pair.view})" for quality, pair in worst.items())
        print(f"{file}: {', '.join(figures)}", flush=True)
        lowest.append(min(pair.psnr for pair in worst.values()))
        if arguments.images:
            for quality, pair in worst.items():
                _save(pair, arguments.images / f"{file.parent.name}-{file.stem}-{quality}.png")
    passed = sum(figure >= LEAST_PSNR for figure in lowest)
    print(f"{passed} of {len(lowest)} scenes reach {LEAST_PSNR:g} dB. The lowest is {min(lowest, default=0):.1f} dB.")
    return int(not lowest or passed < len(lowest))


def _save(pair: Pair, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.hstack([pair.ours, pair.plain])).save(path)


if __name__ == "__main__":
    sys.exit(main())
