"""A built scene: the engine's `Physics`, with its arrays brought to the host once for each change."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from strands_robots.core import rotations
from strands_robots.core.arrays import NUMPY, Arrays
from strands_robots.core.errors import ArgumentError
from strands_robots.core.rotations import Floats
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._env_state import EnvState
from strands_robots.engine._layout import Layout
from strands_robots.engine._snapshot import Snapshot
from strands_robots.simulation.device_physics import DevicePhysics, Outcome, Starts, outcomes_of
from strands_robots.simulation.env import Excess
from strands_robots.simulation.physics import (
    OPTIONAL_PARAMETERS,
    Contacts,
    Drive,
    Envs,
    Parameter,
    Physics,
    State,
    stack_states,
)


class BuiltScene:
    """All reads and writes of a `Physics` go through here."""

    def __init__(self, physics: Physics, layout: Layout) -> None:
        self.physics = physics
        self.layout = layout
        self.num_envs = physics.num_envs
        self._is_on_host = physics.device == "cpu"
        self.to_numpy: Callable[[Any], Any] = np.asarray if self._is_on_host else physics.to_numpy
        self.device_physics = physics if isinstance(physics, DevicePhysics) and not self._is_on_host else None
        """The physics, if it is on a device and has the methods that spare transfers."""
        self._causes: Mapping[int, str] | None = None
        """Those of a step that `start_step` had to finish."""
        self.controls: Floats = np.zeros((self.num_envs, layout.sizes.ctrl))
        self.wrenches: Floats = np.zeros((self.num_envs, layout.sizes.bodies, 6))
        """Change either in place, then push it."""
        self.parameters: dict[Parameter, Floats] = {}
        """Those that have been written."""
        self.cache: dict[Any, Any] = {}
        """For what others derive from the layout and want to keep until the next build."""
        self._control_rows: dict[tuple[ModelEntity, int], memoryview] = {}
        """A robot's controls in one environment, in the form that is quickest to write numbers to."""
        self.before_change: list[Callable[[], None]] = []
        """Each is called once: before the state or a parameter next changes, or the scene closes."""
        self._forget()

    def _announce_change(self) -> None:
        while self.before_change:
            self.before_change.pop()()

    def _forget(self) -> None:
        self.derived: dict[Any, Any] = {}
        """For what others derive from the state and want to keep until it changes."""
        self._state: State | None = None
        self._poses: tuple[Floats, Floats] | None = None
        self._velocities: tuple[Floats, Floats] | None = None
        self._contacts: dict[int, Contacts] | None = None
        self._contact_forces: Floats | None = None

    # Reading

    def state(self) -> State:
        """The state, not to be written to."""
        if self._state is None:
            state = self.physics.read_state()
            self._state = state if self._is_on_host and type(state) is State else State(*map(self.to_numpy, state))
        return self._state

    def copy_state(self) -> State:
        """The state, to change and hand to `write_state`."""
        return State(*(np.array(array, dtype=float) for array in self.state()))

    def env_state(self, env: int, robot: str | None = None) -> EnvState:
        """A copy of one environment, to keep, or to pose and hand to `teleport`."""
        state = State(*(np.array(array[env], dtype=float) for array in self.state()))
        return EnvState(self.layout, state, self.controls[env].copy(), robot)

    def snapshot(self) -> Snapshot:
        """A copy of every environment."""
        return Snapshot(self.layout, self.copy_state(), self.controls.copy(), self.wrenches.copy())

    def coordinates(self, env: int) -> Floats:
        """The numbers that `layout.coordinates` names."""
        state = self.state()
        return np.concatenate([state.qpos[env, self.layout.entity_qpos], state.mocap[env].ravel()])

    def poses(self) -> tuple[Floats, Floats]:
        """Every body's position and orientation."""
        if self._poses is None:
            positions, orientations = poses = self.physics.read_poses()
            self._poses = poses if self._is_on_host else (self.to_numpy(positions), self.to_numpy(orientations))
        return self._poses

    def centre_of_mass(self, body: int, envs: int | slice = 0) -> Floats:
        """A body's."""
        origin, orientation = (array[envs, body] for array in self.poses())
        return np.asarray(origin + rotations.rotate(orientation, self.layout.centres_of_mass[body]))

    def mass_shares(self, bodies: range) -> Floats:
        """Each one's part of their whole mass in environment 0. If they have none, the first has it all."""
        masses = self.parameter("body_mass")[bodies]
        return np.asarray(masses / masses.sum() if masses.any() else np.arange(len(bodies)) == 0, dtype=float)

    def centre_of_bodies(self, bodies: range) -> Floats:
        """The centre of mass of several together, in environment 0."""
        if len(bodies) == 1:
            return self.centre_of_mass(bodies[0])
        return np.asarray(self.mass_shares(bodies) @ [self.centre_of_mass(body) for body in bodies])

    def velocities(self) -> tuple[Floats, Floats]:
        """Every body's linear and angular velocity."""
        if self._velocities is None:
            linear, angular = self.physics.read_velocities()
            self._velocities = self.to_numpy(linear), self.to_numpy(angular)
        return self._velocities

    def efforts(self, robot: ModelEntity) -> Floats:
        """The forces of a robot's actuators, before their gears."""
        efforts: Floats = (
            self.physics.read_efforts() if self._is_on_host else self.to_numpy(self.physics.read_efforts())
        )
        is_alone = robot.sizes.ctrl == self.layout.sizes.ctrl
        return efforts if is_alone else efforts[:, self.layout.spans[robot.name].ctrl]

    def contacts(self, env: int) -> Contacts:
        """One environment's contacts."""
        if self._contacts is None:
            self._contacts = {}
        if env not in self._contacts:
            self._contacts[env] = self.physics.list_contacts(env)
        return self._contacts[env]

    def contact_forces(self) -> Floats:
        """Between the pairs that the scene watches."""
        if self._contact_forces is None:
            self._contact_forces = self.to_numpy(self.physics.read_contact_forces())
        return self._contact_forces

    def parameter(self, name: Parameter) -> Floats:
        """Environment 0's values."""
        return self.parameters[name][0] if name in self.parameters else self.layout.nominal(name)

    # Writing

    def write_action(self, robot: ModelEntity, env: int, action: Any) -> tuple[tuple[str, ...], Excess | None]:
        """Put an action in `controls`, whole or not at all. Returns its keys, and what was out of range."""
        row = self._control_rows.get((robot, env))
        if row is None:
            row = self._control_rows[robot, env] = self.controls[env, self.layout.spans[robot.name].ctrl].data
        return robot.actions.write(action, row)

    def push_controls(self) -> None:
        """Send `controls` to the engine."""
        self.physics.write_controls(self.controls)
        self._contacts = self._contact_forces = None

    def push_wrenches(self) -> None:
        """Send `wrenches` to the engine."""
        self.physics.write_wrenches(self.wrenches)
        self._contacts = self._contact_forces = None

    def push_drives(self) -> None:
        """Send every robot's joint drives to the engine."""
        drives: dict[int, Drive] = {}
        for name, robot in self.layout.robots.items():
            first = self.layout.spans[name].ctrl.start
            drives |= {first + index: drive for index, drive in robot.actions.drives().items()}
        self.physics.write_drives(drives)
        self._forget()

    def write_parameters(self, values: Mapping[Parameter, Floats]) -> None:
        """Set each environment's own values of model fields. Those that it has already are not sent again."""
        fixed = OPTIONAL_PARAMETERS - self.physics.optional_parameters
        for name, value in values.items():
            if name in fixed and np.any(value != self.layout.nominal(name)):
                raise ArgumentError(f"In this scene that would change {name}, which this backend cannot change.")
        self._announce_change()
        for name, value in values.items():
            if name in fixed:
                continue
            if name not in self.parameters or not np.array_equal(value, self.parameters[name]):
                self.physics.write_parameter(name, value)
                self.parameters[name] = value
        self._forget()

    def replace_parameters(self, values: Mapping[Parameter, Floats]) -> None:
        """`write_parameters`, after which those that are not among them are the scene's own again, but for gravity."""
        dropped = [name for name in self.parameters if name not in values and name != "gravity"]
        self.write_parameters({**values, **{name: self.layout.nominal_rows(name, self.num_envs) for name in dropped}})
        for name in dropped:
            del self.parameters[name]
            self.physics.looks.pop(name, None)

    def equip(self, parameters: Mapping[Parameter, Floats]) -> None:
        """Give a new scene what its model does not hold: these parameters, and the robots' joint drives."""
        self.write_parameters(parameters)
        if any(robot.actions.gains for robot in self.layout.robots.values()):
            self.push_drives()

    def write_state(self, rows: State, envs: Envs = None) -> None:
        """Set these environments to one row each."""
        self._announce_change()
        self.physics.write_state(rows, envs)
        self._forget()

    def teleport(self, env: int, posed: EnvState) -> None:
        """Set one environment's state and controls. Its forces and its solver's memory stay."""
        self.write_state(stack_states([posed.state]), [env])
        self.controls[env] = posed.controls
        self.push_controls()

    def restart(self, envs: Envs, rows: State, controls: Any = None, wrenches: Any = 0.0) -> None:
        """Set these environments to one row each, with the solver's memory cleared.

        With no `controls`, the caller is to write them before the next step.
        """
        chosen = slice(None) if envs is None else list(envs)
        if controls is not None:
            self.controls[chosen] = controls
        if self.device_physics:
            self.restart_on_device(Starts(np.arange(self.num_envs)[chosen], rows, self.controls))
        else:
            self._announce_change()
            self.physics.reset(envs)
            self.write_state(rows, envs)
            if controls is not None:
                self.push_controls()
        self.wrenches[chosen] = wrenches
        if self.wrenches.any():
            self.push_wrenches()

    def restart_on_device(self, starts: Starts) -> None:
        """The same through `device_physics`, with the caller's controls and with no wrenches."""
        assert self.device_physics
        self._announce_change()
        self.device_physics.restart(starts)
        self._forget()

    def restore(self, snapshot: Snapshot, envs: Envs = None) -> None:
        """Restart these environments as a snapshot has them."""
        chosen = slice(None) if envs is None else list(envs)
        rows = State(*(array[chosen] for array in snapshot.state))
        self.restart(envs, rows, snapshot.controls[chosen], snapshot.wrenches[chosen])

    def step(self, n_steps: int) -> Mapping[int, str]:
        """Advance, and return why, for each environment that diverged."""
        if self.before_change:
            self._announce_change()
        self._state = self._poses = self._velocities = self._contacts = self._contact_forces = None
        self.derived = {}
        return self.physics.step(n_steps)

    def step_and_restart(self, n_steps: int, envs: Sequence[int], rows: State, controls: Any) -> Mapping[int, str]:
        """`push_controls`, `step` and `restart`, in one round trip to `device_physics`."""
        assert self.device_physics
        self._announce_change()
        self._forget()
        self.controls[list(envs)] = controls
        self.wrenches[list(envs)] = 0.0
        return self.device_physics.step_and_restart(n_steps, Starts(np.array(envs), rows, self.controls))

    def start_step(self, n_steps: int, xp: Arrays) -> Any:
        """Begin `step`, and return each environment's `Outcome` as an array of `xp`, for `finish_step`."""
        if xp is NUMPY or not self.device_physics:
            self._causes = self.step(n_steps)
            return xp.asarray(outcomes_of(self._causes, self.num_envs))
        self._announce_change()
        self._forget()
        self._causes = None
        return xp.view(self.device_physics.start_step(n_steps))

    def finish_step(self, outcomes: NDArray[Any]) -> Mapping[int, str]:
        """What `step` returns. If an outcome was `UNSETTLED`, read the state again."""
        if self._causes is not None:
            return self._causes
        assert self.device_physics
        if Outcome.UNSETTLED in outcomes:
            self._announce_change()
            self._forget()
        return self.device_physics.finish_step(outcomes)

    def close(self) -> None:
        """Release what the engine holds."""
        self._announce_change()
        self.physics.close()
