"""Runs a LeRobot checkpoint, with its pre- and post-processors."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.interfaces import BoundInterface, Interface
from strands_robots.policies import BatchPolicy, Observation, PDGains, Policy, RobotDescription
from strands_robots.providers.lerobot.batch import Batch
from strands_robots.providers.lerobot.binding import Binding
from strands_robots.providers.lerobot.checkpoint import locate, training_dataset
from strands_robots.providers.lerobot.conventions import Conventions
from strands_robots.providers.lerobot.offer import offer_of
from strands_robots.providers.lerobot.so_units import MEANINGS
from strands_robots.recording import require_lerobot
from strands_robots.simulation.datasets import ACTION, ENVIRONMENT, STATE

__all__ = ["LeRobotPolicy"]


class LeRobotPolicy(Policy):
    """Runs a LeRobot checkpoint.

    A checkpoint knows the sizes of its inputs but not their names. Those come from the dataset that it was trained on.

    Args:
        path: A checkpoint's folder, a training run's folder, or an id on the Hub.
        dataset: That dataset's folder. By default it is found through the training config.
        state_keys: The names of the state vector's values, in place of the dataset's.
        environment_keys: Likewise, for the environment state.
        action_keys: Likewise, for the action.
        cameras: For each of the checkpoint's images, a camera or an interface's view. By default the one of the same
            name. None leaves an image out, if the model does without.
        units: For an SO-100 or SO-101 whose statistics do not tell: `degrees`, `m100` (-100 to 100), `old_degrees`
            (LeRobot's first calibration) or `radians` (a simulated robot's own).
        positional: Whether to bind by order what has no match by name.
        stretch: Whether frames of another shape than the checkpoint's are stretched to fit, and not refused.
        device: Torch's. By default CUDA if there is one.
        revision: On the Hub.
        trust_remote_code: Whether the checkpoint may name code to run that is not LeRobot's.
    """

    GPU = "preferred"
    HEAVY = True

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        dataset: str | os.PathLike[str] | None = None,
        state_keys: Sequence[str] | None = None,
        environment_keys: Sequence[str] | None = None,
        action_keys: Sequence[str] | None = None,
        cameras: Mapping[str, str | None] | None = None,
        units: str | None = None,
        positional: bool = False,
        stretch: bool = False,
        device: str | None = None,
        revision: str | None = None,
        trust_remote_code: bool = False,
    ) -> None:
        require_lerobot("The lerobot policy")
        started = time.perf_counter()
        given = {STATE: ("state_keys", state_keys), ENVIRONMENT: ("environment_keys", environment_keys)}
        given[ACTION] = "action_keys", action_keys
        names = {key: checks.names(*option) for key, option in given.items() if option[1] is not None}
        chosen = checks.optional(checks.mapping, "cameras", cameras) or {}
        checks.optional(checks.choice, "units", units, MEANINGS)
        self._positional = checks.flag("positional", positional)
        self._stretch = checks.flag("stretch", stretch)
        trusted = checks.flag("trust_remote_code", trust_remote_code)
        folder, from_hub = locate(path, checks.optional(checks.name, "revision", revision))
        root = training_dataset(folder, dataset, from_hub=from_hub)
        from strands_robots.providers.lerobot.network import Network

        self._network = Network(folder, root, checks.optional(checks.name, "device", device), trusted)
        self._conventions = Conventions(self._network.training, names, chosen, units)
        if conversion := self._conventions.arm.joint_conversion():
            self._network.processors.convert_joints(*conversion)
        self.load_cache_hit = self._network.was_cached
        self.load_time_s = time.perf_counter() - started
        self._interface: BoundInterface | None = None
        self._binding: Binding | None = None
        self.reset()

    @property
    def provider_name(self) -> str:
        return "lerobot"

    @property
    def binding(self) -> Binding:
        """How it meets the robot."""
        if self._binding is None:
            raise ArgumentError("Call bind_robot first, as a rollout does.")
        return self._binding

    @property
    def declared_frequency(self) -> float | None:
        return self._conventions.frequency

    @property
    def declared_interface(self) -> Interface | None:
        return self._conventions.interface

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        """A new binding begins. `bind_robot` has the keys too."""
        self._interface = None

    def bind_interface(self, interface: BoundInterface) -> None:
        self._interface = interface

    def bind_robot(self, robot: RobotDescription) -> None:
        bound = self._interface
        training = self._conventions.training_under(bound.interface if bound else None)
        self._binding = Binding(
            training,
            self._conventions.cameras,
            offer_of(robot, bound),
            positional=self._positional,
            stretch=self._stretch,
        )
        self.positional_fallback_used = self._binding.by_position

    @property
    def requires_images(self) -> bool:
        return bool(self.binding.cameras)

    @property
    def required_cameras(self) -> Sequence[str]:
        return list(dict.fromkeys(self.binding.cameras.values()))

    @property
    def reads_instruction(self) -> bool:
        return self._network.reads_language

    @property
    def required_bodies(self) -> Sequence[str]:
        return self.binding.bodies

    @property
    def required_joints(self) -> Sequence[str]:
        return self.binding.joints

    @property
    def pd_gains(self) -> Mapping[str, PDGains]:
        schema = self._network.training.schema
        if schema is None:
            return {}
        if self._interface and self._interface.interface.action:  # the columns are not the robot's actuators
            own = {actuator.key for actuator in self._interface.robot.actuators}
            return {key: gains for key, gains in schema.drives.items() if key in own}
        keys = zip(schema.columns.get(ACTION, []), self.binding.actions, strict=False)
        return {key: schema.drives[column] for column, key in keys if column in schema.drives}

    @property
    def execution_horizon(self) -> int:
        return self._network.execution_steps

    def reset(self, seed: int | None = None) -> None:
        self._network.reset()

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> list[dict[str, float]]:
        one = {key: np.asarray(observation_dict[key])[None] for key in self.binding.keys if key in observation_dict}
        chunk = self._network.act(self.binding.inputs(one), instruction)[0]
        return [dict(zip(self.binding.actions, row, strict=True)) for row in chunk.tolist()]

    def batched(self, num_envs: int) -> BatchPolicy | None:
        return None if self._network.has_memory else Batch(self._network, self.binding)


def conventions_of(path: str | os.PathLike[str]) -> Conventions:
    """The `interface` and the `frequency` that a checkpoint declares, without loading its weights.

    Args:
        path: As for `LeRobotPolicy`.
    """
    require_lerobot("A LeRobot checkpoint")
    folder, from_hub = locate(path, None)
    from strands_robots.providers.lerobot.processing import Processors, load_config, loading

    with loading(folder):
        processors = Processors(folder, load_config(folder, "cpu", trusted=False))
    return Conventions(processors.training(training_dataset(folder, None, from_hub=from_hub)), {}, {}, None)
