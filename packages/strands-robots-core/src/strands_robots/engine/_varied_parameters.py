"""Lays episodes' variations over the parameters that the user has set and randomized."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from strands_robots.core.rotations import Floats
from strands_robots.engine._episode_model import EpisodeModel
from strands_robots.engine._layout import Layout
from strands_robots.engine._varied_dynamics import vary_dynamics
from strands_robots.simulation.env import EpisodeStart
from strands_robots.simulation.physics import Parameter

Values = Mapping[Parameter, Floats]


def varied_row(layout: Layout, robot: str, start: EpisodeStart, given: Values, env: int) -> Values:
    """What a start's variations change of one environment's parameters. `given` has a row for each environment."""
    model = EpisodeModel(layout, robot, start, {name: rows[env] for name, rows in given.items()})
    if start.variations:
        vary_dynamics(model)
    return model.changed


def with_rows(given: Values, rows: Mapping[int, Values], layout: Layout, num_envs: int) -> Values:
    """The parameters of all environments, with these ones' own values."""
    values = dict(given)
    for name in dict.fromkeys(name for row in rows.values() for name in row):
        values[name] = np.array(given[name]) if name in given else layout.nominal_rows(name, num_envs)
    for env, row in rows.items():
        for name, own in row.items():
            values[name][env] = own
    return values
