"""Adding, listing and removing objects."""

from __future__ import annotations

from typing import Any

from strands_robots.core import checks
from strands_robots.engine._entities import Entity, ModelObjectEntity, ObjectEntity
from strands_robots.engine._members.robots import add_model, remarks, with_remarks
from strands_robots.engine._placement import seat_object
from strands_robots.engine._world import World
from strands_robots.simulation.capabilities import GLOSS, MESHES, MODEL_OBJECTS, TEXTURES, CapabilityNotSupported
from strands_robots.simulation.entities import GLOSS_KEYS, ModelRequest
from strands_robots.simulation.models import SimObject
from strands_robots.simulation.results import Result, success


def read_files(item: SimObject, capabilities: frozenset[str], *, keep_size: bool) -> tuple[list[str], list[str]]:
    """Read its mesh and its texture, if the engine can show them. It is slow, and needs no lock.

    It returns the notes, and what is unused.
    """
    if not (item.mesh_path or item.material):
        return [], []
    from strands_robots.engine.loader import load_object_files

    material_keys = set(item.material or ())
    needs = {MESHES: item.mesh_path, TEXTURES: material_keys - {*GLOSS_KEYS}, GLOSS: material_keys & {*GLOSS_KEYS}}
    for capability, is_needed in needs.items():
        if is_needed and capability not in capabilities:
            raise CapabilityNotSupported(capability, "add_object")
    return load_object_files(item, keep_size=keep_size)


def add(world: World, item: SimObject, notes: list[str], unused: list[str]) -> Result:
    """See `add_object`."""
    world.require_free_name(item.name)
    world.add("add_object", ObjectEntity(item))
    world.log_notes(item.name, remarks(notes, unused))
    facts = {"name": item.name, **_facts(item), "notes": notes, "unused": unused}
    return success(with_remarks(f"Added the {item.shape} {item.name!r}.", facts), facts)


def read_model(item: SimObject, request: ModelRequest, capabilities: frozenset[str]) -> ModelObjectEntity:
    """An object from its MJCF or URDF file. It is slow, and needs no lock."""
    if MODEL_OBJECTS not in capabilities:
        raise CapabilityNotSupported(MODEL_OBJECTS, "add_object")
    from strands_robots.engine.loader import load_object

    return ModelObjectEntity(item, load_object(item, request))


def add_from_model(world: World, entity: ModelObjectEntity, *, is_placed: bool) -> Result:
    """See `add_object`. `is_placed` says whether the caller chose its position."""
    assert entity.item
    entity.model.notes.extend(seat_object(world, entity, is_placed=is_placed))
    of_model = add_model(world, "add_object", entity)
    facts = {key: of_model[key] for key in ("name", "model_path", "cameras", "notes", "unused")} | _facts(entity.item)
    facts["joints"] = _joint_names(entity)
    held = "static" if entity.item.is_static else "loose"
    added = f"Added the {held} object {entity.name!r}. Its joints: {', '.join(facts['joints']) or 'none'}."
    return success(with_remarks(added, facts), facts)


def remove(world: World, name: str) -> Result:
    """See `remove_object`."""
    checks.choice("object", name, world.record.objects)
    cameras = world.remove("remove_object", name)
    return success(f"Removed the object {name!r}.", {"removed_cameras": cameras})


def listing(world: World) -> Result:
    """See `list_objects`."""
    built = world.built()
    positions, _ = built.poses()
    colors = world.present_parameters.colors
    objects = {}
    for name, item in world.record.objects.items():
        facts = objects[name] = _facts(item)
        facts["position"] = positions[0, item.body_id].tolist()
        if item.model_path:
            facts["joints"] = _joint_names(world.entities[name])
        if "body_mass" in built.parameters:
            facts["mass"] = float(built.parameter("body_mass")[built.layout.spans[name].bodies].sum())
        if f"{name}_geom" in colors:
            facts["color"][:3] = colors[f"{name}_geom"][0].tolist()
    return success(f"Objects: {', '.join(objects) or 'none'}.", {"objects": objects})


def _joint_names(entity: Entity) -> list[str]:
    return [f"{entity.name}/{joint.name}" for joint in entity.scalar_joints]


def _facts(item: SimObject) -> dict[str, Any]:
    return {
        "shape": item.shape,
        "size": list(item.size),
        "is_static": item.is_static,
        "mass": item.mass,
        "position": list(item.position),
        "color": list(item.color),
    }
