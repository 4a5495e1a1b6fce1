"""Backends by name. Each is loaded on first use, so one that is broken affects no other."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import (
    ArgumentError,
    MissingPackageError,
    describe_error,
    missing_package,
    show,
    unknown_name,
)
from strands_robots.simulation.base import SimEngine
from strands_robots.simulation.results import unwrap

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

DEFAULT_BACKEND = "mujoco"
ENTRY_POINT_GROUP = "strands_robots.backends"

OUR_BACKENDS = {
    "strands-robots-mujoco": ("mujoco", "mj", "mjc", "mjx"),
    "strands-robots-newton": ("newton", "nt", "warp"),
    "strands-robots-physx": ("physx", "sapien"),
    "strands-robots-isaac": ("isaac", "isaac_sim", "isaacsim"),
}
"""Our own distributions, each with its backend's name and aliases."""

_registered: dict[str, Callable[[], type[SimEngine]]] = {}


@functools.cache
def _installed() -> dict[str, dict[str, EntryPoint]]:
    """For each name, the entry points that claim it, by distribution."""
    from importlib.metadata import entry_points

    claims: dict[str, dict[str, EntryPoint]] = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        distribution = entry.dist.name.lower().replace("_", "-") if entry.dist else entry.value
        claims.setdefault(entry.name, {})[distribution] = entry
    return claims


def list_backends() -> list[str]:
    """The name and the aliases of every installed or registered backend, sorted."""
    return sorted({*_installed(), *_registered})


def register_backend(
    name: str, loader: Callable[[], type[SimEngine]], aliases: list[str] | None = None, force: bool = False
) -> None:
    """Add a backend at run time.

    Args:
        name: What `create_simulation` is to call it.
        loader: Returns the class. It is called on first use.
        aliases: Other names for it.
        force: Whether to take a name that is in use.
    """
    if isinstance(loader, type) or not callable(loader):
        raise TypeError("loader must be a function that returns the backend class, such as `lambda: MyEngine`.")
    names = [checks.name("name", name), *checks.names("aliases", [] if aliases is None else aliases)]
    if not checks.flag("force", force) and (taken := [n for n in names if n in list_backends()]):
        raise ArgumentError(f"The backend name {taken[0]!r} is already registered. Pass force=True to replace it.")
    _registered.update(dict.fromkeys(names, loader))


def load_backend(backend: str) -> type[SimEngine]:
    """A backend's class: a run-time registration, or else ours, or else another distribution's."""
    loader = _registered.get(checks.name("backend", backend))
    loaded = loader() if loader else _load_installed(backend)
    if not (isinstance(loaded, type) and issubclass(loaded, SimEngine)):
        raise checks.refuse(f"The backend {backend!r}", "a SimEngine subclass", loaded)
    return loaded


def _load_installed(backend: str) -> Any:
    claims = _installed().get(backend, {})
    claims = {name: entry for name, entry in claims.items() if name in OUR_BACKENDS} or claims
    if not claims:
        absent = {names: package for package, names in OUR_BACKENDS.items() if names[0] not in _installed()}
        wanted = {names: package for names, package in absent.items() if backend in names}
        hint = " ".join(f"For {names[0]}: pip install {package}." for names, package in (wanted or absent).items())
        raise unknown_name("backend", backend, list_backends(), hint)
    if len(claims) > 1:
        raise ArgumentError(f"{' and '.join(sorted(claims))} both provide the backend {backend!r}. Uninstall one.")
    [(distribution, entry)] = claims.items()
    try:
        return entry.load()
    except (Exception, SystemExit) as error:
        raise MissingPackageError(
            f"The backend {backend!r} failed to load: {describe_error(error)}. "
            f"To repair it: pip install --force-reinstall {distribution}"
        ) from error


def mujoco_engine_class() -> type[SimEngine]:
    """What `strands_robots.simulation.Simulation` is. Without that backend, importing the name is an `ImportError`."""
    if DEFAULT_BACKEND not in list_backends():
        raise missing_package("Simulation, the MuJoCo engine's class,", "strands-robots-mujoco")
    return load_backend(DEFAULT_BACKEND)


def create_simulation(backend: str = DEFAULT_BACKEND, **kwargs: Any) -> SimEngine:
    """An engine, ready for `create_world`.

    Raises `ValueError` for a wrong name or option, and `ImportError` if the backend cannot be loaded.

    Args:
        backend: A backend's name or alias, such as `mujoco` or `newton`.
        **kwargs: The engine's options, such as `timestep` in seconds and `num_envs`.
    """
    engine_class = load_backend(backend)
    checks.keywords(f"backend {backend!r}", functools.partial(engine_class.__init__, None), kwargs)
    return engine_class(**kwargs)


def Robot(
    name: str,
    backend: str = DEFAULT_BACKEND,
    urdf_path: str | None = None,
    position: list[float] | None = None,
    *,
    orientation: list[float] | None = None,
    keyframe: str | int | None = None,
    fixed_base: bool | None = None,
    data_config: str | None = None,
    mode: str = "sim",
    mesh: bool = False,
    **kwargs: Any,
) -> SimEngine:
    """An engine with a world and this robot in it. Raises if any of that fails.

    Args:
        name: The robot's name and, without `urdf_path` or `data_config`, its model's.
        backend: A backend's name or alias, such as `mujoco` or `newton`.
        urdf_path: An MJCF, URDF or xacro file.
        position: Of its base, in metres.
        orientation: Of its base, as a wxyz quaternion.
        keyframe: A keyframe's name or index, or `$home`. By default it starts at its zero pose.
        fixed_base: Whether the base is held in place. By default, as the file says.
        data_config: The name of its model, such as `so100`.
        mode: It must be `sim`, since no real hardware is driven.
        mesh: It must be False, since no network mesh is joined.
        **kwargs: The engine's options.
    """
    if checks.text("mode", mode) != "sim":
        raise ArgumentError(f"mode={show(mode)} is not available: no real hardware is driven. Use mode='sim'.")
    if checks.flag("mesh", mesh):
        raise ArgumentError("mesh=True is not available: no network mesh is joined. Use mesh=False.")
    sim = create_simulation(backend, **kwargs)
    try:
        unwrap(sim.create_world())
        base: dict[str, Any] = {} if fixed_base is None else {"fixed_base": fixed_base}  # not every engine takes it
        placing: dict[str, Any] = {"position": position, "orientation": orientation, "keyframe": keyframe}
        unwrap(sim.add_robot(name, urdf_path, data_config=data_config, **placing, **base))
    except BaseException:
        sim.cleanup()
        raise
    return sim
