"""Floors: the one that a robot stood on in its own file, a scene's, and what makes any robot meet any floor."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np
from mujoco import mjtGeom

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.engine._elevation import Floor
from strands_robots.engine.loader._bounds import posed
from strands_robots.engine.loader.appearance import UNSEEN_GROUP
from strands_robots.engine.loader.inspection import movable_bodies

_PAIR_FIELDS = ("condim", "friction", "solref", "solreffriction", "solimp", "margin", "gap", "adhesion")
_CONTACT_FIELDS = ("friction", "priority", "solref", "solimp", "margin")
_FLOOR_WORDS = ("floor", "ground")
_STEEPEST = 0.7
"""The least z of a floor's normal, which is a slope of 45 degrees. A steeper plane is a wall."""
_NARROWEST = 1.0
"""In metres. A box or a height field that is narrower is no floor."""
_MASK_BITS = 31


@dataclass(frozen=True)
class Footing:
    """How a robot or an object stood on the floor of its own file."""

    height: float = 0.0
    """That floor's z, in metres."""
    pairs: Sequence[tuple[str, dict[str, Any]]] = ()
    """The geoms that were paired with it, each with that contact's parameters."""
    masked: frozenset[str] = frozenset()
    """The geoms that must touch the ground, though their masks would pass through an ordinary one."""


def take_out_floor(spec: Any, notes: list[str]) -> Footing | None:
    """Delete the planes of a file that is no scene. None if none of them was a floor."""
    planes = [geom for geom in _fixed_geoms(spec.worldbody) if geom.type == mjtGeom.mjGEOM_PLANE]
    floors = _floors_among(spec, planes)
    footing = _footing_on(spec, floors, spec) if floors else None
    if footing:
        notes.append(_floor_note(spec, floors, footing))
    if others := [plane.name for plane in planes if plane not in floors]:
        notes.append(f"The planes {', '.join(others)} were left out, as part of the file's scenery.")
    names = {plane.name for plane in planes}
    pairs = [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} & names]
    sensors = [sensor for sensor in spec.sensors if {sensor.objname, sensor.refname} & names]
    for element in (*pairs, *sensors, *planes):
        spec.delete(element)
    return footing


def _floor_note(spec: Any, floors: list[Any], footing: Footing) -> str:
    blank = mujoco.MjSpec()
    ordinary = blank.worldbody.add_geom()
    differences = [f"at z = {footing.height:g}"] if footing.height else []
    if any(_normal(spec, floor)[2] < 1 - 1e-9 for floor in floors):
        differences.append("with its slope")
    differences += [
        f"with its {field}"
        for field in _CONTACT_FIELDS
        if any(not np.allclose(getattr(floor, field), getattr(ordinary, field)) for floor in floors)
    ]
    floor = ", ".join(["The file's own floor", *differences]) + ("," if differences else "")
    return f"{floor} was left out; the world's ground takes its place."


def footing_in_scene(scene: Any, robot: Any) -> Footing | None:
    """How a robot stands in a scene that includes it. With furniture there it may stand on that, so its z is kept."""
    planes = [geom for geom in _fixed_geoms(scene.worldbody) if geom.type == mjtGeom.mjGEOM_PLANE]
    floors = _floors_among(scene, planes)
    holds_the_robot = {body.name for body in scene.bodies} & {body.name for body in robot.bodies[1:]}
    if not (floors and holds_the_robot):
        return None
    footing = _footing_on(scene, floors, robot)
    has_furniture = _count_fixed_solids(scene) > _count_fixed_solids(robot)
    return dataclasses.replace(footing, height=0.0) if has_furniture else footing


def _count_fixed_solids(spec: Any) -> int:
    return sum(geom.type != mjtGeom.mjGEOM_PLANE and _collides(geom) for geom in _fixed_geoms(spec.worldbody))


