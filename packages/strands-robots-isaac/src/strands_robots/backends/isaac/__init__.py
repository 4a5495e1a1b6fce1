"""The Isaac Sim backend, and exporters from robot files and worlds to USD."""

from __future__ import annotations

import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Mapping
from typing import Any, ClassVar

from strands_robots.backends.isaac import limits, process
from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, UnavailableError
from strands_robots.engine.frozen import freeze
from strands_robots.engine.translation import Mechanism, SolverSettings
from strands_robots.simulation import Physics, PhysicsEngine, Scene

__all__ = ["IsaacSimEngine", "robot_to_usd", "world_to_usd"]

PYTHON_VARIABLE = "STRANDS_ROBOTS_ISAAC_PYTHON"
_LONGEST_WAIT_S = 1e6


class IsaacSimEngine(PhysicsEngine):
    """PhysX and the RTX renderer, in a worker process. It takes the arguments of `PhysicsEngine`, and these.

    Args:
        python: The interpreter that has Isaac Sim. It needs none of our packages.
        device: Where PhysX runs. By default the CPU for one environment, and CUDA for several. Cameras render on the
            same GPU, or with `cpu` on the first visible one.
        solver: PhysX's solver: `pgs`, or `tgs`, which needs more iterations to hold a grasp.
        position_iterations: Of the solver in each step, from 1 to 255. By default they follow the timestep.
        velocity_iterations: Of the solver in each step, from 0 to 255.
        max_contacts: The room for each environment's contacts. It sizes their report, and PhysX's buffers on a GPU.
        start_timeout: The most seconds that Isaac Sim may take to start.
        call_timeout: The most seconds that it may take over any later call.
    """

    NOTICE = (
        "The Kit driver has not yet been run against Isaac Sim. "
        "To verify it on an RTX machine: strands-robots conformance isaac"
    )
    GPU = "required"
    NAME = "isaac"
    REPEATABLE = False  # a reset leaves what PhysX has cached of contacts
    MODEL_FEATURES = limits.FEATURES
    EVALUATION_ENVS = 1  # copies live in a second Isaac Sim, which only `num_envs` asks for
    _DRIVER: ClassVar[str] = process.KIT_DRIVER

    def __init__(
        self,
        *,
        timestep: float | None = None,
        num_envs: int = 1,
        python: str | os.PathLike[str] | None = None,
        device: str | None = None,
        solver: str = SolverSettings.solver,
        position_iterations: int | None = SolverSettings.position_iterations,
        velocity_iterations: int = SolverSettings.velocity_iterations,
        max_contacts: int = 1024,
        start_timeout: float = 900.0,
        call_timeout: float = 600.0,
        render_quality: str = "fast",
        tool_name: str = "sim",
        headless: bool = True,
        foxglove: bool | Mapping[str, Any] = False,
    ) -> None:
        super().__init__(
            timestep=timestep,
            num_envs=num_envs,
            render_quality=render_quality,
            tool_name=tool_name,
            headless=headless,
            foxglove=foxglove,
        )
        self.device = checks.optional(checks.name, "device", device) or ("cpu" if self.num_envs == 1 else "cuda:0")
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise checks.refuse("device", "cpu, cuda or cuda:N", device)
        self._solver = SolverSettings(
            solver=solver, position_iterations=position_iterations, velocity_iterations=velocity_iterations
        )
        self._max_contacts = checks.integer("max_contacts", max_contacts, 1, 10**6)
        self._call_timeout = checks.positive("call_timeout", call_timeout, _LONGEST_WAIT_S)
        self._start_timeout = checks.positive("start_timeout", start_timeout, _LONGEST_WAIT_S)
        self._python = _interpreter(python)
        if sys.platform != "linux":
            raise UnavailableError("The Isaac Sim backend runs on Linux only.")
        ours = self._python == sys.executable and self._DRIVER == process.KIT_DRIVER
        if ours and importlib.util.find_spec("isaacsim") is None:
            raise process.not_installed(self._python)
        process.give_back(self._borrow())  # so that whatever keeps it from starting is raised here

    def _borrow(self) -> process.Worker:
        gpu = int(self.device.partition(":")[2] or 0)
        return process.borrow(self._python, self._DRIVER, gpu, self._start_timeout, self._call_timeout)

    def check_model(self, model: Any) -> None:
        limits.refuse_jointed_floors(Mechanism(model))

    def undrawn(self, model: Any) -> list[str]:
        return limits.undrawn_effects(model)

    def build_physics(self, scene: Scene, num_envs: int) -> Physics:
        from strands_robots.backends.isaac.physics import IsaacPhysics, Options

        return IsaacPhysics(scene, num_envs, self._borrow, Options(self.device, self._max_contacts, self._solver))


