"""Sending actions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import PDGains
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.results import Result, enveloped, success


class ControlMembers(LifecycleMembers):
    """The members that command actuators."""

    @enveloped
    def send_action(
        self, action: dict[str, Any] | Sequence[float], robot_name: str | None = None, n_substeps: int = 1
    ) -> Result:
        """A key may also be the name or the label of the joint that an actuator drives.

        `applied` lists the actuators that were commanded, and `clamped` the values that were out of range.
        """
        if type(n_substeps) is not int or not 0 < n_substeps <= checks.MAX_COUNT:
            n_substeps = checks.whole("n_substeps", n_substeps)
        with self._lock:
            world = self._world or self._require_world()
            claim = self._rollout_clock.driver("send_action")
            robot = world.robot(robot_name)
            controls, applied, clamped = robot.resolve(action)
            live = world.live()
            row, start = live.own_controls, live.layout.spans[robot.record.name].ctrl.start
            for index, value in controls.items():
                row[start + index] = value
            live.push_controls()
            self._rollout_clock.advance(claim, n_substeps, world.step)
        text = f"Applied the action, with {', '.join(clamped)} clamped." if clamped else "Applied the action."
        return {"status": "success", "content": [{"text": text}, {"json": {"applied": applied, "clamped": clamped}}]}

    @enveloped
    def set_joint_drives(self, gains: Mapping[str, PDGains] | None, robot_name: str | None = None) -> Result:
        """An actuator whose controls change their meaning starts by holding the pose, or at zero effort."""
        with self._lock:
            world = self._require_world()
            robot = world.robot(robot_name)
            wanted = {}
            for name, drive in (checks.optional(checks.mapping, "gains", gains) or {}).items():
                actuator = robot.actuator(name)
                if not isinstance(drive, PDGains):
                    raise checks.refuse(f"gains[{name!r}]", "a PDGains", drive)
                if actuator.joint is None or actuator.kind == "other":
                    raise ArgumentError(f"{name!r} is not a servo or a motor on one joint, so it takes no PD gains.")
                wanted[actuator.key] = drive
            live, before = world.live(), robot.actuators
            robot.set_gains(wanted)
            span = live.layout.spans[robot.record.name]
            changed = [
                (i, a)
                for i, a in robot.actuators.items()
                if (a.weights, a.offset) != (before[i].weights, before[i].offset)
            ]
            for controls, qpos in zip(live.controls[:, span.ctrl], live.state().qpos[:, span.qpos], strict=True):
                positions = robot.positions(qpos)
                for i, actuator in changed:
                    controls[i] = actuator.holding(positions)
            live.push_drives()
            live.push_controls()
        return success(f"{len(wanted)} actuators of {robot.record.name!r} have joint drives.", {"driven": list(wanted)})
