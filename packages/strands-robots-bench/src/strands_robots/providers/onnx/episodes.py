"""One control step of a network, and what each environment's episode remembers between steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from strands_robots.core.errors import StateError
from strands_robots.core.robots import Ground
from strands_robots.core.rotations import Floats
from strands_robots.policies import Observation
from strands_robots.providers.onnx.history import Frames
from strands_robots.providers.onnx.layout import Layout
from strands_robots.providers.onnx.network import Network, Values
from strands_robots.providers.onnx.terms import Inputs


class Binding(NamedTuple):
    """What a rollout adds to a layout."""

    joints: Sequence[str]
    """The layout's, by the robot's names."""
    period: float
    """Of a control step, in seconds."""
    stride: int = 1
    """The control steps between two frames of a history."""
    ground: Ground | None = None


class Episodes:
    """Those of several environments, none of which affects another."""

    def __init__(self, network: Network, layout: Layout, binding: Binding, num_envs: int) -> None:
        self._network = network
        self._layout = layout
        self._binding = binding
        self._last_actions = np.zeros((num_envs, len(layout.outputs)))
        self._steps = np.zeros((num_envs, 1))
        self._frames = Frames(layout.history, num_envs, binding.stride) if layout.history.length > 1 else None
        self._states = network.first_states(num_envs)

    def reset(self, env: int) -> None:
        """Begin an episode."""
        self._last_actions[env] = 0
        self._steps[env] = 0
        for state in self._states:
            state[..., env, :] = 0

    def step(self, envs: Any, observation: Observation, command: list[float]) -> Floats:
        """A row of joint targets for each of `envs`, an array of indices or a slice."""
        layout = self._layout
        steps = self._steps[envs]
        rows = read_frame(layout, self._binding, observation, command, self._last_actions[envs], steps)
        if self._frames:
            rows = self._frames.add(envs, rows, steps[:, 0] == 0)
        outputs, *next_states = self._network.run(rows, *(state[..., envs, :] for state in self._states))
        for state, next_state in zip(self._states, next_states, strict=True):
            state[..., envs, :] = next_state
        actions = layout.action_clip.clip(outputs) if layout.action_clip else outputs
        self._last_actions[envs] = actions
        self._steps[envs] = steps + 1
        targets = layout.action_offset + layout.action_scale * actions
        return layout.target_clip.clip(targets) if layout.target_clip else targets


def read_frame(
    layout: Layout,
    binding: Binding,
    observation: Mapping[str, Any],
    command: list[float] | Floats,
    last_actions: Floats,
    steps: Floats,
) -> Values:
    """Every term's present values, in a row for each environment. `steps` is a column of their episodes' lengths."""
    joints, period, _, ground = binding
    inputs = Inputs(observation, joints, layout.default_pose, command, last_actions, steps * period, ground)
    frame: Floats = np.empty((len(steps), layout.history.frame_width))
    try:
        for term, columns in zip(layout.terms, layout.history.columns, strict=True):
            frame[:, columns] = term.values(inputs)
    except KeyError as error:
        raise StateError(f"The policy's layout reads {error}, which this robot's observation lacks.") from None
    if layout.observation_clip:
        frame = layout.observation_clip.clip(frame)
    return frame.astype(np.float32)