def _interpreter(python: object) -> str:
    given = os.environ.get(PYTHON_VARIABLE) or sys.executable if python is None else python
    found = shutil.which(checks.path("python", given))
    if found is None:
        raise ArgumentError(f"The interpreter for Isaac Sim, {given}, is not an executable file.")
    return os.path.abspath(found)  # noqa: PTH100 (resolving links would leave a virtual environment)


def robot_to_usd(
    model_path: str | os.PathLike[str],
    usd_path: str | os.PathLike[str],
    *,
    fixed_base: bool | None = None,
    solver: str = SolverSettings.solver,
    position_iterations: int | None = SolverSettings.position_iterations,
    velocity_iterations: int = SolverSettings.velocity_iterations,
) -> list[str]:
    """Write a robot as USD. It needs no Isaac Sim.

    Args:
        model_path: An MJCF, URDF or xacro file.
        usd_path: A `.usd`, `.usda` or `.usdc` file. Textures go in the folder `<stem>_textures` beside it.
        fixed_base: As for `add_robot`.
        solver: PhysX's solver, `pgs` or `tgs`. A stage that references the robot keeps its own.
        position_iterations: Of the solver in each step, from 1 to 255. By default they follow the timestep.
        velocity_iterations: Of the solver in each step, from 0 to 255.

    Returns:
        What the robot has and the file leaves out, such as `the tracking of lights and cameras`. It is also logged.

    Raises:
        ValueError: The file cannot be read, or uses what USD physics cannot express. Nothing was written.
    """
    from strands_robots.backends.isaac.usd.files import export_robot

    fixed = checks.optional(checks.flag, "fixed_base", fixed_base)
    settings = SolverSettings(
        solver=solver, position_iterations=position_iterations, velocity_iterations=velocity_iterations
    )
    source = checks.path("model_path", model_path).absolute()
    return export_robot(source, checks.path("usd_path", usd_path).absolute(), fixed, settings)


def world_to_usd(
    sim: PhysicsEngine,
    usd_path: str | os.PathLike[str],
    *,
    solver: str = SolverSettings.solver,
    position_iterations: int | None = SolverSettings.position_iterations,
    velocity_iterations: int = SolverSettings.velocity_iterations,
) -> list[str]:
    """Write a whole world as USD, at rest in its present pose. It needs no Isaac Sim, and changes nothing in the world.

    Args:
        sim: Any backend with a world. Of several environments, the first is written.
        usd_path: A `.usd`, `.usda` or `.usdc` file. Textures go in the folder `<stem>_textures` beside it.
        solver: PhysX's solver, `pgs` or `tgs`. A stage that references the world keeps its own.
        position_iterations: Of the solver in each step, from 1 to 255. By default they follow the timestep.
        velocity_iterations: Of the solver in each step, from 0 to 255.

    Returns:
        What the world has and the file leaves out, such as `the velocities`. It is also logged.

    Raises:
        ValueError: The world uses what USD physics cannot express. Nothing was written.
    """
    from strands_robots.backends.isaac.usd.files import export_world

    if not isinstance(sim, PhysicsEngine):
        raise checks.refuse("sim", "a PhysicsEngine, as `Robot` and `create_simulation` give", sim)
    settings = SolverSettings(
        solver=solver, position_iterations=position_iterations, velocity_iterations=velocity_iterations
    )
    path = checks.path("usd_path", usd_path).absolute()
    return export_world(freeze(sim), path, settings)
