"""A `PhysicsEngine`'s own world as the one environment of an `Env`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeVar

from strands_robots.engine._camera_rig import add_images
from strands_robots.engine._observations import observe_state
from strands_robots.engine._saturation import SaturationMeter
from strands_robots.engine._world import World
from strands_robots.policies import Observation
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.env import ActionHealth, EpisodeClock, EpisodeStart, Excess, PublicWorld
from strands_robots.simulation.predicates import StateView
from strands_robots.simulation.simulator import Simulator

T = TypeVar("T")


class OwnWorld(PublicWorld):
    """It goes through the public members, so a subclass's own are called. It adds each episode's parameters and noise.

    Episode i gets the draws that `randomize` made for environment i, counting round the world's environments.
    """

    def __init__(self, sim: Simulator, world: World, robot: str, claim: Claim | None) -> None:
        super().__init__(sim, robot, claim)
        self._world = world
        self._lock = world.clock.lock
        self._is_varied = False

    def parameters(self, episode: int) -> Mapping[str, Any]:
        return self._world.parameters.of_env(episode % self._world.num_envs)

    def reset(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> None:
        [start] = starts
        world = self._world
        with self._lock:
            self._stop_clock()
            if start.parameters or start.variations or self._is_varied:
                self._is_varied = bool(start.variations)
                world.use_episode(self._robot, start)
            if world.noise:
                world.noise = world.noise.for_episode(start.seed)
        super().reset(envs, starts)

    def start_clock(self, env: int, start: EpisodeStart) -> EpisodeClock:
        from strands_robots.engine._timeline import Timeline

        world = self._world
        with self._lock:
            world.timeline = Timeline(self._robot)
            return world.timeline.begin(world.built(), 0, start)

    def _stop_clock(self) -> None:
        world = self._world
        if world.timeline and world.current:
            world.timeline.release(world.current.built)
        world.timeline = None

    def joint_kind(self, name: str) -> Literal["hinge", "slide"] | None:
        with self._lock:
            return self._world.built().layout.joint_kind(name, self._robot)

    def coordinates(self, env: int) -> tuple[Sequence[str], Any]:
        with self._lock:
            built = self._world.built()
            return built.layout.coordinates, built.coordinates(0)

    def close(self) -> None:
        with self._lock:
            self._stop_clock()
            self._world.use_episode(self._robot, None)


class DirectWorld(OwnWorld):
    """The same with no envelopes, for an engine whose members are all the toolkit's own."""

    def __init__(self, sim: Simulator, world: World, robot: str, claim: Claim | None) -> None:
        super().__init__(sim, world, robot, claim)
        self._entity = world.robot(robot)
        self._saturation = SaturationMeter(self._entity, 1)

    def reset(self, envs: Sequence[int], starts: Sequence[EpisodeStart]) -> None:
        self._saturation.clear([0])
        super().reset(envs, starts)

    def _send(self, action: Any, substeps: int) -> tuple[tuple[str, ...], Excess | None]:
        world = self._world
        robot = self._entity
        with self._lock:
            claim = self._claim or world.clock.driver("send_action")
            if claim and claim.fault:
                raise claim.fault
            built = (world.current or world.state()).built
            applied = built.write_action(robot, 0, action)
            built.push_controls()
            world.clock.advance(claim, substeps, world.step)
            if claim:  # only a rollout reports saturation
                if claim.fault:
                    raise claim.fault
                self._saturation.add((world.current or world.state()).built.efforts(robot)[0])
        return applied

    def read(self, reader: Callable[[StateView], T]) -> T:
        with self._lock:
            return reader(self._world.current or self._world.state())

    def read_bodies(self, env: int | None, reader: Callable[[StateView], T]) -> T:
        return self.read(reader)

    def observe(self, env: int, images: bool) -> Observation:
        world = self._world
        with self._lock:
            if world.current is None or world.robots.get(self._robot) is not self._entity:
                return super().observe(env, images)
            observation = observe_state(world.current.built, self._entity, 0, world.noise)
            return add_images(world, self._entity, observation) if images else observation

    def health(self, env: int) -> ActionHealth:
        self._saturation.move_to(self._health, 0)
        return self._health
