"""What episodes may use of an engine beyond its public members."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import RobotDescription
from strands_robots.simulation.capabilities import BATCH, CapabilityNotSupported
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env._lazy_image import LazyImage
from strands_robots.simulation.env._public_world import PublicWorld
from strands_robots.simulation.env._start import Distractor, EpisodeStart, Overlap
from strands_robots.simulation.env._worlds import Copies, Worlds
from strands_robots.simulation.predicates import Term
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface, Interface, InterfaceCamera

_IMAGE_AXES = 3

Scatter = Callable[[EpisodeStart], Mapping[str, Distractor]]
"""Gives an episode's distractors, from its nominal start and its variations."""


class Recorder(Protocol):
    """An open recording of an engine's world. It takes a row by itself whenever a rollout steps that world."""

    fps: int
    successes_only: bool
    interface: Interface | None
    """The one in whose terms its rows are, if they are not in the robot's own."""

    def cameras_of(self, interface: BoundInterface) -> list[InterfaceCamera]:
        """Those of its interface's cameras that it records."""

    def note_action(self, action: Any) -> None:
        """The next row has this action of its interface."""

    def join(self) -> tuple[int, int]:
        """A rollout is about to begin. Returns the rows and the physics steps of the episode that it continues."""

    def add_row(self) -> None:
        """Take a row of the world as it is."""

    def flush(self) -> None:
        """Write the rows that wait for their images."""

    def save(self, **notes: Any) -> int | None:
        """End the open episode. Returns its index in the dataset, or None if it has no row."""

    def discard(self) -> None:
        """Drop the open episode."""


class Dynamics(NamedTuple):
    """What variations need to know of a scene and its physics."""

    masses: Mapping[str, float]
    """Of each object that is free to move, in kg."""
    static_objects: Collection[str]
    robot_mass: float
    """Of the parts that move, in kg."""
    takes_a_load: bool
    """Whether the robot has a floating base or a tool, to carry a payload and to be pushed at."""
    has_contact_pairs: bool
    """Whether some contacts have a friction of their own, in place of their geoms'."""
    optional_parameters: Collection[str]
    """As `Physics` has them."""


class Host:
    """What an `Env` may use of an engine. This base uses the public members alone; `PhysicsEngine` has a richer one.

    Args:
        sim: The engine.
    """

    shares_clock = False
    """Whether the engine steps through its `Clock`, so that several rollouts can drive one world."""

    def __init__(self, sim: Simulator) -> None:
        self.sim = sim

    @property
    def recorder(self) -> Recorder | None:
        """The open recording."""
        return None

    def own_world(self, robot: str, claim: Claim | None = None) -> Worlds:
        """The engine's own world, for episodes of one robot that run one at a time.

        Args:
            robot: The name of the robot to drive.
            claim: A rollout's hold on that robot, if a rollout drives it.
        """
        return PublicWorld(self.sim, robot, claim)

    def camera_keys(self, robot: str) -> list[str]:
        """Those of the images in a robot's observations."""
        return [key for key, value in self.sim.get_observation(robot).items() if np.ndim(value) == _IMAGE_AXES]

    def take_picture(self, camera: str, width: int, height: int, *, for_policy: bool = False) -> LazyImage:
        """The colours that `get_frame` would give now, with the variations of the episode that the world shows.

        Those move the free camera only if its picture is `for_policy`.
        """
        return LazyImage.of(self.sim.get_frame(camera, width, height)[0])

    def why_no_copies(self) -> str | None:
        """Why copies cannot stand in for the world now, if they cannot."""
        return "the backend has no batch of environments"

    def copies_that_fit(self, kept_states: int = 0) -> int:
        """How many copies the memory has room for, if each also keeps this many of its states."""
        return 1

    def copies(self, robot: str, count: int, terms: Sequence[Term]) -> Copies:
        """Private copies of the world, for episodes that run side by side. It needs the `batch` capability.

        Args:
            robot: The name of the robot to drive.
            count: How many.
            terms: The task's `terms`, so that the contacts which they read are watched.
        """
        raise CapabilityNotSupported(BATCH, "Running environments side by side")

    def watch_contacts(self, terms: Sequence[Term]) -> None:
        """Make these terms' contacts cheap to read in the engine's own world, which it may rebuild for that."""

    def prepare_for(self, terms: Sequence[Term], steps: int) -> None:
        """These terms are to be judged up to this many times in the engine's own world. Watch contacts if that pays."""

    def present_parameters(self) -> Mapping[str, Any]:
        """Those that the world has now, as `EpisodeStart.parameters`."""
        return {}

    def dynamics(self, robot: str) -> Dynamics | None:
        """None where the public members are all that there is."""
        return None

    def why_images_cannot_vary(self, key: str) -> str | None:
        """Why this variation would not reach the images, if it would not."""
        return "the backend draws its own images"

    def keeping_looks(self, names: Collection[str]) -> AbstractContextManager[None]:
        """Meanwhile, variations leave the look of these bodies and geoms as it is."""
        return nullcontext()

    def distractors(self, robot: RobotDescription, most: int) -> AbstractContextManager[Scatter]:
        """Meanwhile, the scene has enough spare objects to put `most` in an arm's workspace."""
        raise ArgumentError("This backend cannot add distractors.")

    def overlaps(self, robot: str, start: EpisodeStart, objects: Collection[str]) -> list[Overlap]:
        """Where one of these objects would start inside something. It finds none without the engine's shapes."""
        return []

    def require_clear(self, robot: str, start: EpisodeStart, ignored: Collection[str], cure: str) -> None:
        """Raise if the robot would start inside any but the `ignored` objects. It needs the engine's shapes."""

    def add_scene(self, scene_path: str, robot: str) -> None:
        """Load a benchmark's scene, which may hold its default `robot`."""
        unwrap(self.sim.load_scene(scene_path))

    def move_robot(self, robot: str, position: Sequence[float] | None, orientation: Sequence[float] | None) -> None:
        """Stand a robot where a benchmark wants it, until the next one is staged. None keeps that part of its pose."""
        raise ArgumentError("The benchmark places its robot, and this backend cannot move one that it has added.")

    def mark_in_workspace(self, name: str, robot: str) -> None:
        """A benchmark has put this object in an arm's workspace, so the workspace does not lie on it.

        It raises `ArgumentError` if the arm is too far above its workspace to reach it.
        """

    def shelve_parameters(self) -> None:
        """A benchmark's props are about to be removed. Keep what the user has set on them."""

    def adopt_props(self) -> None:
        """A benchmark's props have been added. Give them what the user has set on their names, or randomized."""

    def restore(self, robot: str, states: Mapping[str, Any], first_row: Mapping[str, float]) -> list[str]:
        """Put entities as a dataset's episode began: in their stored `states`, or else as its first row has them.

        Returns the names of those that it could.
        """
        return []


@functools.singledispatch
def host_of(sim: Simulator) -> Host:
    """Where to get the worlds for an `Env`.

    Args:
        sim: An engine with a world.
    """
    return Host(sim)
