"""One environment's state and controls, as a copy on the host that can be posed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from strands_robots.core import checks
from strands_robots.core.rotations import Floats
from strands_robots.engine._description import Joint, Keyframe
from strands_robots.engine._entities import ModelEntity
from strands_robots.engine._layout import Layout
from strands_robots.simulation.entities import pick_robot
from strands_robots.simulation.env import EpisodeStart
from strands_robots.simulation.physics import State

_LIMIT_SLACK = 0.02  # soft limits let a joint overshoot, and a pose that was read must be writable


class EnvState:
    """Teleports, resets and episodes' starts are all made here, and then written to the engine.

    With a `robot`, it is the `Stage` of that robot's episode.
    """

    def __init__(self, layout: Layout, state: State, controls: Floats, robot: str | None = None) -> None:
        self.layout = layout
        self.state = state
        """With no environment axis."""
        self.controls = controls
        self._robot = robot

    @classmethod
    def initial(cls, layout: Layout) -> EnvState:
        """What `reset` restores, before any object is shifted."""
        state = State(*(array[0].astype(float) for array in layout.default_state(1)))
        initial = cls(layout, state, np.zeros(layout.sizes.ctrl))
        for entity in layout.models.values():
            initial.put_in_keyframe(entity, entity.start)
        return initial

    def shifted(self, shifts: Mapping[str, Any], robot: str | None = None) -> EnvState:
        """A copy in which objects are moved by these x and y."""
        state = State(*(array.copy() for array in self.state))
        for name, shift in shifts.items():
            state.qpos[self.layout.spans[name].qpos][:2] += shift
        return EnvState(self.layout, state, self.controls.copy(), robot)

    def at_start(self, robot: str, start: EpisodeStart) -> EnvState:
        """This initial state, as an episode of that robot starts."""
        posed = self.shifted(start.parameters.get("shifts", {}), robot)
        start.place(posed)
        return posed

    def move_object(self, name: str, position: Sequence[float] | None, orientation: Sequence[float] | None) -> None:
        """Put a free or a mocap body at rest in a pose. A part that is None stays."""
        place = checks.optional(checks.vector, "position", position, 3)
        turn = checks.optional(checks.quaternion, "orientation", orientation)
        pose, velocity = self.layout.free_coordinates(checks.name("name", name), self.state)
        if place:
            pose[:3] = place
        if turn:
            pose[3:] = turn
        velocity[:] = 0.0

    def apply_keyframe(self, keyframe: str | int) -> None:
        """Put the robot in a keyframe."""
        robot = self.layout.robots[pick_robot(self._robot, list(self.layout.robots))]
        self.put_in_keyframe(robot, robot.model.keyframe(keyframe))

    def put_in_keyframe(self, entity: ModelEntity, keyframe: Keyframe) -> None:
        """Give a robot or a scene all that one of its keyframes says, but for the time."""
        span = self.layout.spans[entity.name]
        posture = entity.posture(keyframe, self.layout.elevation)
        self.state.qpos[span.qpos] = posture.qpos
        self.state.qvel[span.qvel] = 0.0 if posture.qvel is None else posture.qvel
        if posture.mocap is not None:
            self.state.mocap[span.mocap] = posture.mocap
        self.controls[span.ctrl] = _controls_in(entity, keyframe, posture.qpos)
        self.state.act[span.act] = 0.0 if keyframe.act is None else keyframe.act

    def set_joint_positions(self, positions: Mapping[str, float]) -> None:
        """Put joints at rest in these positions, and have their servos hold them there."""
        self.hold(self.move_joints(positions))

    def move_joints(self, positions: Mapping[str, float]) -> dict[ModelEntity, dict[str, float]]:
        """Put hinges and slides of any entity at rest in these positions, and joints that are coupled to them too.

        Returns them all, by entity and proper name.
        """
        given: dict[ModelEntity, dict[str, float]] = {}
        for name, value in positions.items():
            entity, joint = self.layout.joint(name, self._robot)
            given.setdefault(entity, {})[joint.name] = _within_limits(entity, joint, name, value)
        moved = {entity: entity.model.with_coupled(joints) for entity, joints in given.items()}
        for entity, joints in moved.items():
            span = self.layout.spans[entity.name]
            for name, position in joints.items():
                self.state.qpos[span.qpos.start + entity.joints[name].qpos] = position
                self.state.qvel[span.qvel.start + entity.joints[name].qvel] = 0.0
        return moved

    def set_joint_velocities(self, velocities: Mapping[str, float]) -> dict[ModelEntity, dict[str, float]]:
        """Give hinges and slides of any entity these velocities. Returns them by entity and proper name."""
        given: dict[ModelEntity, dict[str, float]] = {}
        for name, value in velocities.items():
            entity, joint = self.layout.joint(name, self._robot)
            velocity = checks.number(f"The velocity of {name!r}", value, -checks.MAX_COORDINATE, checks.MAX_COORDINATE)
            self.state.qvel[self.layout.spans[entity.name].qvel.start + joint.qvel] = velocity
            given.setdefault(entity, {})[joint.name] = velocity
        return given

    def hold(self, joints: Mapping[ModelEntity, Mapping[str, float]]) -> None:
        """Make the servos that follow these joints hold the present pose."""
        for entity, names in joints.items():
            span = self.layout.spans[entity.name]
            positions = entity.joint_positions(self.state.qpos[span.qpos])
            for index, actuator in entity.actions.actuators.items():
                if actuator.follows(names):
                    self.controls[span.ctrl.start + index] = actuator.holding(positions)


def _controls_in(entity: ModelEntity, keyframe: Keyframe, qpos: Floats) -> Floats:
    """Every start asks for the same few, which take a pass over all the actuators."""
    key = qpos.tobytes(), None if keyframe.ctrl is None else keyframe.ctrl.tobytes()
    cache = entity.actions.cache
    if key not in cache:
        cache[key] = entity.controls_in(keyframe, qpos)
    controls: Floats = cache[key]
    return controls


def _within_limits(entity: ModelEntity, joint: Joint, name: str, value: object) -> float:
    position = checks.number(f"The position of {name!r}", value)
    low, high = joint.limits or (-checks.MAX_COORDINATE, checks.MAX_COORDINATE)
    slack = _LIMIT_SLACK * (high - low)
    if not low - slack <= position <= high + slack and position != entity.start.qpos[joint.qpos]:
        raise checks.refuse(f"The position of {name!r}", f"within its limits, {low:g} to {high:g}", value)
    return position
