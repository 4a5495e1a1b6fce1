"""What was set or randomized about a world's parts without changing its scene. It is kept by name, across rebuilds."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine._layout import Layout
from strands_robots.simulation.physics import Parameter

Table = Mapping[str, Floats]
"""By name, an array with a row for each environment."""

_BY_PART = ("masses", "mass_scales", "colors", "shifts")


@dataclass(frozen=True, eq=False)
class Parameters:
    """Every value is relative to the scene's nominal one, so nothing compounds."""

    masses: Table = field(default_factory=dict)
    """By body, in kilograms."""
    mass_scales: Table = field(default_factory=dict)
    """By body."""
    friction: Table = field(default_factory=dict)
    """The `scale` of every geom's and every explicit pair's."""
    colors: Table = field(default_factory=dict)
    """By geom."""
    light: Table = field(default_factory=dict)
    """The sun's `direction` and `color`. Other lights change as the sun would."""
    shifts: Table = field(default_factory=dict)
    """By object: the x and y, in metres, that are added to its start position."""

    def tables(self) -> dict[str, Table]:
        """Those that are not empty, by their fields' names."""
        return {name: table for name, table in vars(self).items() if table}

    def _mapped(self, change: Callable[[str, str, Floats], Floats]) -> Parameters:
        tables = self.tables().items()
        return Parameters(**{name: {key: change(name, key, rows) for key, rows in t.items()} for name, t in tables})

    def of_env(self, env: int) -> dict[str, dict[str, Any]]:
        """One environment's, as `EpisodeStart.parameters`."""
        tables = self.tables().items()
        return {name: {key: rows[env].tolist() for key, rows in table.items()} for name, table in tables}

    def repeated(self, count: int) -> Parameters:
        """Environment 0's, in this many environments."""
        return self._mapped(lambda name, key, rows: np.repeat(rows[:1], count, axis=0))

    def with_envs(self, given: Mapping[int, Mapping[str, Mapping[str, Any]]]) -> Parameters:
        """With these environments' values replaced by those of their starts, where a start has them."""

        def replaced(name: str, key: str, rows: Floats) -> Floats:
            rows = rows.copy()
            for env, tables in given.items():
                rows[env] = tables.get(name, {}).get(key, rows[env])
            return rows

        return self._mapped(replaced)

    def only(self, keeps: Callable[[str], bool]) -> Parameters:
        """Without the bodies, geoms and objects whose names `keeps` refuses."""
        kept = {name: {key: rows for key, rows in getattr(self, name).items() if keeps(key)} for name in _BY_PART}
        return dataclasses.replace(self, **kept)

    def filled_from(self, other: Parameters) -> Parameters:
        """With the other's values for the bodies, geoms and objects that this has none for."""
        return dataclasses.replace(self, **{name: {**getattr(other, name), **getattr(self, name)} for name in _BY_PART})

    def for_port(self, layout: Layout, num_envs: int) -> dict[Parameter, Floats]:
        """The port's parameters that differ from the scene's."""
        nominal = functools.partial(layout.nominal_rows, count=num_envs)
        changed: dict[Parameter, Floats] = {}
        if self.masses or self.mass_scales:
            scales = self._total_mass_scales(layout, num_envs)
            changed["body_mass"] = nominal("body_mass") * scales
            changed["body_inertia"] = nominal("body_inertia") * scales[..., None]
        if self.friction:
            for name in layout.frictions:
                changed[name] = nominal(name) * self.friction["scale"][:, None, None]
        if self.colors:
            from strands_robots.engine.loader.appearance import colors

            with_materials_alpha = colors(layout.model, layout.nominal("geom_rgba"))
            changed["geom_rgba"] = np.repeat(with_materials_alpha[None], num_envs, axis=0).astype(float)
            for geom, color in self.colors.items():
                changed["geom_rgba"][:, layout.geoms[geom], :3] = color
        if self.light:
            from strands_robots.engine.loader.lights import varied_lights

            draws = self.light["direction"], self.light["color"]
            changed["light_dir"], changed["light_diffuse"] = varied_lights(layout.model, *draws)
        return changed

    def _total_mass_scales(self, layout: Layout, num_envs: int) -> Floats:
        scales = np.ones((num_envs, layout.sizes.bodies))
        for name, mass in self.masses.items():
            body = layout.bodies[name]
            scales[:, body] = mass / layout.nominal("body_mass")[body]
        for name, scale in self.mass_scales.items():
            scales[:, layout.bodies[name]] *= scale
        return scales


def is_part_of(entity: str, name: str) -> bool:
    """Whether a body's, a geom's or an object's name belongs to an entity."""
    return name in (entity, f"{entity}_geom") or name.startswith(f"{entity}/")
