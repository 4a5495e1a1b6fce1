"""Writes a row of the whole world at each control tick of its rollouts."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.simulation import datasets
from strands_robots.simulation.clock import Clock
from strands_robots.simulation.datasets import DatasetWriter, RecordingFrameError, Schema
from strands_robots.simulation.engine.viewpoints import camera_view, own_name
from strands_robots.simulation.engine.world import World
from strands_robots.simulation.models import SimCamera


class Recorder:
    """It sits where physics is stepped, when every robot's controls are written and none has acted yet.

    An episode is an unbroken stretch of simulated time: a rollout that finds the world changed since the last row
    begins a new one. The cameras, the objects and the gains are fixed by the first rollout, because a benchmark and a
    policy bring their own. Call it with the engine's lock held.
    """

    def __init__(
        self,
        world: World,
        clock: Clock,
        writer: DatasetWriter,
        *,
        fps: int,
        task: str,
        cameras: list[str] | None,
        environment_state: bool,
        successes_only: bool,
    ) -> None:
        self.writer, self.fps, self.successes_only = writer, fps, successes_only
        self.saved: list[int] = []
        """The dataset's indices of the episodes that it has saved."""
        self.fault: RecordingFrameError | None = None
        self.rows = self.substeps = 0
        """Of the open episode."""
        self._world, self._clock, self._task = world, clock, task
        self._chosen, self._with_objects = cameras, environment_state
        self.cameras: dict[str, SimCamera] = {}
        self.objects: list[str] = []
        self._schema: Schema | None = None
        self._start: dict[str, Any] = {}
        self._left_at: Any = None

    def _prefix(self, robot: str) -> str:
        return robot + datasets.SEPARATOR if len(self._world.robots) > 1 else ""

    def robot_columns(self) -> dict[str, list[str]]:
        """The names of the state and of the action."""
        state, action = list[str](), list[str]()
        for name, robot in self._world.robots.items():
            base = datasets.columns_of(datasets.BASE_COLUMNS) if robot.model.base else ()
            state += [self._prefix(name) + column for column in (*(j.name for j in robot.scalar_joints), *base)]
            action += [self._prefix(name) + key for key in robot.keys]
        return {datasets.STATE: state, datasets.ACTION: action}

    def _present_schema(self) -> tuple[Schema, dict[str, SimCamera], list[str]]:
        record, columns, cameras = self._world.record, self.robot_columns(), dict[str, SimCamera]()
        for name in record.cameras if self._chosen is None else self._chosen:
            camera = record.cameras[checks.choice("camera to record", name, record.cameras)]
            key = datasets.image_key(name if len(self._world.robots) > 1 else own_name(camera))
            if cameras.setdefault(key, camera) is not camera:
                raise ArgumentError(f"The cameras {cameras[key].name!r} and {name!r} would both be recorded as {key}.")
        objects = sorted(record.objects) if self._with_objects else []
        if self._with_objects and not objects:
            raise ArgumentError("environment_state records the objects' poses, and the world has no object.")
        if objects:
            parts = datasets.columns_of(datasets.POSE_COLUMNS)
            columns[datasets.ENVIRONMENT] = [f"{name}.{part}" for name in objects for part in parts]
        drives = {self._prefix(n) + key: g for n, robot in self._world.robots.items() for key, g in robot.gains.items()}
        images = {key: (camera.height, camera.width) for key, camera in cameras.items()}
        return Schema(self.fps, columns, images, drives), cameras, objects

    def _fit(self) -> None:
        """Take the world's schema, which must be the dataset's."""
        schema, cameras, objects = self._present_schema()
        if fixed := self._schema if self.rows else self.writer.schema:
            fixed.require(schema, self.writer.root)
        self._schema, self.cameras, self.objects = schema, cameras, objects

    def _moment(self) -> Any:
        record = self._world.record
        state = [array[0].tobytes() for array in self._world.live().state()]
        return record._recompile_generation, record.step_count, state

    def join(self, *, alone: bool) -> tuple[int, int]:
        """A rollout is about to begin. Returns the open episode's rows and physics steps, whose beat it must keep."""
        if self.fault:
            raise self.fault
        if self.rows and self._left_at != self._moment():
            self.save()
        if alone or self.rows:  # rollouts that start together have not all installed their gains yet
            self._fit()
        return self.rows, self.substeps

    def before_step(self, n_steps: int) -> None:
        """Write a row if one is due. Steps that no rollout takes are not recorded."""
        if not self._clock.claims:
            return
        ratio = max(1 / self.fps / self._world.record.timestep, 1)
        if self.substeps == round(self.rows * ratio):
            with self._guard():
                self._write_row()
        self.substeps += n_steps

    def after_step(self, n_steps: int, *, diverged: bool) -> None:
        """An episode whose physics diverged is no demonstration."""
        if diverged:
            self.discard()
        elif self._clock.claims:
            self._left_at = self._moment()

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """After a loss nothing more is written, so that a dataset is never short in silence."""
        if self.fault:
            raise self.fault
        try:
            yield
        except (ArgumentError, StateError) as error:
            self.fault = RecordingFrameError(f"The recording failed, and its open episode is lost. {error}")
            self.discard()
            raise self.fault from error
        except BaseException:  # an interrupt, which leaves half a row
            self.discard()
            raise

    def _write_row(self) -> None:
        world, live = self._world, self._world.live()
        if not self.rows:
            self._fit()
            assert self._schema
            self.writer.begin(self._schema)
            self._start = live.entity_states()
        state, view, numbers, controls = live.state(), world.port_state(), list[Any](), list[Any]()
        for name, robot in world.robots.items():
            span = live.layout.spans[name]
            observed = robot.observe(state.qpos[0, span.qpos], state.qvel[0, span.qvel])
            numbers += [observed[joint.name] for joint in robot.scalar_joints]
            numbers += [observed[key] for key in datasets.BASE_COLUMNS if robot.model.base]
            controls.append(live.controls[0, robot.record.actuator_ids])
        vectors = {datasets.STATE: numbers, datasets.ACTION: controls}
        if self.objects:
            vectors[datasets.ENVIRONMENT] = [
                part[0] for o in self.objects for part in (view.position(o), view.orientation(o))
            ]
        row: dict[str, Any] = {key: np.hstack(parts).astype(np.float32) for key, parts in vectors.items()}
        for key, camera in self.cameras.items():
            row[key] = live.physics.render(0, camera_view(view, camera, camera.width, camera.height), depth=False)[0]
        told = dict.fromkeys(filter(None, (claim.robot.policy_instruction for claim in self._clock.claims)))
        self.writer.add(row, self._task or " ".join(told))
        self.rows += 1

    def save(self, **notes: Any) -> int | None:
        """End the open episode. Returns its index in the dataset, or None if it has no row."""
        with self._guard():
            if not self.rows:
                return None
            self.writer.save({"robots": list(self._world.robots), "start": self._start, **notes})
        self.rows = self.substeps = 0
        self.saved.append(self.writer.episodes - 1)
        return self.saved[-1]

    def discard(self) -> None:
        """Drop the open episode."""
        self.rows = self.substeps = 0
        self.writer.discard()

    def close(self) -> None:
        """Save the open episode and let go of the dataset. Raises if anything was lost."""
        self._world.taps.remove(self)
        with contextlib.closing(self.writer):
            self.save()
