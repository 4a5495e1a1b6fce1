"""What a task's environment is made of."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.evaluation.references import resolve_robot
from strands_robots.policies import PDGains
from strands_robots.safety.margins import Context, Margin, MarginFn, has_target
from strands_robots.safety.readings import Readings, Tensor, takes_any_arrays
from strands_robots.simulation import DeclarativeBenchmark
from strands_robots.simulation.clock import DEFAULT_CONTROL_FREQUENCY
from strands_robots.simulation.physics import MAX_ENVS, State

END_CRITERIA = ("failure", "reach-avoid", "timeout")

Observe = Callable[[Readings], Sequence[Tensor]]
_NAMES_OF_OBSERVE = ("actor", "policy", "proprioception")


@dataclasses.dataclass(kw_only=True)
class TaskCfg:
    """What a `cfg_builder` returns."""

    scene: DeclarativeBenchmark
    """Gives the robot, the objects and the start. Its clauses and `max_steps` are not read."""
    observe: Observe
    """The (N, k) parts of an observation."""
    max_steps: int
    control_frequency: float = DEFAULT_CONTROL_FREQUENCY
    robot_file: str | None = None
    """The model of the scene's `default_robot`, if that name is not one that is known."""
    bodies: Sequence[str] = ()
    """Those whose poses `Readings` is to hold."""
    action_scale: float | None = None
    """An action of 1 moves a joint's target by `ctrl_gain` times this. With None, it is the control's limit."""
    gains: PDGains | None = None
    spawn: Callable[[Context, Any, State], None] | None = None
    """Changes the rows of the home state for the environments that restart. With None, the scene's start is used."""
    command: Callable[[Context, Any], Any] | None = None
    """Gives `env.command` a new row for each environment that restarts, as a NumPy array."""
    events: dict[str, Callable[[Context], None]] = dataclasses.field(default_factory=dict)
    """Called before each step. They may add to `env.force`, and draw with `env.uniform`."""
    terminations: dict[str, Margin] = dataclasses.field(default_factory=dict)
    """Boolean failures besides `g < 0`."""
    reward: Margin | None = None
    """For dense mode."""
    levels: int = 0
    """Of the curriculum. An environment goes up one after it reaches the target, or else down one if it failed."""
    observation_groups: dict[str, Observe] = dataclasses.field(default_factory=dict)
    """Other observations, which an environment's `obs_key` chooses in place of `observe`."""
    fixed_base: bool | None = None
    """That of `add_robot`, for a `robot_file`. A URDF does not say."""

    # `build_task_cfg` sets these.
    num_envs: int = 1
    margin_fn: MarginFn | None = None
    dense: bool = False
    dense_margins: bool = False
    end_criterion: str = "failure"


def observation_of(cfg: TaskCfg, obs_key: str | None) -> Observe:
    """The function that gives that group of observations. Unless the task has its own, `critic` is all readings."""
    if obs_key is None:
        return cfg.observe
    groups = dict.fromkeys(_NAMES_OF_OBSERVE, cfg.observe) | {"critic": _all_readings} | cfg.observation_groups
    return groups[checks.choice("obs_key", obs_key, list(groups))]


@takes_any_arrays
def _all_readings(readings: Readings) -> Sequence[Tensor]:
    return readings


def name_and_file(robot: str) -> tuple[str, str | None]:
    """A task's parameter `robot`, which is a model's name or its file, as `default_robot` and `robot_file`."""
    arguments = resolve_robot(checks.text("robot", robot), None)
    return arguments["name"], arguments.get("urdf_path")


def build_task_cfg(
    cfg_builder: Callable[..., TaskCfg],
    margin_fn: MarginFn | None,
    num_envs: int,
    drop_events: Sequence[str] = ("push_robot",),
    dense: bool = False,
    end_criterion: str = "failure",
    cfg_overrides: Mapping[str, Any] | None = None,
    dense_margins: bool = False,
) -> TaskCfg:
    """A task's configuration with its margins.

    Args:
        cfg_builder: Returns the `TaskCfg`.
        margin_fn: A function of the environment that gives `(g, l)`.
        num_envs: How many environments.
        drop_events: The names of events to leave out.
        dense: Whether the reward is the dense one, and not `g`.
        end_criterion: `failure`, `reach-avoid` or `timeout`.
        cfg_overrides: Keywords for `cfg_builder`.
        dense_margins: Whether the margins are reported beside a dense reward.
    """
    count = checks.integer("num_envs", num_envs, 1, MAX_ENVS)
    ends = checks.choice("end_criterion", end_criterion, END_CRITERIA)
    if margin_fn is None and not checks.flag("dense", dense):
        raise ArgumentError("A task with no margin_fn has only its dense reward, so it must be built in dense mode.")
    if margin_fn is None and checks.flag("dense_margins", dense_margins):
        raise ArgumentError("dense_margins needs a margin_fn. Register the task with that of its safety twin.")
    if ends == "reach-avoid" and not (margin_fn and has_target(margin_fn)):
        raise ArgumentError("end_criterion='reach-avoid' needs a target set, and this task has none.")
    overrides = checks.optional(checks.mapping, "cfg_overrides", cfg_overrides) or {}
    parameters = {"play": False} | overrides
    checks.keywords("the task's cfg_overrides", cfg_builder, parameters)
    cfg = cfg_builder(**parameters)
    if dense and cfg.reward is None:
        raise ArgumentError("Dense mode needs a dense reward, and this task has none.")
    events = {name: event for name, event in cfg.events.items() if name not in drop_events}
    chosen: dict[str, Any] = {"margin_fn": margin_fn, "dense": dense, "dense_margins": dense_margins}
    return dataclasses.replace(cfg, events=events, num_envs=count, end_criterion=ends, **chosen)
