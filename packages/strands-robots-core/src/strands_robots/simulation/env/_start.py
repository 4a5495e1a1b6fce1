"""How an episode starts, as data."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol


class Stage(Protocol):
    """One environment that is being set up for an episode of one robot."""

    def move_object(self, name: str, position: Sequence[float], orientation: Sequence[float]) -> None:
        """Put an object at rest in a pose."""

    def apply_keyframe(self, keyframe: str) -> None:
        """Put the robot in a keyframe."""

    def set_joint_positions(self, positions: Mapping[str, float]) -> None:
        """Put joints at rest in these positions, and have their servos hold them there."""


class Distractor(NamedTuple):
    """An extra loose object, as one episode has it."""

    pose: Sequence[float]
    """The position of its underside in metres, and then its wxyz quaternion."""
    color: Sequence[float]
    """RGB, from 0 to 1."""


@dataclass(frozen=True, kw_only=True)
class EpisodeStart:
    """What differs from the world as `reset` leaves it. It is made of names and numbers, so any engine can take it.

    `EpisodeStart(seed=record["seed"], **record["start"])` is the start of an evaluation's episode.
    """

    seed: int | None = None
    """The episode's seed, from which its sensor noise is drawn too."""
    poses: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """By object: its position in metres, and then its wxyz quaternion."""
    keyframe: str | None = None
    """The robot's pose."""
    joints: Mapping[str, float] = field(default_factory=dict)
    """Positions in radians or metres, which are set after the keyframe."""
    parameters: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The tables `masses` (kg), `mass_scales`, `friction`, `colors`, `light` and `shifts` (m), each by name."""
    coordinates: Mapping[str, float] = field(default_factory=dict)
    """Where a Python benchmark's own code put everything. They are read back, and never applied."""
    from_reset: bool = True
    """False goes on from the present state, as `run_policy` does."""
    variations: Mapping[str, float] = field(default_factory=dict)
    """By key, the episode's value of each factor that is varied, as its record's `variations` has them."""
    entropy: int | None = None
    """What the variations are drawn from if there is no seed."""
    instruction: str | None = None
    """What the policy is told, if the wording is varied."""
    distractors: Mapping[str, Distractor] = field(default_factory=dict)
    """By name, those that its variations put in the workspace."""

    def generator(self, name: str) -> random.Random:
        """A new generator on a stream that depends on the episode's seed and this name alone.

        Args:
            name: A variation's key, with any words after it.
        """
        return random.Random(f"vary {name} {self.entropy if self.seed is None else self.seed}")

    def place(self, stage: Stage) -> None:
        """Pose the objects and the robot.

        Args:
            stage: One environment, which has just been reset.
        """
        for name, pose in self.poses.items():
            stage.move_object(name, pose[:3], pose[3:])
        for name, (pose, _) in self.distractors.items():
            stage.move_object(name, pose[:3], pose[3:])
        if self.keyframe:
            stage.apply_keyframe(self.keyframe)
        if self.joints:
            stage.set_joint_positions(self.joints)

    def as_json(self) -> dict[str, Any]:
        """As an episode's record has it, with no field that is empty."""
        names = ("poses", "keyframe", "joints", "parameters", "coordinates")
        return {name: getattr(self, name) for name in names if getattr(self, name)}


class Variations(ABC):
    """What a task varies. `strands_robots.simulation.variations` makes them."""

    given: Mapping[str, Any]
    """By key, a value or `[low, high]`."""

    @abstractmethod
    def draw(self, start: EpisodeStart) -> EpisodeStart:
        """Add an episode's values to its nominal start.

        Args:
            start: With its seed.
        """


class Overlap(NamedTuple):
    """Two entities that start inside each other."""

    names: tuple[str, str]
    """In alphabetical order."""
    depth: float
    """In metres."""
    can_move: bool
    """Whether the physics would push them apart. It would not if both parts are fixed."""


def start_generator(seed: int | None) -> random.Random:
    """What an episode's start is drawn from. It is a stream of its own, which a policy's draws do not follow."""
    return random.Random(None if seed is None else f"start {seed}")
