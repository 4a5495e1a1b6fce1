"""Tasks by name, and the name of the learner for each."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, unknown_name
from strands_robots.safety.config import END_CRITERIA, TaskCfg
from strands_robots.safety.extra import require_rl
from strands_robots.safety.margins import MarginFn, has_target
from strands_robots.safety.recipes import Recipe

if TYPE_CHECKING:
    from strands_robots.safety.vec_envs import NumpySafetyEnv, TensorSafetyEnv

MODES = AVOID, REACH_AVOID, CUMULATIVE = "safety", "reach-avoid", "cumulative"
_PREFIXES = {AVOID: "Safety", REACH_AVOID: "ReachAvoid"}
_ALGORITHMS = {"on_policy": "PPO", "off_policy": "SAC"}
FAMILIES = tuple(_ALGORITHMS)


@dataclasses.dataclass
class TaskSpec:
    """`cfg_builder(play, **overrides)` gives the environment, and `margin_fn(env)` gives `(g, l)`."""

    task_id: str
    cfg_builder: Callable[..., TaskCfg]
    margin_fn: MarginFn | None = None
    description: str = ""
    ctrl_dim: int | None = 12
    """None takes it from the robot."""
    dstb_dim: int = 3
    mode: str | None = None
    """Required: the backup that values the task, one of `MODES`."""
    supports_adversary: bool = False
    end_criterion: str = "failure"
    kwargs: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Defaults for the environment's options."""
    recipes: dict[str, Recipe] = dataclasses.field(default_factory=dict)
    """For `train`, by `algo_name`."""

    def __post_init__(self) -> None:
        task = f"The task {checks.name('task_id', self.task_id)!r}"
        if self.mode not in MODES:
            raise checks.refuse(f"{task}'s mode", f"one of {', '.join(MODES)}", self.mode)
        if self.mode != CUMULATIVE and self.margin_fn is None:
            raise ArgumentError(f"{task} has mode {self.mode!r}, so it needs a margin_fn.")
        checks.choice("end_criterion", self.end_criterion, END_CRITERIA)


_tasks: dict[str, TaskSpec] = {}


def register(spec: TaskSpec) -> None:
    """Add a task.

    Args:
        spec: Its id must be free.
    """
    if spec.task_id in _tasks:
        raise ArgumentError(f"The task {spec.task_id!r} is already registered.")
    _tasks[spec.task_id] = spec


def spec(task_id: str | TaskSpec) -> TaskSpec:
    """The registered task. Raises `KeyError` with the list of ids.

    Args:
        task_id: One of `list_tasks()`, or a `TaskSpec`.
    """
    if isinstance(task_id, TaskSpec):
        return task_id
    if checks.name("task_id", task_id) not in _tasks:
        raise unknown_name("task", task_id, list_tasks(), "from_benchmark makes a task of a benchmark.")
    return _tasks[task_id]


def list_tasks(mode: str | None = None) -> list[str]:
    """The ids, sorted.

    Args:
        mode: `safety`, `reach-avoid` or `cumulative`. By default all.
    """
    checks.optional(checks.choice, "mode", mode, MODES)
    return sorted(name for name, task in _tasks.items() if mode in (None, task.mode))


def _playable(task_id: str | TaskSpec, adversary: bool) -> TaskSpec:
    task = spec(task_id)
    if checks.flag("adversary", adversary) and not task.supports_adversary:
        raise ArgumentError(f"The task {task.task_id!r} does not define an adversary.")
    return task


def algo_name(task_id: str | TaskSpec, adversary: bool = False, family: str = "on_policy") -> str:
    """The learner's class name: the task's mode, the family's algorithm, and the number of players.

    Args:
        task_id: One of `list_tasks()`, or a `TaskSpec`.
        adversary: Whether there are two players.
        family: `on_policy` for PPO, or `off_policy` for SAC.
    """
    algorithm = _ALGORITHMS[checks.choice("family", family, FAMILIES)]
    task = _playable(task_id, adversary)
    if task.mode == CUMULATIVE:
        if adversary:
            raise ArgumentError(
                f"The task {task.task_id!r} is cumulative, and there is no two-player cumulative learner."
            )
        return algorithm
    if task.mode == REACH_AVOID and not has_target(task.margin_fn):
        raise ArgumentError(
            f"The task {task.task_id!r} is avoid-only, and no constant l makes the reach-avoid backup give an avoid "
            f"value. Declare mode={AVOID!r}, or give it a target."
        )
    return f"{_PREFIXES[str(task.mode)]}{algorithm}{2 if adversary else 1}P"


def make_tensor(
    task_id: str | TaskSpec,
    num_envs: int = 2048,
    device: str | None = None,
    adversary: bool = False,
    end_criterion: str | None = None,
    cfg_overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> TensorSafetyEnv:
    """An environment of torch tensors.

    Args:
        task_id: One of `list_tasks()`, or a `TaskSpec`.
        num_envs: How many environments.
        device: Torch's. By default the engine's.
        adversary: Whether an action ends in a disturbance.
        end_criterion: `failure`, `reach-avoid` or `timeout`. By default the task's.
        cfg_overrides: The task's own parameters.
        **options: Those of `TaskEnv`, such as `backend` and `seed`.
    """
    task = _playable(task_id, adversary)
    require_rl("A safety environment")
    from strands_robots.safety.core import TaskEnv
    from strands_robots.safety.vec_envs import TensorSafetyEnv

    own = {key: getattr(task, key) for key in ("cfg_builder", "margin_fn", "ctrl_dim", "dstb_dim")}
    if isinstance(cfg_overrides, Mapping) and "robot" in cfg_overrides:
        own["ctrl_dim"] = None  # the task's is that of its own robot
    own |= {"dense_reward": task.mode == CUMULATIVE, **task.kwargs, **options}
    own |= {"adversary": adversary, "cfg_overrides": cfg_overrides}
    own["end_criterion"] = task.end_criterion if end_criterion is None else end_criterion
    checks.keywords("the environment", TaskEnv, own | {"num_envs": num_envs})
    return TensorSafetyEnv(TaskEnv(num_envs, device, **own))


def make_numpy(
    task_id: str | TaskSpec,
    num_envs: int = 64,
    device: str | None = None,
    adversary: bool = False,
    end_criterion: str | None = None,
    cfg_overrides: Mapping[str, Any] | None = None,
    **options: Any,
) -> NumpySafetyEnv:
    """A Stable-Baselines3 `VecEnv` of arrays.

    Args:
        task_id: One of `list_tasks()`, or a `TaskSpec`.
        num_envs: How many environments.
        device: Torch's. By default the engine's.
        adversary: Whether an action ends in a disturbance.
        end_criterion: `failure`, `reach-avoid` or `timeout`. By default the task's.
        cfg_overrides: The task's own parameters.
        **options: Those of `TaskEnv`, such as `backend` and `seed`.
    """
    return make_tensor(task_id, num_envs, device, adversary, end_criterion, cfg_overrides, **options).as_numpy()
