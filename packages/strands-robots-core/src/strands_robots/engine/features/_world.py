"""Features of the whole model."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import mujoco

from strands_robots.engine.features._actuators import laws
from strands_robots.engine.features._registry import Use, feature, label, parts

_PHYSICAL_FLAGS = (
    *("constraint", "equality", "frictionloss", "limit", "contact"),
    *("spring", "damper", "gravity", "actuation"),
)


@feature
def fluid_forces(model: Any) -> Iterator[Use]:
    """Drag from the options `density`, `viscosity` and `wind`."""
    return (Use(f"the option {name}") for name in ("density", "viscosity") if getattr(model.opt, name))


@feature
def ellipsoid_fluid(model: Any) -> Iterator[Use]:
    """A geom's `fluidshape`."""
    return parts(model, "geom", model.geom_fluid)


@feature
def disabled_physics(model: Any) -> Iterator[Use]:
    """A flag that switches off gravity, contacts, limits, springs or the like."""
    for flag in _PHYSICAL_FLAGS:
        if model.opt.disableflags & int(getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag.upper()}")):
            yield Use(f"the flag {flag}")


@feature
def disabled_actuators(model: Any) -> Iterator[Use]:
    """The option `actuatorgroupdisable`."""
    if model.opt.disableactuator:
        yield Use("the option actuatorgroupdisable")


@feature
def sleeping(model: Any) -> Iterator[Use]:
    """The flag `sleep`, which stops slow bodies."""
    if model.opt.enableflags & int(mujoco.mjtEnableBit.mjENBL_SLEEP):
        yield Use("the flag sleep")


@feature
def flexes(model: Any) -> Iterator[Use]:
    """A deformable body: `flex` or `flexcomp`."""
    for flex in range(model.nflex):
        yield Use(f"the flex {mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex)!r}")


@feature
def plugins(model: Any) -> Iterator[Use]:
    """A plugin, or a `user` callback, on a body or an actuator."""
    yield from parts(model, "body", model.body_plugin >= 0)
    for actuator in range(model.nu):
        if model.actuator_plugin[actuator] >= 0 or "user" in laws(model, actuator):
            yield Use(label(model, "actuator", actuator))
