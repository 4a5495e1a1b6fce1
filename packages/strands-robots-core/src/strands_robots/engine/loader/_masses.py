"""Fixes a file's masses, so that they are the same in any world."""

from __future__ import annotations

from typing import Any

import mujoco
import numpy as np

_ALL_GROUPS = [0, mujoco.mjNGROUP - 1]


def masses_depend_on_the_file(spec: Any) -> bool:
    """Whether they would change in a world, where `settotalmass` is lost and collision shapes may change group."""
    low, high = _ALL_GROUPS
    return (
        spec.compiler.settotalmass > 0
        or any(list(body.compiler.inertiagrouprange) != _ALL_GROUPS for body in spec.bodies)
        or any(not low <= geom.group <= high for geom in spec.geoms)
    )


def fix_masses(spec: Any, factor: float = 1.0) -> None:
    """Give each body, in so many words, the mass and the inertia that the compiler finds for it, times `factor`."""
    model = _compile_in_own_frames(spec)
    spec.compiler.settotalmass = -1
    for body in spec.bodies[1:]:
        compiled = model.body(body.name)
        body.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_FALSE
        body.compiler.boundmass = 0
        body.compiler.boundinertia = 0
        body.explicitinertial = True
        body.mass = factor * compiled.mass[0]
        body.ipos = compiled.ipos
        body.iquat = compiled.iquat
        body.ialt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
        body.fullinertia = [np.nan] * 6
        body.inertia = factor * compiled.inertia


def _compile_in_own_frames(spec: Any) -> Any:
    """With `align`, the compiler moves a free body's frame to its centre of mass."""
    unaligned = spec.copy()
    for joint in unaligned.joints:
        joint.align = 0
    return unaligned.compile()
