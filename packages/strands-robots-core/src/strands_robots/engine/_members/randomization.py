"""Domain randomization and sensor noise, and how what the user set reaches a benchmark's props."""

from __future__ import annotations

import dataclasses
import zlib
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._layout import Layout
from strands_robots.engine._noise import Noise
from strands_robots.engine._overlaps import find_overlaps
from strands_robots.engine._parameters import Parameters, Table, is_part_of
from strands_robots.engine._world import World
from strands_robots.simulation.results import Result, success

_WIDEST_SCALE = 1e3
_MOST_DRAWS = 100
_COLUMNS = {"colors": (3,), "mass_scales": (), "shifts": (2,)}
"""The tables that have a draw for each part, and the shape of one draw."""


class _Range(NamedTuple):
    """What a table was drawn from."""

    low: float
    high: float
    entropy: Any


def randomize(
    world: World,
    axes: Mapping[str, object],
    position_noise: object,
    color_range: object,
    friction_range: object,
    mass_range: object,
    seed: object,
) -> Result:
    """See `PhysicsEngine.randomize`. `axes` has the flags of `colors`, `lighting`, `physics` and `positions`."""
    chosen = [axis for axis, wanted in axes.items() if checks.flag(f"randomize_{axis}", wanted)]
    reach = checks.number("position_noise", position_noise, 0, checks.MAX_COORDINATE)
    shades = checks.interval("color_range", color_range, 0, 1)
    frictions = checks.interval("friction_range", friction_range, 0, _WIDEST_SCALE)
    masses = checks.interval("mass_range", mass_range, 1 / _WIDEST_SCALE, _WIDEST_SCALE)
    seeds = np.random.SeedSequence(checks.optional(checks.seed, "seed", seed))
    streams = dict(zip(axes, np.random.default_rng(seeds).spawn(len(axes)), strict=True))
    built = world.built()
    ranges: dict[str, _Range] = {}
    tables: dict[str, Table] = {}

    def draw_each_part(table: str, axis: str, low: float, high: float) -> None:
        ranges[table] = _Range(low, high, seeds.entropy)
        shape = (world.num_envs, *_COLUMNS[table])
        tables[table] = {name: streams[axis].uniform(low, high, shape) for name in _parts(built.layout, table)}

    if "colors" in chosen:
        draw_each_part("colors", "colors", *shades)
    if "lighting" in chosen:
        tables["light"] = _draw_light(streams["lighting"], world.num_envs)
    if "physics" in chosen:
        tables["friction"] = {"scale": streams["physics"].uniform(*frictions, world.num_envs)}
        draw_each_part("mass_scales", "physics", *masses)
    if "positions" in chosen:
        draw_each_part("shifts", "positions", -reach, reach)
        _keep_apart(built, tables["shifts"], tables["shifts"], reach, streams["positions"])
    world.change_parameters(lambda parameters: dataclasses.replace(parameters, **tables))
    world.random_ranges |= ranges
    world.shelved_parameters = dataclasses.replace(world.shelved_parameters, **{table: {} for table in ranges})
    _move_to_starts(world, tables.get("shifts", ()))
    facts: dict[str, Any] = {"randomized": chosen}
    if "physics" in chosen:
        facts["friction_scale"] = float(tables["friction"]["scale"][0])
        facts["mass_scales"] = {body: float(scale[0]) for body, scale in tables["mass_scales"].items()}
    return success(f"Randomized: {', '.join(chosen) or 'nothing'}.", facts)


def _parts(layout: Layout, table: str) -> list[str]:
    if table == "colors":
        return [name for name, geom in layout.geoms.items() if not layout.ground[geom]]
    if table == "mass_scales":
        return [name for name, body in layout.bodies.items() if layout.nominal("body_mass")[body]]
    return [name for name, item in layout.objects.items() if not item.is_static]


def _draw_light(rng: np.random.Generator, count: int) -> Table:
    direction = np.append(rng.uniform(-0.7, 0.7, (count, 2)), -np.ones((count, 1)), axis=1)
    brightness = rng.uniform(0.2, 0.65, (count, 1))
    tint = rng.uniform(0.85, 1, (count, 3))
    return {"direction": direction / np.linalg.norm(direction, axis=1, keepdims=True), "color": brightness * tint}


