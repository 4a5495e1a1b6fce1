"""Adding, removing, describing and teleporting robots."""

from __future__ import annotations

import copy
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.robots import HOME, UNBOUNDED, RobotDescription
from strands_robots.simulation import entities
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.model_registry import RobotEntry, find_robot
from strands_robots.simulation.models import SimCamera, SimRobot
from strands_robots.simulation.results import Result, enveloped, success

logger = logging.getLogger(__name__)

_LIMIT_SLACK = 0.02  # soft limits let a joint overshoot, and a pose that was read must be writable


class RobotMembers(LifecycleMembers):
    """The members about robots."""

    @enveloped
    def add_robot(
        self,
        name: str,
        urdf_path: str | None = None,
        data_config: str | None = None,
        position: list[float] | None = None,
        orientation: list[float] | None = None,
        keyframe: str | int | None = None,
        *,
        fixed_base: bool | None = None,
    ) -> Result:
        """`fixed_base` says whether a URDF's base is bolted down. It may be left out for a plain arm."""
        from strands_robots.simulation.loader import load_robot

        if checks.new_name("name", name) in entities.RESERVED_NAMES:
            raise ArgumentError(f"The name {name!r} belongs to the world itself.")
        config = checks.optional(checks.name, "data_config", data_config)
        path = checks.optional(checks.path, "urdf_path", urdf_path)
        fixed = checks.optional(checks.flag, "fixed_base", fixed_base)
        pose = entities.place("position", position), entities.turn("orientation", orientation)
        self._require_free_name(name)
        entry = RobotEntry(path.absolute()) if path else find_robot(config or name)
        fixed = entry.fixed_base if fixed is None else fixed
        model = load_robot(entry.path, entry.roles, fixed_base=fixed)  # slow, so outside the lock
        self.check_model(model.model)
        record = SimRobot(name, str(entry.path), *pose, data_config=config, namespace=f"{name}/")
        facts = self._add_model("add_robot", PlacedRobot(record, model, model.keyframe(keyframe)))
        added = f"Added the robot {name!r}. Its action keys: {', '.join(facts['action_keys']) or 'none'}."
        return success(" ".join([added, *facts["notes"]]), facts)

    def _add_model(self, call: str, placed: PlacedRobot) -> dict[str, Any]:
        record, model = placed.record, placed.model
        with self._lock:
            world = self._require_world()
            self._require_free_name(record.name)
            if clash := next((camera for camera in world.record.cameras if camera in model.joints), None):
                raise ArgumentError(f"The camera {clash!r} would hide this robot's joint of that name. Rename it.")
            self._change_models(call, record.name, world.models | {record.name: placed})
            cameras = [record.namespace + model.model.camera(i).name for i in range(model.model.ncam)]
            world.record.cameras.update({camera: SimCamera(camera, origin_robot=record.name) for camera in cameras})
            self._tell_viewer()
            conflicts, timestep = dict(world.conflicts), world.record.timestep
        differences = "; ".join(f"{option} is {c['used']}, of {c['wanted']}" for option, c in conflicts.items())
        notes = [*model.notes, *([f"The robots' solver options differ: {differences}."] if conflicts else [])]
        for note in notes:
            logger.warning("%s: %s", record.name, note)
        return {
            "name": record.name,
            "model_path": record.urdf_path,
            "joints": list(record.joint_names),
            "action_keys": list(placed.keys),
            "floating_base": model.base is not None,
            "cameras": cameras,
            "timestep": timestep,
            "option_conflicts": conflicts,
            "notes": notes,
        }

    @enveloped
    def remove_robot(self, name: str) -> Result:
        with self._lock:
            cameras = self._remove_model(self._require_world().robot(checks.name("name", name)))
        return success(f"Removed the robot {name!r}.", {"removed_cameras": cameras})

    def _remove_model(self, placed: PlacedRobot) -> list[str]:
        world, name = self._require_world(), placed.record.name
        if world.models.get(name) is not placed:
            return []
        self._change_models("remove_robot", name, {key: other for key, other in world.models.items() if key != name})
        self._rollout_clock.abort(StateError(f"The robot {name!r} was removed."), name)
        return world.forget(name)

    def _change_models(self, call: str, name: str, models: dict[str, PlacedRobot]) -> None:
        world = self._require_world()
        if not (models | world.models)[name].is_scenery:
            self._require_no_recording(call)
        running = [claim.robot.name for claim in self._rollout_clock.claims if claim.robot.name != name]
        if running and world.settle(models)[0]["timestep"] != world.record.timestep:
            raise StateError(
                f"{call}({name!r}) would change the timestep under the rollout on {running[0]!r}. "
                "Stop that first, or give create_world a timestep."
            )
        world.edit(call, name)
        world.set_models(models)

    def list_robots(self) -> list[str]:
        world = self._world
        return list(world.robots) if world else []

    def robot_joint_names(self, robot_name: str) -> list[str]:
        return list(self._named_robot(robot_name).model.joints)

    def robot_action_keys(self, robot_name: str) -> list[str]:
        return list(self._named_robot(robot_name).keys)

    def actuator_ranges(self, robot_name: str) -> dict[str, tuple[float, float]]:
        actuators = self._named_robot(robot_name).actuators.values()
        return {a.key: a.control_range for a in actuators if a.control_range != UNBOUNDED}

    def describe_robot(self, robot_name: str) -> RobotDescription:
        robot = self._named_robot(robot_name)
        (px, py, pz), (w, x, y, z) = robot.record.position, robot.record.orientation
        return RobotDescription(
            name=robot_name,
            actuators=tuple(robot.actuators.values()),
            joint_limits={joint.name: joint.limits for joint in robot.scalar_joints if joint.limits},
            joints=tuple(joint.name for joint in robot.scalar_joints),
            ball_joints=robot.ball_positions(robot.start.qpos),
            floating_base=robot.model.base is not None,
            cameras={key: (c.height, c.width) for key, c in self._require_world().cameras_of(robot).items()},
            drives=dict(robot.gains),
            timestep=self.physics_timestep(),
            data_config=robot.record.data_config,
            model_path=robot.record.urdf_path,
            position=(px, py, pz),
            orientation=(w, x, y, z),
            roles=robot.model.roles,
        )

    def bind_policy_sim_context(self, policy: Any, robot_name: str) -> None:
        """Call the policy's `set_sim_context(model, namespace)`, if it has one, with its own copy of the `MjModel`."""
        if callable(receive := getattr(policy, "set_sim_context", None)):
            with self._lock:
                namespace, model = self._named_robot(robot_name).record.namespace, self._view().live.model
            receive(copy.copy(model), namespace)

    @enveloped
    def set_joint_positions(
        self,
        positions: Mapping[str, float] | Sequence[float] | None = None,
        robot_name: str | None = None,
        hold: bool = False,
    ) -> Result:
        """A list gives every hinge and slide in order. A position past a joint's limits is refused."""
        holds = checks.flag("hold", hold)
        with self._lock:
            world = self._require_world()
            robot = world.robot(robot_name)
            wanted = _joint_positions(robot, positions)
            live = world.live()
            state, span = live.copy_state(), live.layout.spans[robot.record.name]
            qpos, qvel = state.qpos[0, span.qpos], state.qvel[0, span.qvel]
            for name, position in wanted.items():
                joint = robot.model.joints[name]
                qpos[joint.qpos], qvel[joint.qvel] = position, 0.0
            live.write_state(state, [0])
            if holds:
                now = robot.positions(qpos)
                for i, actuator in robot.actuators.items():
                    if actuator.follows(wanted):
                        live.controls[0, span.ctrl.start + i] = actuator.holding(now)
                live.push_controls()
        return success(f"Set {len(wanted)} joints of {robot.record.name!r}.", {"positions": wanted})

    @enveloped
    def apply_keyframe(self, keyframe: str | int = HOME, robot_name: str | None = None) -> Result:
        with self._lock:
            world = self._require_world()
            robot = world.robot(robot_name)
            pose = robot.model.keyframe(keyframe)
            live = world.live()
            state, span = live.copy_state(), live.layout.spans[robot.record.name]
            state.qpos[0, span.qpos], live.controls[0, span.ctrl] = robot.place(pose, live.layout.terrain)
            state.qvel[0, span.qvel] = 0.0
            state.act[0, span.act] = 0.0 if pose.act is None else pose.act
            live.write_state(state, [0])
            live.push_controls()
        return success(f"Put {robot.record.name!r} at the keyframe {keyframe!r}.")


def _joint_positions(robot: PlacedRobot, positions: object) -> dict[str, float]:
    if not isinstance(positions, Mapping):
        values = checks.vector("positions (a mapping or a list)", positions, len(robot.scalar_joints))
        positions = {joint.name: value for joint, value in zip(robot.scalar_joints, values, strict=True)}
    wanted = {}
    for name, value in positions.items():
        joint = robot.joint(name)
        low, high = joint.limits or (-checks.MAX_COORDINATE, checks.MAX_COORDINATE)
        wanted[joint.name] = checks.number(f"The position of {name!r}", value)
        slack = _LIMIT_SLACK * (high - low)
        if not low - slack <= wanted[joint.name] <= high + slack and value != robot.start.qpos[joint.qpos]:
            raise checks.refuse(f"The position of {name!r}", f"within its limits, {low:g} to {high:g}", value)
    return wanted