def _footing_on(scene: Any, floors: list[Any], robot: Any) -> Footing:
    own = {geom.name: geom for geom in robot.geoms if geom.type != mjtGeom.mjGEOM_PLANE}
    floor_names = {floor.name for floor in floors}
    pairs = {}
    for pair in scene.pairs:
        for floor, geom in ((pair.geomname1, pair.geomname2), (pair.geomname2, pair.geomname1)):
            if floor in floor_names and geom in own:
                pairs[geom] = contact_of(pair)
    masked = {
        name
        for name, geom in own.items()
        if any(_masks_meet(geom, floor) for floor in floors) and not _meets_ordinary_ground(geom)
    }
    height = max(_as_plane(scene, floor).height(0.0, 0.0) for floor in floors)
    return Footing(float(height), list(pairs.items()), frozenset(masked))


def contact_of(pair: Any) -> dict[str, Any]:
    """A pair's parameters, as `add_pair` takes them."""
    return {field: np.copy(getattr(pair, field)).tolist() for field in _PAIR_FIELDS if hasattr(pair, field)}


def standing_geoms(model: Any, footing: Footing) -> list[int]:
    """The geoms of a compiled file that can move, and that the ground will stop."""
    named = footing.masked | {geom for geom, _ in footing.pairs}
    by_mask = (model.geom_contype | model.geom_conaffinity) & 1
    moves = movable_bodies(model)[model.geom_bodyid]
    return [geom for geom in np.flatnonzero(moves).tolist() if by_mask[geom] or model.geom(geom).name in named]


def give_footing(model: Any, footing: Footing, notes: list[str]) -> Footing:
    """For a floating model of which nothing would touch the ground: let its collision shapes do so."""
    if standing_geoms(model, footing) or not model.ngeom:
        return footing
    is_collider = (model.geom_contype | model.geom_conaffinity) != 0
    is_collider |= model.geom_group >= UNSEEN_GROUP
    is_collider[[*model.pair_geom1, *model.pair_geom2]] = True
    if not is_collider.any():
        notes.append("It has no geom that collides, so it falls through the ground. Give the file with its floor.")
        return footing
    notes.append("No geom's mask meets the ground, so its collision shapes were made to.")
    names = frozenset(model.geom(geom).name for geom in np.flatnonzero(is_collider))
    return dataclasses.replace(footing, masked=names)


def scene_floors(spec: Any, model: Any) -> list[Floor]:
    """A scene's planes and height fields that face up, and its boxes that are called a floor."""
    data = posed(model, model.qpos0)
    fixed = list(_fixed_geoms(spec.worldbody))
    planes = _floors_among(spec, [geom for geom in fixed if geom.type == mjtGeom.mjGEOM_PLANE])
    floors = [_as_plane(spec, plane) for plane in planes]
    for geom in filter(_collides, fixed):
        compiled = model.geom(geom.name)
        origin = data.geom_xpos[compiled.id].copy()
        axes = data.geom_xmat[compiled.id].reshape(3, 3).copy()
        if geom.type == mjtGeom.mjGEOM_HFIELD and axes[2, 2] > 1 - 1e-9:
            field = model.hfield(compiled.dataid[0])
            floors.append(Floor(geom.name, origin, axes, field.size[:2].copy(), field.size[2] * field.data))
        elif geom.type == mjtGeom.mjGEOM_BOX and _is_called_floor(geom):
            floors.append(_top_of_box(geom.name, origin, axes, compiled.size))
    return [floor for floor in floors if floor.half_size is None or 2 * floor.half_size.min() >= _NARROWEST]


def _top_of_box(name: str, centre: Floats, axes: Floats, half_size: Floats) -> Floor:
    up = int(np.abs(axes[2]).argmax())
    order = [(up + 1) % 3, (up + 2) % 3, up]
    upright = axes[:, order] * np.sign(axes[2, up])
    return Floor(name, centre + half_size[up] * upright[:, 2], upright, half_size[order[:2]])


