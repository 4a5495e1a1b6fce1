"""A built scene: the engine's `Physics`, with its arrays brought to the host once for each change."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import rotations
from strands_robots.core.rotations import Floats
from strands_robots.simulation.engine.layout import Layout
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.snapshot import Snapshot
from strands_robots.simulation.physics import Contacts, Envs, Parameter, Physics, State
from strands_robots.simulation.policy_runner.driver import Excess


class Live:
    """All reads and writes of a `Physics` go through here."""

    def __init__(self, physics: Physics, layout: Layout) -> None:
        self.physics, self.layout, self.model = physics, layout, layout.model
        self.to_numpy: Callable[[Any], Any] = np.asarray if physics.device == "cpu" else physics.to_numpy
        self.controls: Floats = np.zeros((physics.num_envs, self.model.nu))
        self.wrenches: Floats = np.zeros((physics.num_envs, self.model.nbody, 6))
        """Change either in place, then push it."""
        self.parameters: dict[Parameter, Floats] = {}
        self._rows: dict[PlacedRobot, Any] = {
            robot: self.controls[0, layout.spans[name].ctrl].data for name, robot in layout.robots.items()
        }  # each robot's controls in environment 0, in the form that is quickest to write numbers to
        self.memo: dict[Any, Any] = {}
        """For what others derive from the layout and want to keep until the next build."""
        self._forget()
        self._defaults = self.copy_state()

    def _forget(self) -> None:
        self._state: State | None = None
        self._poses: tuple[Floats, Floats] | None = None
        self._velocities: tuple[Floats, Floats] | None = None
        self._contacts: dict[int, Contacts] | None = None

    def state(self) -> State:
        """The state, not to be written to."""
        if self._state is None:
            self._state = State(*map(self.to_numpy, self.physics.read_state()))
        return self._state

    def copy_state(self) -> State:
        """The state, to change and hand to `write_state`."""
        return State(*(np.array(array, dtype=float) for array in self.state()))

    def poses(self) -> tuple[Floats, Floats]:
        """Every body's position and orientation."""
        if self._poses is None:
            positions, orientations = self.physics.read_poses()
            self._poses = self.to_numpy(positions), self.to_numpy(orientations)
        return self._poses

    def centre_of_mass(self, body: int, envs: int | slice = 0) -> Floats:
        """A body's."""
        origin, orientation = (array[envs, body] for array in self.poses())
        return np.asarray(origin + rotations.rotate(orientation, self.model.body_ipos[body]))

    def velocities(self) -> tuple[Floats, Floats]:
        """Every body's linear and angular velocity."""
        if self._velocities is None:
            linear, angular = self.physics.read_velocities()
            self._velocities = self.to_numpy(linear), self.to_numpy(angular)
        return self._velocities

    def coordinates(self) -> tuple[list[str], Floats]:
        """Every joint's position and every static object's pose, with their names."""
        state = self.state()
        return self.layout.coordinates, np.hstack([state.qpos, state.mocap.reshape(len(state.qpos), -1)])

    def coordinates_of(self, env: int) -> Floats:
        """One row of `coordinates`."""
        state = self.state()
        return np.concatenate([state.qpos[env], state.mocap[env].ravel()])

    def contacts(self, env: int) -> Contacts:
        """One environment's contacts."""
        if self._contacts is None:
            self._contacts = {}
        if env not in self._contacts:
            self._contacts[env] = self.physics.list_contacts(env)
        return self._contacts[env]

    def write_state(self, state: State, envs: Envs = None) -> None:
        """Set the chosen environments to their rows of a whole `state`."""
        self.physics.write_state(state if envs is None else State(*(array[list(envs)] for array in state)), envs)
        self._forget()

    def restart(self, envs: Sequence[int], rows: State) -> None:
        """Reset these environments to one row each, and copy nothing from the engine."""
        self.physics.reset(envs)
        self.physics.write_state(rows, envs)
        self._forget()

    def push_controls(self) -> None:
        """Send `controls` to the engine."""
        self.physics.write_controls(self.controls)
        self._contacts = None

    def command(self, robot: PlacedRobot, action: Any) -> tuple[tuple[str, ...], Excess | None]:
        """Write an action in environment 0, whole or not at all. Returns its keys, and what was out of range."""
        applied, excess = robot.write_action(action, self._rows[robot])
        self.physics.write_controls(self.controls)  # a step follows, so there is nothing to forget
        return applied, excess

    def saturated(self, robot: PlacedRobot) -> tuple[str, ...]:
        """The keys of a robot's actuators that are at their force limit in environment 0."""
        effort = self.to_numpy(self.physics.read_efforts()).item  # flat indices, which are environment 0's
        start = self.layout.spans[robot.record.name].ctrl.start
        keys: tuple[str, ...] = ()
        for index, key, low, high in robot.force_limits:
            if not low < effort(start + index) < high:
                keys += (key,)
        return keys

    def push_drives(self) -> None:
        """Send every robot's joint drives to the engine."""
        spans, robots = self.layout.spans, self.layout.robots
        self.physics.write_drives(
            {spans[name].ctrl.start + i: drive for name in robots for i, drive in robots[name].drives().items()}
        )
        self._forget()

    def step(self, n_steps: int) -> Mapping[int, str]:
        """Advance, and return the environments that diverged."""
        self._state = self._poses = self._velocities = self._contacts = None
        return self.physics.step(n_steps)

    def push_wrenches(self) -> None:
        """Send `wrenches` to the engine."""
        self.physics.write_wrenches(self.wrenches)
        self._contacts = None

    def equip(self, parameters: Mapping[Parameter, Floats]) -> None:
        """Give a new scene what its model does not hold: these parameters, and the robots' joint drives."""
        self.write_parameters(parameters)
        if any(robot.gains for robot in self.layout.robots.values()):
            self.push_drives()

    def write_parameters(self, values: Mapping[Parameter, Floats]) -> None:
        """Set each environment's own values of model fields."""
        for name, value in values.items():
            self.physics.write_parameter(name, value)
            self.parameters[name] = value
        self._forget()

    def snapshot(self) -> Snapshot:
        """A copy of the present."""
        return Snapshot(self.layout, self.copy_state(), self.controls.copy(), self.wrenches.copy())

    def entity_states(self) -> dict[str, dict[str, Any]]:
        """Environment 0's state by robot and object, as JSON values."""
        return {
            name: {
                field: array[0, part].tolist()
                for field, array, part in zip(State._fields, self.state(), span, strict=False)
            }
            for name, span in self.layout.spans.items()
        }

    def restore_entities(self, states: Mapping[str, Any]) -> list[str]:
        """Put back, in environment 0, those of `entity_states` that are here with the same shape. Returns them."""
        snapshot, restored = self.snapshot(), []
        for name in states.keys() & self.layout.spans.keys():
            parts = [array[0, part] for array, part in zip(snapshot.state, self.layout.spans[name], strict=False)]
            values = [np.ravel(states[name][field]) for field in State._fields]
            if [part.size for part in parts] == [value.size for value in values]:
                restored.append(name)
                for part, value in zip(parts, values, strict=True):
                    part[...] = value.reshape(part.shape)
        self.restore(snapshot, [0])
        return sorted(restored)

    def start(self, shifts: Mapping[str, Floats]) -> Snapshot:
        """What `reset` restores, with objects moved sideways by their `shifts`."""
        layout, state = self.layout, State(*(array.copy() for array in self._defaults))
        controls = np.zeros_like(self.controls)
        for name, robot in layout.robots.items():
            span = layout.spans[name]
            state.qpos[:, span.qpos], controls[:, span.ctrl] = robot.place(robot.start, layout.terrain)
            if robot.start.act is not None:
                state.act[:, span.act] = robot.start.act
        for name, shift in shifts.items():
            state.qpos[:, layout.spans[name].qpos][:, :2] += shift
        return Snapshot(layout, state, controls, np.zeros_like(self.wrenches))

    def restart_objects(self, shifts: Mapping[str, Floats]) -> None:
        """Put these objects at rest at their shifted starts."""
        state, start = self.copy_state(), self.start(shifts).state
        for span in map(self.layout.spans.__getitem__, shifts):
            state.qpos[:, span.qpos], state.qvel[:, span.qvel] = start.qpos[:, span.qpos], 0
        self.write_state(state)

    def restore(self, snapshot: Snapshot, envs: Envs = None) -> None:
        """Set environments to a snapshot, with the solver's memory cleared."""
        rows = slice(None) if envs is None else list(envs)
        self.physics.reset(envs)
        self.write_state(snapshot.state, envs)
        self.controls[rows], self.wrenches[rows] = snapshot.controls[rows], snapshot.wrenches[rows]
        self.push_controls()
        if self.wrenches.any():
            self.push_wrenches()
