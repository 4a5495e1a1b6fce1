"""Results, capabilities and self-description."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from strands_robots.conformance.catalogue import clause
from strands_robots.conformance.lab import Lab
from strands_robots.simulation import (
    CapabilityNotSupported,
    SimEngine,
    result_json,
    result_text,
)
from strands_robots.simulation.capabilities import (
    BODY_STATE,
    CAMERA_RECORDING,
    CONTACTS,
    CORE_CAPABILITIES,
    INVENTORY,
    KNOWN_CAPABILITIES,
    MANIPULATION_MEMBERS,
    OBJECTS,
    OPTIONAL_MEMBERS,
    POLICY_ROLLOUT,
    RECORDING,
    ROBOTS,
    UNSUPPORTED_BY_BACKEND,
    WORLD,
)

_CALLS: dict[str, tuple[Any, ...]] = {
    "robot_joint_names": ("bot",),
    "add_object": ("thing", "box", [3, 0, 1]),
    "remove_object": ("thing",),
    "load_scene": ("no such scene.xml",),
    "get_body_state": ("thing",),
    "raycast": ([0, 0, 1], [0, 0, -1]),
    "add_camera": ("eye",),
    "remove_camera": ("eye",),
    "move_object": ("thing", [3, 0, 2]),
    "set_joint_positions": ({},),
    "set_joint_velocities": ({},),
    "set_joint_drives": (None,),
    "send_action_batch": ([[0.0]],),
    "reset_envs": ([0],),
    "set_gravity": (-9.81,),
    "set_timestep": (0.002,),
    "set_body_properties": ("thing", 1.0),
    "apply_force": ("thing", [0, 0, 0]),
    "set_terrain": (None,),
    "run_multi_policy": ({},),
    "verify_dataset_episodes": (0,),
    "replay_episode": ("no/such_dataset",),
}
_MEMBERS = {**MANIPULATION_MEMBERS, **OPTIONAL_MEMBERS, POLICY_ROLLOUT: ("eval_policy",)}


def _refusal(sim: SimEngine, member: str) -> str | None:
    """The capability that a member says it lacks, if it refuses in either standard way."""
    try:
        result = getattr(sim, member)(*_CALLS.get(member, ()))
    except CapabilityNotSupported as error:
        return error.capability
    facts = result_json(result) if isinstance(result, dict) else {}
    return facts.get("capability") if facts.get("code") == UNSUPPORTED_BY_BACKEND else None


def _well_formed(result: Any) -> bool:
    blocks = result.get("content") if isinstance(result, dict) else None
    if not isinstance(blocks, list) or result.get("status") not in ("success", "error"):
        return False
    try:
        json.dumps([block["json"] for block in blocks if "json" in block], allow_nan=False)
    except (TypeError, ValueError):
        return False
    return all(len(block) == 1 and set(block) <= {"text", "json", "image"} for block in blocks) and bool(
        result_text(result)
    )


@clause(WORLD, hint="Build results with strands_robots.simulation.results; turn arrays into lists.")
def envelopes(lab: Lab) -> None:
    """A result has a status and a list of blocks, with some text, and its facts are plain JSON."""
    sim = lab.engine()
    calls: dict[str, Callable[[], Any]] = {
        "create_world": sim.create_world,
        "add_robot": lambda: lab.add(sim),
        "step": sim.step,
        "a refused step": lambda: sim.step(-1),
        "send_action": lambda: sim.send_action({}, "bot"),
        "get_state": sim.get_state,
        "reset": sim.reset,
        "remove_robot": lambda: sim.remove_robot("bot"),
        "destroy": sim.destroy,
    }
    for name, call in calls.items():
        lab.same(f"the result of {name} is well formed", _well_formed(call()), True)


@clause(OBJECTS, BODY_STATE, CONTACTS, INVENTORY, hint="Turn arrays and NumPy scalars into lists and floats.")
def query_envelopes(lab: Lab) -> None:
    """The facts of the queries are plain JSON too."""
    sim = lab.with_cube(0.049)
    results = [sim.get_body_state("cube"), sim.get_contacts(), sim.list_bodies(), sim.list_objects()]
    lab.same("well formed", [_well_formed(result) for result in results], [True] * 4)


@clause(ROBOTS, hint="Use strands_robots.core.errors.unknown_name.")
def errors_list_valid_names(lab: Lab) -> None:
    """The error for a wrong name says which names are right."""
    sim = lab.world()
    lab.ok(lab.add(sim, "robert"))
    for result in (sim.remove_robot("nobody"), sim.send_action({}, "nobody")):
        lab.same("an error that names 'robert'", [result["status"], "robert" in result_text(result)], ["error", True])


@clause(WORLD, hint="Set CAPABILITIES on the class; do not override capabilities().")
def capabilities_are_valid(lab: Lab) -> None:
    """Capabilities include the four core names, and otherwise only known ones or `<vendor>:<name>`."""
    names = lab.engine().capabilities()
    lab.same("the core names that are missing", sorted(CORE_CAPABILITIES - names), [])
    lab.same("the unknown names", sorted(name for name in names - KNOWN_CAPABILITIES if ":" not in name), [])


@clause(WORLD, hint="Declare the capability, or let the member keep the refusal that it inherits.")
def undeclared_members_refuse(lab: Lab) -> None:
    """A member of an undeclared capability refuses by naming it, in a result or in `CapabilityNotSupported`."""
    sim = lab.with_robot()
    lacking = [
        (name, member) for name, members in _MEMBERS.items() if name not in sim.capabilities() for member in members
    ]
    lab.same(
        "the members that do not refuse", [member for name, member in lacking if _refusal(sim, member) != name], []
    )


@clause(WORLD, hint="Implement the member, or take its capability out of CAPABILITIES.")
def declared_members_work(lab: Lab) -> None:
    """No member of a declared capability refuses as unsupported."""
    sim = lab.with_robot()
    tried = sim.capabilities() - {RECORDING, CAMERA_RECORDING}  # they would write files
    claimed = [member for name, members in _MEMBERS.items() if name in tried for member in members]
    lab.same("the members that refuse", [member for member in claimed if _refusal(sim, member)], [])


@clause(WORLD, hint="Leave describe to SimEngine, or keep its keys.")
def describe(lab: Lab) -> None:
    """`describe` gives the live robots and capabilities, with the cameras, the methods and a note."""
    sim = lab.with_robot()
    described = sim.describe()
    lab.same("the keys that are missing", sorted({"cameras", "methods", "note"} - set(described)), [])
    lab.same(
        "robots and capabilities",
        [described["robots"], sorted(described["capabilities"])],
        [["bot"], sorted(sim.capabilities())],
    )
