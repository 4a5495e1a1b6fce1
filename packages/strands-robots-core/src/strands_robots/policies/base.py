"""The policy contract."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from numpy.typing import NDArray

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.overridable import overridable
from strands_robots.core.robots import PDGains, RobotDescription
from strands_robots.policies._told import hold, none_until_told
from strands_robots.policies.awaiting import wait_for
from strands_robots.policies.batch import BatchPolicy

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface, InterfaceLike

DEFAULT_ACTION_HORIZON = 8

Observation = dict[str, Any]
Action = Mapping[str, Any] | Sequence[float] | NDArray[Any]
"""Values by action key, or one value for each of `robot_action_keys` in order."""
Chunk = Sequence[Action] | NDArray[Any]


class Policy(ABC):
    """Turns an observation into a chunk of actions, one for each control step.

    Before a rollout come `set_robot_state_keys`, `set_control_frequency`, `bind_interface`, `bind_robot` and
    `bind_goal`. The properties are read after those, but for `declared_frequency`, `declared_interface` and
    `acts_natively`, which decide them. `reset` opens each episode.
    """

    GPU: ClassVar[Literal["no", "preferred", "required"]] = "no"
    """Whether its workers on a Ray cluster get a GPU each: never, if the cluster has any, or always."""
    HEAVY: ClassVar[bool] = False
    """Whether it is too large to load once for each core. On Ray, one worker then has a node's cores."""

    control_frequency: float | None = none_until_told()
    """What `set_control_frequency` was last told, in Hz. A value that a subclass gives it is left alone."""
    rtc_observed_delay_steps: int | None = none_until_told()
    """What `set_rtc_observed_delay` was last told. A value that a subclass gives it is left alone."""

    @abstractmethod
    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> Chunk | Awaitable[Chunk]:
        """The next actions: a list of mappings by action key, or of vectors. It may be `async def`.

        Args:
            observation_dict: The robot's joints in radians or metres, its base, and each camera's image.
            instruction: The task in words.
            **kwargs: The goal. Ignore the keys that you don't know.
        """

    def get_actions_sync(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> Chunk:
        """Call `get_actions`, and wait for it if it is `async def`. It works inside a running event loop too.

        Args:
            observation_dict: As for `get_actions`.
            instruction: The task in words.
            **kwargs: The goal.
        """
        answer = self.get_actions(observation_dict, instruction, **kwargs)
        return wait_for(answer, self) if inspect.isawaitable(answer) else answer

    def is_chunk_emitting(self) -> bool:
        """Whether it declares that more than one action of each chunk is to run, by its `execution_horizon`."""
        return self.execution_horizon > 1

    @abstractmethod
    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        """Receive the robot's action keys.

        Args:
            robot_state_keys: In the order of an action vector.
        """

    @property
    @abstractmethod
    def provider_name(self) -> str:
        """A short name for this kind of policy."""

    def reset(self, seed: int | None = None) -> None:  # noqa: B027
        """Forget the last episode.

        Args:
            seed: That of the episode which begins, if it has one.
        """

    def set_control_frequency(self, hz: float) -> None:
        """Receive the rate at which actions are applied.

        Args:
            hz: Actions in a simulated second.
        """
        hold(self, "control_frequency", checks.positive("hz", hz))

    def set_rtc_observed_delay(self, steps: int) -> None:
        """Receive how late a chunk that is computed in the background will be.

        Args:
            steps: The control steps between its observation and its first action.
        """
        hold(self, "rtc_observed_delay_steps", checks.optional(checks.whole, "steps", steps, 0))

    def set_action_horizon(self, steps: int) -> None:  # noqa: B027
        """Receive how much of each chunk will run. It is called last, once that is decided.

        Args:
            steps: The most actions that run before it is asked again.
        """

    def bind_interface(self, interface: BoundInterface) -> None:  # noqa: B027
        """Receive the interface through which it will see and drive the robot, if there is one.

        Args:
            interface: Its cameras, and the names of its state's and its action's values.
        """

    def bind_robot(self, robot: RobotDescription) -> None:  # noqa: B027
        """Receive the robot. Raise if it is not one that you can drive.

        Args:
            robot: Its actuators, roles and placement.
        """

    def bind_goal(self, goal: Mapping[str, Any]) -> None:  # noqa: B027
        """Receive the goal.

        Args:
            goal: The keywords that every `get_actions` call will get.
        """

    def bind_stop(self, raise_if_stopped: Callable[[], None]) -> None:  # noqa: B027
        """Receive a function to call now and then during a long wait. Let its exception pass.

        Args:
            raise_if_stopped: It raises once the rollout has been asked to stop.
        """

    def after_rollout(self) -> None:  # noqa: B027
        """The call that bound it is over, however it ended. Close connections; another call may still bind it."""

    def batched(self, num_envs: int) -> BatchPolicy | None:
        """The same policy for many episodes at once, if it can take a batch. It is called once the policy is bound.

        Args:
            num_envs: How many.
        """
        return None

    def clone(self) -> Policy | None:
        """A new, unbound policy that acts as this one does and shares no memory with it, if one can be made."""
        return None

    @overridable
    def identity(self) -> str | None:
        """What tells this policy from another where its files cannot, such as the checkpoint behind a server."""
        return None

    @overridable
    def declared_frequency(self) -> float | None:
        """The rate in Hz that it was trained at. It runs at that unless the caller gives another."""
        return None

    @overridable
    def declared_interface(self) -> InterfaceLike | None:
        """The interface that it was trained on. It runs through that unless the caller gives another."""
        return None

    @overridable
    def acts_natively(self) -> bool:
        """Whether it reads the robot's own observation and gives its own controls, under an interface too.

        Each of its actions is then put in the interface's terms, and run as that. This is how an expert demonstrates.
        """
        return False

    @overridable
    def sequential_reason(self) -> str | None:
        """Why its episodes must not run at once, whatever `num_envs` says, such as a server that keeps state."""
        return None

    @overridable
    def chosen_goal(self) -> Mapping[str, Any]:
        """The keys of a goal that the user set on this policy. They take the place of a benchmark's."""
        return {}

    @overridable
    def requires_images(self) -> bool:
        """Whether observations have the cameras' images. Each is drawn only if it is read."""
        return True

    @overridable
    def required_cameras(self) -> Sequence[str] | None:
        """The only cameras to observe, by their keys in observations. They are drawn together, before each query.

        With None, `requires_images` decides between all and none.
        """
        return None

    @overridable
    def reads_instruction(self) -> bool:
        """Whether the instruction affects the actions."""
        return True

    @overridable
    def required_bodies(self) -> Sequence[str]:
        """Bodies to observe as `body.<name>.pos`, `.quat`, `.lin_vel` and `.ang_vel`, in the world frame."""
        return ()

    @overridable
    def required_joints(self) -> Sequence[str]:
        """Hinges and slides to observe as `joint.<name>`, such as `cabinet/drawer`, in radians or metres."""
        return ()

    @overridable
    def pd_gains(self) -> Mapping[str, PDGains]:
        """Joint drives by action key. Those keys take position targets for the length of the rollout."""
        return {}

    @overridable
    def execution_horizon(self) -> int:
        """How many actions of a chunk the policy was trained to have executed."""
        return getattr(self, "actions_per_step", None) or 1

    @overridable
    def supports_rtc(self) -> bool:
        """Whether the policy blends each chunk into the last one (real-time chunking)."""
        return False


def offers(policy_class: type, member: str) -> bool:
    """Whether a class has its own `batched` or `clone`. An inherited one knows nothing of what a subclass changed."""
    return member in vars(policy_class)


def seeded_reset(reset: Callable[..., Any]) -> Callable[[int | None], Any]:
    """A policy's `reset` as a function of the seed, whether or not it takes one."""
    try:
        signature = inspect.signature(reset)
    except ValueError:  # a compiled extension may state none
        return lambda seed: reset()
    if _accepts(signature, seed=None):
        return lambda seed: reset(seed=seed)
    if _accepts(signature):
        return lambda seed: reset()
    raise ArgumentError(f"The policy's reset{signature} must be callable with no argument, or with only a seed.")


def _accepts(signature: inspect.Signature, **keywords: Any) -> bool:
    try:
        signature.bind(**keywords)
    except TypeError:
        return False
    return True


def resolve_chunk_length(policy: Policy, action_horizon: int | None, default: int = DEFAULT_ACTION_HORIZON) -> int:
    """How many actions of each chunk run before the policy is asked again.

    Args:
        policy: Its `execution_horizon` counts if that is the larger, or if the caller asked for nothing.
        action_horizon: What the caller asked for, in control steps.
        default: What counts if neither says anything.
    """
    own = checks.integer("The policy's execution_horizon", policy.execution_horizon)
    if policy.supports_rtc:
        return own
    if action_horizon:
        return max(own, action_horizon)
    return own if _declares_horizon(policy) else default


def _declares_horizon(policy: Policy) -> bool:
    """An `execution_horizon` of 1 may be a policy's own, or may be the default."""
    is_inherited = inspect.getattr_static(policy, "execution_horizon") is vars(Policy)["execution_horizon"]
    return not is_inherited or bool(getattr(policy, "actions_per_step", None))


class StatePolicy(Policy):
    """A base for policies that read the robot's own state, and neither images nor the instruction."""

    keys: Sequence[str] = ()

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        self.keys = list(robot_state_keys)

    @overridable
    def acts_natively(self) -> bool:
        return True

    @overridable
    def requires_images(self) -> bool:
        return False

    @overridable
    def reads_instruction(self) -> bool:
        return False
