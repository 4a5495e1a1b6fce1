"""Checks a backend's `CAPABILITIES`, or derives them."""

from __future__ import annotations

from strands_robots.simulation.capabilities import (
    CORE_CAPABILITIES,
    DEFAULT_CAPABILITIES,
    KNOWN_CAPABILITIES,
    MANIPULATION_MEMBERS,
    OPTIONAL_MEMBERS,
    ManipulationOptional,
)
from strands_robots.simulation.simulator._optional import OptionalMembers


def _source_of_refusals(capability: str) -> type:
    return OptionalMembers if capability in OPTIONAL_MEMBERS else ManipulationOptional


def _refusals(backend: type, capability: str) -> list[str]:
    """The members of a capability for which the backend still inherits a refusal."""
    source = _source_of_refusals(capability)
    members = (OPTIONAL_MEMBERS | MANIPULATION_MEMBERS).get(capability, ())
    return [member for member in members if getattr(backend, member) is getattr(source, member)]


def derive_capabilities(backend: type) -> frozenset[str]:
    """The default set, and each optional capability whose members the backend overrides."""
    return frozenset(name for name in (*DEFAULT_CAPABILITIES, *OPTIONAL_MEMBERS) if not _refusals(backend, name))


def refuse_undeclared(backend: type, declared: frozenset[str]) -> None:
    """Put the standard refusal in place of each inherited member whose capability is not declared."""
    for capability, members in (OPTIONAL_MEMBERS | MANIPULATION_MEMBERS).items():
        for member in members if capability not in declared else ():
            if member not in vars(backend):
                setattr(backend, member, getattr(_source_of_refusals(capability), member))


def check_declaration(backend: type, declared: object) -> None:
    """Raise `TypeError` for a missing core name, an unknown name, or a claim with no override behind it."""
    label = f"{backend.__name__}.CAPABILITIES"
    if not isinstance(declared, set | frozenset | list | tuple) or not all(isinstance(n, str) for n in declared):
        raise TypeError(f"{label} must be a set of capability names.")
    if missing := sorted(CORE_CAPABILITIES - set(declared)):
        raise TypeError(f"{label} lacks the core capabilities {', '.join(missing)}.")
    for name in sorted(declared):
        if name not in KNOWN_CAPABILITIES and not all(name.partition(":")):
            known = ", ".join(sorted(KNOWN_CAPABILITIES))
            raise TypeError(f"{label} has the unknown name {name!r}. Use '<vendor>:<name>', or one of: {known}.")
        if refused := _refusals(backend, name):
            raise TypeError(f"{label} claims {name!r} but does not override {', '.join(refused)}.")
