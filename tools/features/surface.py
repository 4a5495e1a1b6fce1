"""The public features, read from the code, and the check that each has a row or a reason for having none."""

from __future__ import annotations

import functools

from features import (
    building,
    cameras,
    commands,
    environments,
    evaluations,
    reading,
    recording,
    rollouts,
    stepping,
    viewer,
)
from features.interfaces import AGENT, COMMAND_LINE, GYMNASIUM, PYTHON
from features.rows import COMMANDS, ENVIRONMENTS, MEMBERS, ROWS, Row
from strands_robots import cli, gym, safety
from strands_robots.agent import SimulationTool
from strands_robots.simulation import PhysicsEngine, create_simulation

_MODULES = (stepping, reading, building, cameras, rollouts, evaluations, viewer, recording, environments, commands)
"""Importing them adds their rows. This is their order in the table."""

NO_ROW = {
    "A constant or a stored value": (
        *("CAPABILITIES", "CONFORMANCE_ROBOT", "EVALUATION_ENVS", "GPU", "KNOWN_FAILURES", "MODEL_FEATURES", "NAME"),
        *("NOTICE", "REPEATABLE", "engine_name", "evaluation_envs", "predicate_robot", "robot_name"),
    ),
    "A backend implements it, and the rows that build or evaluate call it": (
        *("build_physics", "bytes_per_copy", "check_model", "free_bytes", "undrawn"),
    ),
    "It takes minutes, and `tools/benchmark.py` has two cases for it": ("sweep",),
    "It only passes a value on": (
        *("VecEnv.as_numpy", "VecEnv.env_is_wrapped", "VecEnv.env_method", "VecEnv.get_attr", "VecEnv.seed"),
        "VecEnv.set_attr",
    ),
}


def rows() -> list[Row]:
    order = [module.__name__ for module in _MODULES]
    return sorted(ROWS, key=lambda row: order.index(getattr(row.job, "func", row.job).__module__))


def _our_methods(cls: type) -> set[str]:
    ours = [base for base in cls.__mro__ if base.__module__.startswith("strands_robots.")]
    return {name for base in ours for name, value in vars(base).items() if callable(value) and name[0] != "_"}


def _environment_features() -> set[str]:
    vector = _our_methods(safety.NumpySafetyEnv) | _our_methods(safety.TensorSafetyEnv)
    return {
        *gym.__all__,
        *(name for name in safety.__all__ if name.startswith("make_")),
        *(f"{kind}.{name}" for kind in gym.__all__ for name in _our_methods(getattr(gym, kind))),
        *(f"VecEnv.{name}" for name in vector),
    }


def public_features() -> dict[str, set[str]]:
    """By section. The agent tool's actions are all members."""
    return {
        MEMBERS: {name for name in dir(PhysicsEngine) if name[0] != "_"} | agent_actions(),
        ENVIRONMENTS: _environment_features(),
        COMMANDS: {"--help", *cli.commands.COMMANDS},
    }


@functools.cache
def agent_actions() -> set[str]:
    with create_simulation() as sim:
        return set(SimulationTool(sim).tool_spec["inputSchema"]["json"]["properties"]["action"]["enum"])


def interfaces_of(row: Row) -> list[str]:
    if row.section != MEMBERS:
        return [GYMNASIUM if row.section == ENVIRONMENTS else COMMAND_LINE]
    is_offered = agent_actions().issuperset(row.features) and not row.python_only
    return [PYTHON, AGENT] if is_offered else [PYTHON]


def faults(table: list[Row]) -> list[str]:
    """What keeps a table from being one of every feature through every interface."""
    public = public_features()
    excused = {name for names in NO_ROW.values() for name in names}
    found = [f"{name} is excused, and is no feature" for name in excused.difference(*public.values())]
    for section, features in public.items():
        timed = {name for row in table if row.section == section for name in row.features}
        found += [f"{name} has no row and no reason" for name in features - timed - excused]
        found += [f"{name} has a row, and is no feature" for name in timed - features]
    through_agent = {name for row in table if AGENT in interfaces_of(row) for name in row.features}
    found += [f"{name} has no row for the agent tool" for name in agent_actions() - through_agent]
    return sorted(found)
