"""Puts an interface on an `Env`: its standard views in the world, and its controller between actions and controls."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from strands_robots.core.errors import unknown_name
from strands_robots.core.rotations import Floats
from strands_robots.simulation.env._env import Env
from strands_robots.simulation.env._observations import ObservationSpec
from strands_robots.simulation.env._worlds import ActionBatch, Actions
from strands_robots.simulation.results import unwrap
from strands_robots.simulation.simulator import Simulator
from strands_robots.simulation.views import STANDARD_VIEWS, standard_view

if TYPE_CHECKING:
    from strands_robots.interfaces import BoundInterface, InterfaceCamera


@contextlib.contextmanager
def standard_views(sim: Simulator, robot_name: str, cameras: Iterable[InterfaceCamera]) -> Iterator[None]:
    """Add a standard view for each of an interface's cameras that the world lacks, and remove it afterwards.

    Args:
        sim: The engine.
        robot_name: The robot that the views are of.
        cameras: Some of `BoundInterface.cameras`.
    """
    robot = sim.describe_robot(robot_name)
    missing = {camera.source: camera for camera in cameras if camera.source not in robot.cameras}
    with contextlib.ExitStack() as added:
        for source, camera in missing.items():
            if camera.view not in STANDARD_VIEWS:
                raise unknown_name("camera", camera.view, [*robot.cameras, *STANDARD_VIEWS], "The interface names it.")
            unwrap(sim.add_camera(source, **standard_view(camera.view, robot, *camera.drawn_size)))
            added.callback(sim.remove_camera, source)
        yield


class InterfaceDrive:
    """Makes an `Env`'s actions out of an interface's. It reads the true joints, as a robot's own controller does.

    Args:
        env: Its environments are the ones to drive.
        interface: One that has an `action`, bound to the robot with its joint drives in force.
    """

    def __init__(self, env: Env, interface: BoundInterface) -> None:
        controller = interface.controller(env.num_envs)
        assert controller
        self.controller = controller
        self._env = env
        robot = interface.robot
        self._joints = robot.joints or [actuator.key for actuator in robot.actuators]
        self._spec = ObservationSpec(joints=tuple(f"{robot.name}/{joint}" for joint in self._joints))

    def measure(self, envs: Any) -> dict[str, Floats]:
        """By joint, its position in each of these environments.

        Args:
            envs: An array of their indices.
        """
        positions = np.array(list(self._env.observe_joints(None, self._spec).values()), dtype=float)
        return dict(zip(self._joints, positions.reshape(len(positions), -1)[:, envs], strict=True))

    def actions(self, envs: Any, rows: Floats, measured: dict[str, Floats] | None = None) -> Actions:
        """What `Env.advance` takes for this step.

        Args:
            envs: An array of environments' indices, in rising order.
            rows: The interface's actions, one for each of `envs`.
            measured: What `measure` gives now, if that is at hand.
        """
        keys = self.controller.keys
        controls = self.controller.resolve(envs, rows, measured or self.measure(envs))
        if self._env.num_envs == 1:
            return {0: dict(zip(keys, controls[0].tolist(), strict=True))}
        return ActionBatch(keys, controls, None if len(envs) == self._env.num_envs else envs)
