"""A world's entities and its record, and the scene that is built from them when someone needs it."""

from __future__ import annotations

import copy
import dataclasses
import logging
import weakref
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, cast

import numpy as np

from strands_robots.core.errors import ArgumentError, DivergenceError, StateError, describe_error
from strands_robots.engine._built_scene import BuiltScene
from strands_robots.engine._camera_poses import own_name
from strands_robots.engine._dressing import Dressing
from strands_robots.engine._elevation import Elevation
from strands_robots.engine._entities import Entity, ModelEntity
from strands_robots.engine._layout import Layout
from strands_robots.engine._noise import Noise
from strands_robots.engine._parameters import Parameters, is_part_of
from strands_robots.engine._scene_state import ContactSurvey, SceneState
from strands_robots.engine._snapshot import Snapshot
from strands_robots.engine._varied_parameters import Values, varied_row, with_rows
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.env import EpisodeStart
from strands_robots.simulation.models import SimCamera, SimStatus, SimWorld
from strands_robots.simulation.physics import Physics, Scene
from strands_robots.simulation.predicates import Term
from strands_robots.simulation.simulator import Simulator
from strands_robots.simulation.terrain import Terrain

if TYPE_CHECKING:
    from strands_robots.engine._timeline import Timeline

logger = logging.getLogger(__name__)

_MOST_EDITS_NAMED = 8
_RUNNING = SimStatus.RUNNING


class StepListener(Protocol):
    """Something that follows a world's physics steps, whoever takes them."""

    def before_step(self, n_steps: int) -> None:
        """The controls are written, and have not acted yet."""

    def after_step(self, n_steps: int, *, diverged: bool) -> None:
        """Environment 0 has advanced, or has diverged."""


class Pacer(Protocol):
    """Something that needs a world to pause at certain moments, however many steps are asked for."""

    def pace(self, n_steps: int) -> int:
        """The world is about to step. Returns how many of these steps it may take before it asks again."""


class _Before(NamedTuple):
    """What edits may change, as it was when the scene was last built."""

    record: SimWorld
    entities: dict[str, Entity]
    parameters: Parameters
    episode_parameters: Parameters | None
    chosen_timestep: float | None
    dressing: Dressing