def _keep_apart(
    built: BuiltScene, shifts: Table, movable: Collection[str], reach: float, rng: np.random.Generator
) -> None:
    """Draw again, in place, the `movable` shifts that put an object inside something that it was clear of.

    Where there is no room, they end as zero.
    """
    if not movable:
        return
    initial = EnvState.initial(built.layout)
    as_placed = {overlap.names for overlap in find_overlaps(built, initial, movable)}
    for env in range(built.num_envs):
        for attempt in range(_MOST_DRAWS + len(movable)):
            shifted = initial.shifted({name: rows[env] for name, rows in shifts.items()})
            pairs = {overlap.names for overlap in find_overlaps(built, shifted, movable)} - as_placed
            if not pairs:
                break
            for name in sorted({name for pair in pairs for name in pair if name in movable}):
                shifts[name][env] = rng.uniform(-reach, reach, 2) if attempt < _MOST_DRAWS else 0.0


def _move_to_starts(world: World, objects: Iterable[str]) -> None:
    """Put these objects at rest where `reset` would."""
    built = world.built()
    spans = [built.layout.spans[name] for name in objects]
    if not spans:
        return
    state = built.copy_state()
    start = world.initial_snapshot(built.layout).state
    for span in spans:
        state.qpos[:, span.qpos] = start.qpos[:, span.qpos]
        state.qvel[:, span.qvel] = 0
    built.write_state(state)


def shelve(world: World, props: Collection[str]) -> None:
    """Keep the parameters of a benchmark's props, which are about to be removed."""
    theirs = world.parameters.only(lambda part: _is_part_of_any(props, part))
    others = world.shelved_parameters.only(lambda part: not _is_part_of_any(props, part))
    world.shelved_parameters = others.filled_from(theirs)


def adopt(world: World, props: Collection[str]) -> None:
    """Give a benchmark's props what was shelved under their names, and draws of whatever else is randomized."""
    if not (props and (world.shelved_parameters.tables() or world.random_ranges)):
        return
    built = world.built()
    fitting = {table: set(_parts(built.layout, table)) for table in _COLUMNS}
    fitting["masses"] = fitting["mass_scales"]
    shelved = world.shelved_parameters.only(lambda part: _is_part_of_any(props, part))
    tables: dict[str, dict[str, Floats]] = {
        table: {name: rows for name, rows in getattr(shelved, table).items() if name in names}
        for table, names in fitting.items()
    }
    for table, drawn_from in world.random_ranges.items():
        settled = {*tables[table], *(tables["masses"] if table == "mass_scales" else ())}
        missing = [name for name in _parts(built.layout, table) if _is_part_of_any(props, name) and name not in settled]
        tables[table] |= {name: _draw_for(name, table, drawn_from, world.num_envs) for name in missing}
        if table == "shifts":
            rng = np.random.default_rng(drawn_from.entropy)
            _keep_apart(built, {**world.parameters.shifts, **tables[table]}, missing, drawn_from.high, rng)
    world.change_parameters(lambda parameters: parameters.filled_from(Parameters(**tables)))
    world.shelved_parameters = world.shelved_parameters.only(lambda part: not _is_part_of_any(props, part))


def _draw_for(name: str, table: str, drawn_from: _Range, count: int) -> Floats:
    """It depends on the seed and the part's name alone, so a prop gets the same whenever it is added."""
    rng = np.random.default_rng([drawn_from.entropy, zlib.crc32(f"{table} {name}".encode())])
    return rng.uniform(drawn_from.low, drawn_from.high, (count, *_COLUMNS[table]))


def _is_part_of_any(entities: Collection[str], part: str) -> bool:
    return any(is_part_of(entity, part) for entity in entities)


def set_obs_noise(world: World, sizes: Mapping[str, object], seed: object) -> Result:
    """See `PhysicsEngine.set_obs_noise`. `sizes` has its first three arguments."""
    checked = {label: checks.number(label, value, 0, checks.MAX_COORDINATE) for label, value in sizes.items()}
    position_std, velocity_std, jitter_px = checked.values()
    noise = Noise(position_std, velocity_std, jitter_px, checks.optional(checks.seed, "seed", seed))
    world.noise = noise if any(checked.values()) else None
    return success("Observations are noisy." if world.noise else "Observations are exact.", checked)
