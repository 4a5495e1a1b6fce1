"""What was changed about a world's parts without changing its scene. It is kept by name, across rebuilds."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.simulation.engine.layout import Layout
from strands_robots.simulation.physics import Parameter


@dataclass(frozen=True)
class Tuning:
    """Every value is relative to the scene's nominal one, so nothing compounds. Draws have an environment axis."""

    masses: dict[str, float] = field(default_factory=dict)
    mass_scales: dict[str, Floats] = field(default_factory=dict)
    friction_scale: Floats | None = None
    colors: dict[str, Floats] = field(default_factory=dict)
    light: tuple[Floats, Floats] | None = None
    """The sun's direction and colour."""
    shifts: dict[str, Floats] = field(default_factory=dict)
    """Of objects' start positions, in x and y."""

    def without(self, entity: str) -> Tuning:
        """With nothing left of a robot or an object that was removed."""

        def kept(name: str, own: str) -> bool:
            return name != own and not name.startswith(f"{entity}/")

        tables = {"masses": entity, "mass_scales": entity, "shifts": entity, "colors": f"{entity}_geom"}
        pruned = {
            table: {k: v for k, v in getattr(self, table).items() if kept(k, own)} for table, own in tables.items()
        }
        return dataclasses.replace(self, **pruned)  # type: ignore[arg-type]

    def parameters(self, layout: Layout, num_envs: int) -> dict[Parameter, Floats]:
        """The port's parameters that differ from the scene's."""
        model, changed = layout.model, dict[Parameter, Floats]()

        def nominal(name: Parameter) -> Floats:
            changed[name] = np.repeat(getattr(model, name)[None], num_envs, axis=0).astype(float)
            return changed[name]

        if self.masses or self.mass_scales:
            scales = np.ones((num_envs, model.nbody))
            for name, mass in self.masses.items():
                scales[:, layout.bodies[name]] = mass / model.body_mass[layout.bodies[name]]
            for name, scale in self.mass_scales.items():
                scales[:, layout.bodies[name]] *= scale
            nominal("body_mass")[...] *= scales
            nominal("body_inertia")[...] *= scales[..., None]
        if self.friction_scale is not None:
            nominal("geom_friction")[...] *= self.friction_scale[:, None, None]
        if self.colors:
            colors = nominal("geom_rgba")
            for name, color in self.colors.items():
                colors[:, layout.geoms[name], :3] = color
        if self.light:
            nominal("light_dir")[:, 0], nominal("light_diffuse")[:, 0] = self.light
        return changed