class World:
    """Edits change the entities and mark the scene stale. `built` rebuilds it once, keeping the state.

    `timestep` is the one that the user chose, if any. `build_physics` is the engine's.
    """

    def __init__(
        self,
        sim: Simulator,
        record: SimWorld,
        num_envs: int,
        timestep: float | None,
        build_physics: Callable[[Scene, int], Physics],
    ) -> None:
        self.sim = weakref.ref(sim)
        self.clock = sim._rollout_clock
        self.num_envs = num_envs
        self.record = record
        self.chosen_timestep = timestep
        self.build_physics = build_physics
        self.entities: dict[str, Entity] = {}
        self.step_listeners: list[StepListener] = []
        self.pacer: Pacer | None = None
        self.noise: Noise | None = None
        self.parameters = Parameters()
        """What the user has set and randomized."""
        self.shelved_parameters = Parameters()
        """The same for a benchmark's props that have been removed, until props of those names are back."""
        self.random_ranges: dict[str, Any] = {}
        """By table, what `randomize` drew from. A benchmark's props that come later are drawn from it too."""
        self._episode_parameters: Parameters | None = None
        self._varied: tuple[str, EpisodeStart] | None = None
        """The robot and the start of an episode with variations that runs, or is shown, in environment 0."""
        self.timeline: Timeline | None = None
        """It takes the steps while that episode has a latency or pushes."""
        self.dressing = Dressing()
        self.current: SceneState | None = None
        """The built scene's state. It is None while the scene is stale."""
        self.workspace_heights: dict[str, float] = {}
        """By robot, those that were found since the last edit."""
        self._last_built: BuiltScene | None = None
        self._edits: list[str] = []
        self._logged: set[tuple[str, str]] = set()
        self._unreported: StateError | None = None
        self.settle()
        self.edit("create_world")

    # Entities

    def robot(self, name: object) -> ModelEntity:
        """The named robot, or for None the only one."""
        if type(name) is str and name in self.robots:
            return self.robots[name]
        return self.robots[pick_robot(name, list(self.robots))]

    def require_free_name(self, name: str) -> None:
        """Raise if an entity has it."""
        if entity := self.entities.get(name):
            kind = {"robot": "A robot", "scene": "A scene", "object": "An object"}[entity.kind]
            raise ArgumentError(f"{kind} named {name!r} exists already. Remove it, or choose another name.")

    def add(self, call: str, entity: Entity) -> None:
        """`call` is the member that adds it, for the message if the scene then cannot be built."""
        self.edit(call, entity.name)
        self.entities[entity.name] = entity
        if entity.item:
            self.record.objects[entity.name] = entity.item
        if isinstance(entity, ModelEntity):
            self.settle()

    def log_notes(self, entity: str, notes: Iterable[str]) -> None:
        """Each once, since a benchmark adds its things again whenever it is staged."""
        for note in notes:
            if (entity, note) not in self._logged:
                self._logged.add((entity, note))
                logger.warning("%s: %s", entity, note)

    def remove(self, call: str, name: str) -> list[str]:
        """Remove an entity, with its parameters and its cameras. Returns those cameras' names."""
        self.edit(call, name)
        self.record.objects.pop(name, None)
        if isinstance(self.entities.pop(name), ModelEntity):
            self.settle()
        self._change_parameters(lambda parameters: parameters.only(lambda part: not is_part_of(name, part)))
        cameras = self.record.cameras
        gone = [key for key, c in cameras.items() if name in (c.origin_robot, c.parent_body.partition("/")[0])]
        for key in gone:
            del cameras[key]
        return gone

    def cameras_of(self, robot: ModelEntity) -> dict[str, SimCamera]:
        """By their keys in a robot's observation: its own cameras, and all that are no other robot's."""
        found: dict[str, SimCamera] = {}
        for camera in self.record.cameras.values():
            if camera.origin_robot == robot.name or camera.origin_robot not in self.robots:
                is_taken = own_name(camera) in found or own_name(camera) in robot.joints
                found[camera.name if is_taken else own_name(camera)] = camera
        return found

    def solver_options(self, models: Iterable[ModelEntity]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Those that the world would have with these models, and their conflicts. Objects have no say."""
        from strands_robots.engine.loader import settle_options

        wanted = {entity.name: entity.model.options for entity in models if entity.kind != "object"}
        return settle_options(wanted, self.chosen_timestep)

    @property
    def elevation(self) -> Elevation:
        """Its ground."""
        record = self.record
        floors = tuple(floor for entity in self.models.values() for floor in entity.model.floors)
        return Elevation(
            Terrain(record.terrain, record.terrain_difficulty), floors, record.ground_plane or bool(floors)
        )

    def compile(self, entities: Collection[Entity]) -> tuple[Scene, Layout]:
        """The scene of a world with these entities. No engine builds it."""
        from strands_robots.engine.loader import compose

        models = [entity for entity in entities if isinstance(entity, ModelEntity)]
        simple = [entity for entity in entities if not isinstance(entity, ModelEntity)]
        objects = {entity.name: entity.item for entity in entities if entity.item}
        record = dataclasses.replace(self.record, objects=objects)
        spares = self.dressing.spares
        scene = compose(record, [(entity.record, entity.model) for entity in models], self.options, spares)
        return scene, Layout(scene.model, [*models, *simple], self.elevation, [spare.name for spare in spares])

    def settle(self) -> None:
        """Work out what follows from the models: the robots, the solver options and the timestep."""
        self.models = {name: entity for name, entity in self.entities.items() if isinstance(entity, ModelEntity)}
        self.robots = {name: entity for name, entity in self.models.items() if entity.kind == "robot"}
        self.options, self.conflicts = self.solver_options(self.models.values())
        self.record.robots = {name: robot.record for name, robot in self.robots.items()}
        self.record.timestep = self.options["timestep"]
        self.set_time(self.record.sim_time, self.record.step_count)

    # Parameters

    @property
    def present_parameters(self) -> Parameters:
        """`parameters`, but for those of an episode that runs in environment 0."""
        return self._episode_parameters or self.parameters

    def _change_parameters(self, change: Callable[[Parameters], Parameters]) -> None:
        self.parameters = change(self.parameters)
        if self._episode_parameters:
            self._episode_parameters = change(self._episode_parameters)

    def change_parameters(self, change: Callable[[Parameters], Parameters]) -> None:
        """It needs no rebuild. If the engine refuses, nothing is changed."""
        built = self.built()
        built.write_parameters(self._for_port(change(self.present_parameters), built.layout))
        self._change_parameters(change)

    def _for_port(self, parameters: Parameters, layout: Layout) -> Values:
        """With the variations of environment 0's episode."""
        given = parameters.for_port(layout, self.num_envs)
        if self._varied is None:
            return given
        return with_rows(given, {0: varied_row(layout, *self._varied, given, 0)}, layout, self.num_envs)

    def use_episode(self, robot: str, start: EpisodeStart | None) -> None:
        """Give environment 0 the parameters and the variations of an episode's start; or with None, its own again."""
        given = start.parameters if start else None
        wanted = self.parameters.with_envs({0: given}) if given and given != self.parameters.of_env(0) else None
        varied = (robot, start) if start and start.variations else None
        if wanted or self._episode_parameters or varied != self._varied:
            self._episode_parameters = wanted
            self._varied = varied
            if self.current:
                self.current.built.replace_parameters(self._for_port(self.present_parameters, self.current.layout))

    @property
    def varied_start(self) -> EpisodeStart | None:
        """That of the episode in environment 0, if it has variations."""
        return self._varied[1] if self._varied else None

    def set_gravity(self, gravity: list[float]) -> None:
        """It needs no rebuild."""
        self.built().write_parameters({"gravity": np.tile(gravity, (self.num_envs, 1))})
        self.record.gravity = gravity

    # Running

    def set_time(self, seconds: float, step_count: int) -> None:
        """Time is counted in whole steps from here, so that it gathers no rounding error."""
        self.record.sim_time = self._epoch_seconds = seconds
        self.record.step_count = self._epoch_steps = step_count

    def step(self, n_steps: int) -> None:
        """Advance every environment. Time follows environment 0."""
        while self.pacer and (part := self.pacer.pace(n_steps)) < n_steps:
            self._step(part)
            n_steps -= part
        self._step(n_steps)

    def _step(self, n_steps: int) -> None:
        record = self.record
        for listener in self.step_listeners:
            listener.before_step(n_steps)
        built = (self.current or self.state()).built
        diverged = self.timeline.step(built, n_steps) if self.timeline else built.step(n_steps)
        if 0 not in diverged:
            record.step_count += n_steps
            record.sim_time = self._epoch_seconds + (record.step_count - self._epoch_steps) * record.timestep
            record.status = _RUNNING
        for listener in self.step_listeners:
            listener.after_step(n_steps, diverged=0 in diverged)
        if diverged:
            record.status = SimStatus.ERROR
            raise self._divergence(diverged)

    def _divergence(self, causes: Mapping[int, str]) -> DivergenceError:
        env, cause = next(iter(causes.items()))
        where = f" in environment {env}" if env else ""
        return DivergenceError(
            f"The physics diverged{where} after t = {self.record.sim_time:.4g} s: {cause}. It keeps its last "
            "good state. Use a smaller timestep or gentler commands, or reset.",
            diverged=True,
            envs=sorted(causes),
        )

    def initial_snapshot(self, layout: Layout) -> Snapshot:
        """What `reset` restores."""
        return Snapshot.initial(layout, self.num_envs, self.present_parameters.shifts)

    def _kept_initial_snapshot(self, built: BuiltScene) -> Snapshot:
        """The same, not to be changed. Within one build it depends only on the parameters and the joint drives."""
        parameters, kept = built.cache.get(Snapshot, (None, None))
        if parameters is self.present_parameters and kept.fits(built.layout):
            return cast(Snapshot, kept)
        snapshot = self.initial_snapshot(built.layout)
        built.cache[Snapshot] = self.present_parameters, snapshot
        return snapshot

    def reset(self, envs: list[int] | None = None) -> None:
        """Return these environments to the start; or all of them, and the clock."""
        built = self.built()
        built.restore(self._kept_initial_snapshot(built), envs)
        if envs is None:
            self.set_time(0.0, 0)
            self.record.status = SimStatus.IDLE

    # Building

    def edit(self, call: str, *arguments: object) -> None:
        """Note an edit that needs a rebuild, before making it."""
        if not self._edits:
            record = self.record
            record = dataclasses.replace(record, objects=dict(record.objects), cameras=dict(record.cameras))
            self._before = _Before(
                record,
                dict(self.entities),
                self.parameters,
                self._episode_parameters,
                self.chosen_timestep,
                copy.copy(self.dressing),
            )
        self.current = None
        self.workspace_heights.clear()
        self._edits.append(f"{call}({', '.join(map(repr, arguments))})")

    def state(self) -> SceneState:
        """The state of the built scene, which is brought up to date."""
        return self.current or self._rebuild()

    def built(self) -> BuiltScene:
        """The built scene, up to date."""
        return self.state().built

    def state_for_viewer(self) -> SceneState | None:
        """If the rebuild fails, whoever made the edits is told at their next read or step, and not the viewer."""
        try:
            return None if self._unreported else self.state()
        except StateError as error:
            self._unreported = error
            self.current = None
            return None

    def watch_contacts(self, terms: Sequence[Term]) -> None:
        """Rebuild the scene so that it watches the contacts that these terms read. That lasts until the next edit."""
        built = self.built()
        survey = ContactSurvey(self.sim, built, terms)
        if survey.pairs:
            saved = built.snapshot()
            self._release()
            self._build(saved, survey)

    def close(self) -> None:
        """Release the engine's scene for good."""
        self.record.status = SimStatus.COMPLETED
        self._release()

    def _release(self) -> None:
        built = self._last_built
        self._last_built = self.current = None
        if built:
            built.close()

    def _rebuild(self) -> SceneState:
        if self.record.status is SimStatus.COMPLETED:
            raise StateError("The world was destroyed.")
        if unreported := self._unreported:
            self._unreported = None
            if self._last_built and not self._edits:
                self.current = SceneState(self.sim, self._last_built, 0)
            raise unreported
        saved = self._last_built.snapshot() if self._last_built else None
        edits = self._edits
        self._release()  # first, because some engines hold one scene at a time
        try:
            return self._build(saved)
        except Exception as error:
            logger.debug("The scene could not be built.", exc_info=True)
            self._roll_back(saved)
            more = len(edits) - _MOST_EDITS_NAMED
            named = ", ".join(edits[-_MOST_EDITS_NAMED:]) + (f" and {more} earlier edits" if more > 0 else "")
            message = f"The scene could not be built after {named}; that was undone. {describe_error(error)}"
            raise StateError(message, undone=edits) from error
        except BaseException:
            self._roll_back(saved)
            raise

    def _roll_back(self, saved: Snapshot | None) -> None:
        record, self.entities, self.parameters, self._episode_parameters, self.chosen_timestep, dressing = self._before
        self.dressing.spares = dressing.spares
        vars(self.record).update(vars(record))
        self.settle()
        self._edits = []
        self.edit("create_world")
        if saved:
            self._build(saved)

    def _build(self, saved: Snapshot | None, survey: ContactSurvey | None = None) -> SceneState:
        scene, layout = self.compile(self.entities.values())
        layout.write_ids()
        if survey:
            scene = dataclasses.replace(scene, watched=tuple(survey.pairs))
        built = BuiltScene(self.build_physics(scene, self.num_envs), layout)
        built.equip(self._for_port(self.present_parameters, layout))
        start = self.initial_snapshot(layout)
        if saved:
            start.take_over(saved)
        built.restore(start)
        self._last_built = built
        self.current = SceneState(self.sim, built, 0, survey.columns if survey else None)
        self._edits = []
        self.record._recompile_generation += 1
        return self.current
