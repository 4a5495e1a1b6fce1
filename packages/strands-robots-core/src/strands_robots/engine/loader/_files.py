"""Opens a model's file: as a spec with every part named, or as the list of the files that it is made of."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco

from strands_robots.core.datafile import located
from strands_robots.core.errors import ArgumentError
from strands_robots.engine.loader.urdf.document import read_urdf, referred_files

FREE_JOINT_NAME = "floating_base_joint"


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong inside into an `ArgumentError` with the file and the cause."""
    with located(path):
        try:
            yield
        except OSError as error:
            raise ArgumentError(f"cannot read the file ({error.strerror}).") from None
        except ArgumentError:
            raise
        except RecursionError:
            raise ArgumentError("its elements are nested too deeply.") from None
        except (ValueError, mujoco.FatalError) as error:
            raise ArgumentError(" ".join(str(error).removeprefix("Error: ").split())) from None


def read_mjcf(path: Path) -> Any:
    """MuJoCo picks its parser by the suffix, so the file is handed over under a name that it knows."""
    alias = str(path.with_suffix(".xml"))
    return mujoco.MjSpec.from_file(alias, include=None if alias == str(path) else {alias: path.read_bytes()})


def model_files(path: Path) -> list[Path]:
    """A model's file, with its includes, meshes and textures. Nothing is compiled."""
    with reading(path):
        includes: list[Path] = []
        if (urdf := read_urdf(path, includes)) is not None:
            files = [*includes, *referred_files(urdf, path)]
        else:
            spec = read_mjcf(path)
            # The library's list has the wrong folder for an asset that was found beside an include.
            beside = [asset.file for asset in (*spec.meshes, *spec.textures, *spec.hfields) if Path(asset.file).root]
            files = list(map(Path, [*mujoco.mju_getXMLDependencies(str(path)), *beside]))
        return [path, *filter(Path.is_file, files)]


def name_parts(spec: Any) -> None:
    """Give a name to each body, joint, geom, camera and actuator that has none."""

    def fill(elements: list[Any], stem: Any) -> None:
        taken = {element.name for element in elements}
        for element in elements:
            if not element.name:
                numbered = (f"{stem(element)}{n}" for n in itertools.count(2))
                element.name = next(n for n in itertools.chain([stem(element)], numbered) if n not in taken)
                taken.add(element.name)

    free = mujoco.mjtJoint.mjJNT_FREE
    fill(spec.bodies, lambda _: "body")
    fill(spec.joints, lambda joint: FREE_JOINT_NAME if joint.type == free else f"{joint.parent.name}_joint")
    fill(spec.geoms, lambda geom: f"{geom.parent.name}_geom")
    fill(spec.cameras, lambda _: "camera")
    fill(spec.actuators, lambda actuator: actuator.target or "actuator")


def counted(count: int, noun: str) -> list[str]:
    """A phrase such as `2 sensors`, for a list of what is unused. The list is empty for none."""
    return [f"{count} {noun}{'s' if count > 1 else ''}"] if count else []
