"""Writes a row of the whole world at each control tick of its rollouts."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.engine._camera_poses import own_name
from strands_robots.engine._camera_rig import take_pictures
from strands_robots.engine._interface_rows import InterfaceRows, chosen_cameras
from strands_robots.engine._observations import observe_state
from strands_robots.engine._stored_states import entity_states, object_columns
from strands_robots.engine._world import World
from strands_robots.simulation import datasets
from strands_robots.simulation.datasets import DatasetWriter, RecordingFrameError, Schema
from strands_robots.simulation.env import ImageQueue, LazyImage, SubstepSchedule
from strands_robots.simulation.models import SimCamera

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface, Interface, InterfaceCamera


@dataclasses.dataclass(frozen=True, kw_only=True)
class RecordingOptions:
    """See `start_recording`."""

    fps: int
    task: str
    cameras: list[str] | None
    environment_state: bool
    successes_only: bool
    interface: Interface | None


class WorldRecorder:
    """The `Recorder` of a world. It sits where physics is stepped, when all controls are written and none has acted.

    An episode is an unbroken stretch of simulated time: a rollout that finds the world changed since the last row
    begins a new one. The cameras, the objects and the gains are fixed by the first rollout, because a benchmark and a
    policy bring their own.
    """

    def __init__(self, world: World, writer: DatasetWriter, options: RecordingOptions) -> None:
        self.writer = writer
        self.fps = options.fps
        self.successes_only = options.successes_only
        self.interface = options.interface
        self.saved: list[int] = []
        """The dataset's indices of the episodes that it has saved."""
        self.rows = 0
        """Of the open episode."""
        self._physics_steps = 0
        self._world = world
        self._lock = world.clock.lock
        self._options = options
        self._fault: RecordingFrameError | None = None
        self._schema: Schema | None = None
        self._cameras: dict[str, SimCamera] = {}
        self._objects: list[str] = []
        self._start: dict[str, Any] = {}
        self._left_at: Any = None
        self._unwritten = ImageQueue()
        self._interface_rows = self._present_interface()
        self._interface_action: Any = None
        if stored := writer.schema:  # refuse at once what can be known before a rollout
            columns = {**stored.columns, **self._robot_columns()}
            present = dataclasses.replace(stored, fps=self.fps, columns=columns, interface=self._stated_interface())
            stored.require(present, writer.root)
        world.step_listeners.append(self)

    # The schema

    def _present_interface(self) -> InterfaceRows | None:
        return InterfaceRows(self._world, self.interface, self.fps, self._options.cameras) if self.interface else None

    def _stated_interface(self) -> dict[str, Any] | None:
        return self.interface.as_json() if self.interface else None

    def cameras_of(self, interface: BoundInterface) -> list[InterfaceCamera]:
        return chosen_cameras(interface, self._options.cameras)

    def _prefix(self, robot: str) -> str:
        return robot + datasets.SEPARATOR if len(self._world.robots) > 1 else ""

    def _robot_columns(self) -> dict[str, list[str]]:
        state: list[str] = []
        action: list[str] = []
        for name, robot in self._world.robots.items():
            joints = [joint.name for joint in robot.scalar_joints]
            base = datasets.columns_of(datasets.BASE_COLUMNS) if robot.base else ()
            state += [self._prefix(name) + column for column in (*joints, *base)]
            action += [self._prefix(name) + key for key in robot.actions.keys]
        own = {datasets.STATE: state, datasets.ACTION: action}
        return own | self._interface_rows.columns if self._interface_rows else own

    def _present_cameras(self) -> dict[str, SimCamera]:
        if self._interface_rows:
            return self._interface_rows.sources()
        known = self._world.record.cameras
        cameras: dict[str, SimCamera] = {}
        for name in known if self._options.cameras is None else self._options.cameras:
            camera = known[checks.choice("camera to record", name, known)]
            key = datasets.image_key(name if len(self._world.robots) > 1 else own_name(camera))
            if cameras.setdefault(key, camera) is not camera:
                raise ArgumentError(f"The cameras {cameras[key].name!r} and {name!r} would both be recorded as {key}.")
        return cameras

    def _present_objects(self) -> list[str]:
        if not self._options.environment_state:
            return []
        if not self._world.record.objects:
            raise ArgumentError("environment_state records the objects' poses, and the world has no object.")
        return sorted(self._world.record.objects)

    def _fit(self) -> Schema:
        """Take the world's schema, which must be the dataset's."""
        self._interface_rows = self._present_interface()
        cameras = self._present_cameras()
        objects = self._present_objects()
        columns = self._robot_columns()
        if objects:
            entities = [self._world.entities[name] for name in objects]
            columns[datasets.ENVIRONMENT] = [column for entity in entities for column in object_columns(entity)]
        sized = self._interface_rows.cameras if self._interface_rows else cameras
        images = {key: (camera.height, camera.width) for key, camera in sized.items()}
        robots = self._world.robots.values()
        drives = {self._prefix(r.name) + key: gains for r in robots for key, gains in r.actions.gains.items()}
        schema = Schema(self.fps, columns, images, drives, self._stated_interface())
        if fixed := self._schema if self.rows else self.writer.schema:
            fixed.require(schema, self.writer.root)
        self._schema = schema
        self._cameras = cameras
        self._objects = objects
        return schema

    # Rows

    def _moment(self) -> Any:
        record = self._world.record
        state = [array[0].tobytes() for array in self._world.built().state()]
        return record._recompile_generation, record.step_count, state

    def join(self) -> tuple[int, int]:
        with self._lock:
            if self._fault:
                raise self._fault
            if self.rows and self._left_at != self._moment():
                self.save()
            if self.rows or len(self._world.robots) == 1:  # rollouts that start together have not all their gains yet
                self._fit()
            return self.rows, self._physics_steps

    def before_step(self, n_steps: int) -> None:
        """Write a row if one is due. Steps that no rollout takes are not recorded."""
        if not self._world.clock.claims:
            return
        if self._physics_steps == SubstepSchedule(self.fps, self._world.record.timestep).physics_steps(self.rows):
            self.add_row()
        self._physics_steps += n_steps

    def after_step(self, n_steps: int, *, diverged: bool) -> None:
        """An episode whose physics diverged is no demonstration."""
        if diverged:
            self.discard()
        elif self._world.clock.claims:
            self._left_at = self._moment()

    def note_action(self, action: Any) -> None:
        self._interface_action = action

    def add_row(self) -> None:
        with self._guarded():
            if not self.rows:
                self.writer.begin(self._fit())
                self._start = entity_states(self._world.built())
            task = self._options.task or self._instruction()
            views = [(camera, camera.width, camera.height) for camera in self._cameras.values()]
            images = dict(zip(self._cameras, take_pictures(self._world, views), strict=True))
            write = functools.partial(self._write, self._vectors(), images, task)
            self._unwritten.add(write, images.values(), sum(width * height for _, width, height in views))
            self.rows += 1

    def _instruction(self) -> str:
        """What the policies are told."""
        start = self._world.varied_start
        if start and start.instruction:
            return start.instruction
        instructions = (claim.robot.policy_instruction for claim in self._world.clock.claims)
        return " ".join(dict.fromkeys(filter(None, instructions)))

    def _write(self, vectors: dict[str, Any], images: dict[str, LazyImage], task: str) -> None:
        frames = {key: image.read() for key, image in images.items()}
        self.writer.add(vectors | (self._interface_rows.fitted(frames) if self._interface_rows else frames), task)

    def flush(self) -> None:
        if self.rows:
            with self._guarded():
                self._unwritten.flush()

    def _vectors(self) -> dict[str, Any]:
        state = self._world.state()
        vectors: dict[str, list[Any]] = {datasets.STATE: [], datasets.ACTION: []}
        for robot in self._world.robots.values():
            observed = observe_state(state.built, robot)
            vectors[datasets.STATE] += [observed[joint.name] for joint in robot.scalar_joints]
            vectors[datasets.STATE] += [observed[key] for key in datasets.BASE_COLUMNS if robot.base]
            vectors[datasets.ACTION].append(state.built.controls[0, robot.record.actuator_ids])
        for name in self._objects:
            joints = [state.joint(f"{name}/{joint.name}") for joint in self._world.entities[name].scalar_joints]
            pose = [state.position_of(name), state.orientation_of(name)]
            vectors.setdefault(datasets.ENVIRONMENT, []).extend([*pose, *joints])
        own = {key: np.hstack(parts).astype(np.float32) for key, parts in vectors.items()}
        return own | self._interface_rows.vectors(self._interface_action) if self._interface_rows else own

    # Episodes

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        """After a loss nothing more is written, so that a dataset is never short in silence."""
        with self._lock:
            if self._fault:
                raise self._fault
            try:
                yield
            except (ArgumentError, StateError) as error:
                self._fault = RecordingFrameError(f"The recording failed, and its open episode is lost. {error}")
                self.discard()
                raise self._fault from error
            except BaseException:  # an interrupt, which leaves half a row
                self.discard()
                raise

    def save(self, **notes: Any) -> int | None:
        with self._guarded():
            if not self.rows:
                return None
            self._unwritten.flush()
            self.writer.save({"robots": list(self._world.robots), "start": self._start, **notes})
            self.rows = self._physics_steps = 0
            self.saved.append(self.writer.episodes - 1)
            return self.saved[-1]

    def discard(self) -> None:
        with self._lock:
            self.rows = self._physics_steps = 0
            self._unwritten.clear()
            self.writer.discard()

    def close(self) -> None:
        """Save the open episode and let go of the dataset. Raises if anything was lost."""
        self._world.step_listeners.remove(self)
        with contextlib.closing(self.writer):
            self.save()


def recorder_of(world: World | None) -> WorldRecorder | None:
    """The world's open recording."""
    listeners = world.step_listeners if world else ()
    return next((listener for listener in listeners if isinstance(listener, WorldRecorder)), None)


def require_no_recording(world: World | None, call: str) -> None:
    """Refuse a call that would change what a dataset's rows mean."""
    if recorder_of(world):
        raise StateError(f"{call} is refused while a recording is open. Call stop_recording first.")
