"""Finds a robot's model file and its roles by name.

In order: `register_urdf`, `STRANDS_ASSETS_DIR` and the working directory, plugins, MuJoCo Menagerie.
Names ignore case, and `-` equals `_`.
"""

from __future__ import annotations

import math
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from strands_robots.core import checks, plugins
from strands_robots.core.errors import ArgumentError, StateError, missing_package, unknown_name
from strands_robots.core.robots import Gripper, Roles


@dataclass(frozen=True)
class RobotEntry:
    """A robot's MJCF or URDF file, and its roles."""

    path: Path
    roles: Roles = field(default_factory=Roles)
    fixed_base: bool | None = None
    scene: Path | None = None
    """An MJCF file that stands the robot on a floor, from which its height and its contacts with that are taken."""


_ALIASES = {
    "so100": "trs_so_arm100",
    "so101": "robotstudio_so101",
    "panda": "franka_emika_panda",
    "franka": "franka_emika_panda",
    "go2": "unitree_go2",
    "g1": "unitree_g1",
}
_SO_LABELS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
_SO100_JOINTS = ("Rotation", "Pitch", "Elbow", "Wrist_Pitch", "Wrist_Roll", "Jaw")
_HALF = math.sqrt(0.5)
_ALOHA_GRIPPERS = {
    side: Gripper(
        body=f"{side}/gripper_link",
        tool_position=(0.135, 0.0, -0.003),
        tool_orientation=(0.5, 0.5, 0.5, 0.5),
        action_key=f"{side}/gripper",
        open=0.037,
        closed=0.002,
    )
    for side in ("left", "right")
}
_MENAGERIE_ROLES = {
    "aloha": Roles(grippers=_ALOHA_GRIPPERS),
    "trs_so_arm100": Roles(
        workspace=(0.0, -0.22, -math.pi / 2),
        joint_labels=dict(zip(_SO_LABELS, _SO100_JOINTS, strict=True)),
        reversed_labels=frozenset({"shoulder_pan"}),
        gripper=Gripper(
            body="Fixed_Jaw",
            tool_position=(-0.005, -0.095, 0.0),
            tool_orientation=(_HALF, _HALF, 0.0, 0.0),
            action_key="Jaw",
            open=0.8,
            closed=-0.17,
            fixed_jaw=0.013,
        ),
    ),
    "robotstudio_so101": Roles(
        home={"wrist_flex": 1.5, "wrist_roll": -1.57},
        workspace=(0.22, 0.0, 0.0),
        joint_labels={str(motor): joint for motor, joint in enumerate(_SO_LABELS, 1)},
        gripper=Gripper(
            body="gripper",
            tool_position=(0.005, 0.0, -0.093),
            tool_orientation=(0.0, 0.0, 1.0, 0.0),
            action_key="gripper",
            open=0.8,
            closed=-0.17,
            fixed_jaw=0.013,
        ),
    ),
    "franka_emika_panda": Roles(
        workspace=(0.5, 0.0, 0.0),
        gripper=Gripper(
            body="hand",
            tool_position=(0.0, 0.0, 0.1034),
            tool_orientation=(_HALF, 0.0, 0.0, _HALF),
            action_key="actuator8",
            open=255.0,
            closed=0.0,
        ),
    ),
}

_registered: dict[str, tuple[str, RobotEntry]] = {}


def _fold(name: str) -> str:
    return name.lower().replace("-", "_")


def canonical_name(name: str) -> str:
    """The one spelling that all of a robot's names share: `Go2` and `unitree-go2` are `unitree_go2`."""
    return _ALIASES.get(_fold(name), _fold(name))


def register_urdf(
    data_config: str, urdf_path: str, *, roles: Roles | None = None, fixed_base: bool | None = None
) -> None:
    """Make a robot's file available under a name.

    Args:
        data_config: The name.
        urdf_path: An MJCF, URDF or xacro file.
        roles: Its gripper and its workspace, which the arm benchmarks need.
        fixed_base: Whether the base is held in place. By default, as the file says.
    """
    name = checks.name("data_config", data_config)
    path = checks.path("urdf_path", urdf_path)
    path = next((folder / path for folder in _search_folders() if (folder / path).is_file()), path)
    _registered[canonical_name(name)] = (
        name,
        RobotEntry(path.absolute(), roles or Roles(), checks.optional(checks.flag, "fixed_base", fixed_base)),
    )


def unregister_urdf(data_config: str) -> None:
    """Forget a name that `register_urdf` was given, if it was."""
    _registered.pop(canonical_name(data_config), None)


def list_registered_urdfs() -> dict[str, str | None]:
    """What `register_urdf` was given, by name; None where the file is missing."""
    return {name: resolve_urdf(name) for name, _ in _registered.values()}


def resolve_urdf(data_config: str) -> str | None:
    """The registered or local file for a name, without plugins or Menagerie.

    Args:
        data_config: A model's name.
    """
    entry = _find_local(data_config)
    return str(entry.path) if entry and entry.path.is_file() else None