def meet_floors(spec: Any, floors: Collection[str], footings: Sequence[tuple[str, Footing]], own: str | None) -> None:
    """In a composed world, let everything stand on these geoms, as it would on its own floor or on an ordinary one.

    `footings` has each model's, with the prefix of its names. `own` is the prefix of the scene that the floors belong
    to, if any. Its parts stay as its file has them.
    """
    for prefix, footing in footings:
        for geom, contact in footing.pairs:
            for floor in floors:
                spec.add_pair(geomname1=floor, geomname2=prefix + geom, **contact)
    masked = {prefix + geom for prefix, footing in footings for geom in footing.masked}
    if not masked and own is None:
        return
    geoms = spec.geoms
    floor_geoms = [geom for geom in geoms if geom.name in floors]
    guests = [geom for geom in geoms if not (own and geom.name.startswith(own)) and geom.name not in floors]
    standing = [geom for geom in guests if geom.name in masked or _meets_ordinary_ground(geom)]
    falling = [geom for geom in standing if not all(_masks_meet(geom, floor) for floor in floor_geoms)]
    bit = _spare_bit(geoms)
    for geom in falling:
        geom.contype |= bit
    for floor in floor_geoms if falling else ():
        floor.conaffinity |= bit


def _spare_bit(geoms: list[Any]) -> int:
    """The bit of the masks that the fewest geoms use, and of those the highest."""
    masks = np.array([geom.contype | geom.conaffinity for geom in geoms])
    bits = [1 << shift for shift in reversed(range(1, _MASK_BITS))]
    return min(bits, key=lambda bit: np.count_nonzero(masks & bit))


def _collides(geom: Any) -> bool:
    return bool(geom.contype or geom.conaffinity)


def _masks_meet(first: Any, second: Any) -> bool:
    return bool(first.contype & second.conaffinity or second.contype & first.conaffinity)


def _meets_ordinary_ground(geom: Any) -> bool:
    return bool((geom.contype | geom.conaffinity) & 1)


def _is_called_floor(geom: Any) -> bool:
    """By the first word of its name, so `floor_room` is, and `oven_floor` is not."""
    words = geom.name.lower().replace("/", "_").replace("-", "_").split("_")
    return words[0].rstrip("0123456789") in _FLOOR_WORDS


def _fixed_geoms(body: Any) -> Iterator[Any]:
    """Those that are welded to this body."""
    pending = [body]
    while pending:
        body = pending.pop()
        yield from body.geoms
        pending += [child for child in body.bodies if not child.joints and not child.mocap]


def _floors_among(spec: Any, planes: list[Any]) -> list[Any]:
    """Those that face up and collide. If none does, those that are only drawn, but endless or called a floor."""
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    level = [plane for plane in planes if _normal(spec, plane)[2] > _STEEPEST]
    solid = [plane for plane in level if _collides(plane) or plane.name in paired]
    return solid or [plane for plane in level if _is_called_floor(plane) or not plane.size[:2].any()]


def _normal(spec: Any, plane: Any) -> Floats:
    return _as_plane(spec, plane).axes[:, 2]


def _as_plane(spec: Any, plane: Any) -> Floor:
    """Its pose is worked out on the spec, since compiling a scene only to find its floor is slow."""
    position = np.zeros(3)
    orientation = np.array([1.0, 0, 0, 0])
    for element in _chain(plane):
        turn = _orientation_of(spec, element)
        position = rotations.rotate(turn, position) + element.pos
        orientation = rotations.multiply(turn, orientation)
    return Floor(plane.name, position, rotations.matrix(orientation))


def _chain(element: Any) -> Iterator[Any]:
    """A geom, and the frames and the bodies that carry it, from the inside out."""
    while not (isinstance(element, mujoco.MjsBody) and element.name == "world"):  # MuJoCo 3.12 crashes past it
        yield element
        frame = element.frame
        while frame is not None:
            yield frame
            frame = frame.frame
        element = element.parent


def _orientation_of(spec: Any, element: Any) -> Floats:
    quaternion = np.array(element.quat)
    if element.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
        compiler = getattr(element, "compiler", spec.compiler)
        quaternion = np.array(spec.resolve_orientation(compiler.degree, compiler.eulerseq, element.alt))
    return np.asarray(quaternion / np.linalg.norm(quaternion))
