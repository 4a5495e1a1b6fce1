"""An input as one of our worlds, with its twin in bare MuJoCo."""

from __future__ import annotations

import contextlib
import copy
import functools
import itertools
import json
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from features import bare
from features.bare import Input
from features.interfaces import AGENT, Agent, Python
from features.timing import Pair, Side, Work
from strands_robots.simulation import SimEngine, create_simulation, register_urdf, unwrap

ROBOT = "robot"
BOX = "box0"
CAMERA = "front"
NEVER = {"predicate": "body_above_z", "body": BOX, "z": 100}


class Twin:
    """A copy of a world's compiled model, which starts from that world's present state."""

    def __init__(self, sim: SimEngine) -> None:
        built = sim._world.built()
        self.model = copy.copy(built.layout.model)
        self.data = mujoco.MjData(self.model)
        self.start = built.state().qpos[0].copy()
        self.controls = built.controls[0].copy()
        self.substeps = bare.substeps(self.model)
        self.step = functools.partial(mujoco.mj_step, self.model, self.data)
        self.reset()
        mujoco.mj_forward(self.model, self.data)

    def reset(self) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos = self.start
        self.data.ctrl = self.controls

    def control_step(self) -> None:
        self.data.ctrl = self.controls
        mujoco.mj_step(self.model, self.data, self.substeps)

    def require_same_state(self, sim: SimEngine) -> None:
        ours = sim._world.built().state().qpos[0]
        np.testing.assert_allclose(self.data.qpos, ours, atol=1e-6, err_msg="the two did different physics")


class Stage:
    """The robot, its furniture and its boxes. The robot's own cameras are taken out, so that each row chooses."""

    def __init__(self, given: Input, interface: str, scratch: Path) -> None:
        self.input = given
        self.scratch = scratch
        self._interface = interface
        self._names = itertools.count()
        self.cleanups = contextlib.ExitStack()
        """What to undo when the present row is done."""
        register_urdf(given.name, given.robot)

    def new_path(self, suffix: str = "") -> Path:
        return self.scratch / f"{next(self._names)}{suffix}"

    def new_engine(self, **options: Any) -> SimEngine:
        """One with no world, which lasts for the present row."""
        return self.cleanups.enter_context(create_simulation(**options))

    def furnish(self, sim: SimEngine) -> SimEngine:
        given = self.input
        unwrap(sim.create_world())
        unwrap(sim.add_robot(ROBOT, given.robot, keyframe="$home"))
        for camera in set(unwrap(sim.get_state())["cameras"]) - {"default"}:
            unwrap(sim.remove_camera(camera))
        for name, arguments in self._objects().items():
            unwrap(sim.add_object(name, **arguments))
        unwrap(sim.reset())
        return sim

    def _objects(self) -> dict[str, dict[str, Any]]:
        given = self.input
        objects = {}
        for i, (path, position) in enumerate(zip(given.furniture, given.furniture_positions(), strict=True)):
            objects[f"furniture{i}"] = {"model_path": path, "position": position}
        for i, position in enumerate(given.box_positions()):
            objects[f"box{i}"] = {"size": [bare.BOX_SIDE] * 3, "position": position}
        return objects

    def caller(self, sim: SimEngine) -> Python:
        """Calls an engine's members through this stage's interface."""
        folders = [Path(path).parents[1] for path in (self.input.robot, *self.input.furniture)]
        return (Agent if self._interface == AGENT else Python)(sim, folders, self.scratch)

    @functools.cached_property
    def sim(self) -> SimEngine:
        """The rows share it, and leave it as they found it but for its state."""
        return self.furnish(create_simulation())

    @functools.cached_property
    def call(self) -> Python:
        return self.caller(self.sim)

    @functools.cached_property
    def twin(self) -> Twin:
        unwrap(self.sim.reset())
        return Twin(self.sim)

    def restart(self) -> Twin:
        """Put both in the initial state."""
        twin = self.twin
        twin.reset()
        mujoco.mj_forward(twin.model, twin.data)
        unwrap(self.sim.reset())
        return twin

    def after_step(self, ours: Work, floor: Work) -> Pair:
        """Each side first takes a step, so that nothing is left from its last reading."""
        return Pair(Side(ours, self.sim.step), Side(floor, self.restart().step))

    def camera_arguments(self) -> dict[str, Any]:
        size = {"width": self.input.width, "height": self.input.height}
        return {"position": list(bare.EYE), "target": list(bare.TARGET), "fov": 45, **size}

    def bare_camera(self, model: mujoco.MjModel, width: int, height: int) -> bare.Camera:
        return self.cleanups.enter_context(contextlib.closing(bare.Camera(model, width, height)))

    def add_cameras(self) -> bare.Camera:
        """Add ours for the present row, and return the twin's."""
        twin = self.restart()
        unwrap(self.sim.add_camera(CAMERA, **self.camera_arguments()))
        self.cleanups.callback(self.sim.remove_camera, CAMERA)
        camera = self.bare_camera(twin.model, self.input.width, self.input.height)
        difference = camera.draw(twin.data).astype(int) - self.sim.get_frame(CAMERA)[0]
        np.testing.assert_array_less(np.abs(difference).mean(), 3, "the two drew different pictures")
        return camera

    def write_benchmark(self, steps: int, **more: Any) -> Path:
        """A spec of this scene, whose episodes all run to their end."""
        spec = {
            "default_robot": self.input.name,
            "max_steps": steps,
            "start": {"keyframe": "$home"},
            "objects": self._objects(),
            "success": NEVER,
            "dense_reward": [{"predicate": "distance_neg", "body_a": BOX, "body_b": "box1"}],
        }
        path = self.new_path(".json")
        path.write_text(json.dumps(spec | more))
        return path

    def close(self) -> None:
        if "sim" in vars(self):
            self.sim.cleanup()