def resolve_model(name: str, prefer_scene: bool = True, *, allow_download: bool = True) -> str | None:
    """The model file for a name, or None.

    Args:
        name: A model's name, such as `so100`.
        prefer_scene: Whether to give Menagerie's scene for it, with a floor, and not the bare robot.
        allow_download: Whether Menagerie's files may be fetched.
    """
    entry = _find(name, prefer_scene, allow_download)
    return str(entry.path) if entry and entry.path.is_file() else None


def find_robot(name: str) -> RobotEntry:
    """The bare robot of that name, downloaded if need be. Raises rather than give any other."""
    if entry := _find(name, prefer_scene=False, allow_download=True):
        return entry
    hint = f"For a file of your own, give its path. {plugins.bench_hint()}"
    raise unknown_name("robot model", name, list_models(), hint)


def list_models() -> dict[str, str]:
    """Every robot name, with where its model comes from."""
    models = dict.fromkeys(plugins.collect("strands_robots_robots"), "installed")
    menagerie = _menagerie()
    for name in [*_ALIASES, *menagerie.names()]:
        robot = menagerie.get(canonical_name(name))
        where = "on disk" if _on_disk(robot) else "not downloaded"
        models.setdefault(name, f"Menagerie {robot.name}, {where}")
    return models | {name: f"registered, {entry.path}" for name, entry in _registered.values()}


def list_available_models() -> str:
    """`list_models` as a table, with a section for registered files if there are any."""
    registered = list_registered_urdfs()
    rows = [f"{name:28}{source}" for name, source in list_models().items() if name not in registered]
    if registered:
        rows += ["", "Registered URDFs:", *(f"{n:28}{p or 'file missing'}" for n, p in registered.items())]
    return "\n".join(rows)


def _find(name: str, prefer_scene: bool, allow_download: bool) -> RobotEntry | None:
    if entry := _find_local(checks.name("The robot's name", name)):
        return entry
    provided = {canonical_name(n): e for n, e in plugins.collect("strands_robots_robots").items()}
    key = canonical_name(name)
    return provided.get(key) or _find_in_menagerie(key, prefer_scene, allow_download)


def _search_folders() -> list[Path]:
    assets = os.environ.get("STRANDS_ASSETS_DIR", "").split(os.pathsep)
    return [*(checks.path("STRANDS_ASSETS_DIR", folder) for folder in assets if folder), Path.cwd()]


def _find_local(name: str) -> RobotEntry | None:
    if known := _registered.get(canonical_name(name)):
        return known[1]
    stems = dict.fromkeys([name, _fold(name), canonical_name(name)])
    places = [f"{p}{suffix}" for stem in stems for p in (stem, f"{stem}/{stem}") for suffix in (".xml", ".urdf")]
    if Path(name).suffix:
        places.insert(0, name)
    paths = (folder / checks.path("The robot's name", p) for folder in _search_folders() for p in places)
    path = next((path for path in paths if os.path.isfile(path)), None)  # noqa: PTH113 (long names)
    if path is None:
        return None
    scene = path.with_name("scene.xml")
    is_laid_out_as_menagerie = path.parent.name == path.stem and path.suffix == ".xml" and scene.is_file()
    return RobotEntry(path, scene=scene if is_laid_out_as_menagerie else None)


def _menagerie() -> Any:
    try:
        import mujoco_menagerie
    except ImportError:
        raise missing_package("Finding robot models", "strands-robots-core[models]") from None
    return mujoco_menagerie


def _on_disk(robot: Any) -> Path | None:
    cache = _menagerie().Cache()
    roots = [*_search_folders(), *([cache.root] if cache.root else [])]
    model_file = robot.entry(robot.default_model).file
    if found := next((root / robot.name for root in roots if (root / robot.name / model_file).is_file()), None):
        return Path(found)
    return Path(cache.model_path(robot)) if not cache.root and cache.is_cached(robot) else None


def _find_in_menagerie(key: str, prefer_scene: bool, allow_download: bool) -> RobotEntry | None:
    menagerie = _menagerie()
    name = next((name for name in menagerie.names() if _fold(name) == key), None)
    if name is None:
        return None
    robot = menagerie.get(name)
    folder = _on_disk(robot) or (_download(robot) if allow_download else None)
    if folder is None:
        return None
    file = robot.entry(None if prefer_scene else robot.default_model).file
    scene = folder / robot.entry(None).file
    has_scene = scene != folder / file and scene.is_file()
    return RobotEntry(folder / file, _MENAGERIE_ROLES.get(name, Roles()), scene=scene if has_scene else None)


def _download(robot: Any) -> Path:
    menagerie = _menagerie()
    if root := menagerie.Cache().root:
        raise ArgumentError(f"{robot.name!r} is not under MENAGERIE_ROOT={root}. Unset it to download robots.")
    megabytes = (robot.download_size or 0) / 1e6
    print(f"Downloading {robot.name} from MuJoCo Menagerie ({megabytes:.1f} MB, once)...", file=sys.stderr)
    try:
        return Path(robot.path())
    except (menagerie.MenagerieError, OSError) as error:
        raise StateError(
            f"Could not download the robot {robot.name!r}: {error}. "
            "Without a network, set MENAGERIE_ROOT to a copy of MuJoCo Menagerie."
        ) from error
