"""Sending actions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.core.robots import PDGains
from strands_robots.policies import PolicyLike
from strands_robots.simulation.clock import Claim
from strands_robots.simulation.engine.lifecycle import LifecycleMembers
from strands_robots.simulation.policy_runner.background import run_together
from strands_robots.simulation.policy_runner.driver import Driver, Excess, Keys
from strands_robots.simulation.results import Result, enveloped, success


class ControlMembers(LifecycleMembers):
    """The members that command actuators."""

    @enveloped
    def send_action(
        self, action: dict[str, Any] | Sequence[float], robot_name: str | None = None, n_substeps: int = 1
    ) -> Result:
        """A key may also be the name or the label of the joint that an actuator drives.

        `applied` lists the actuators that were commanded, and `clamped` the values that were out of range.
        `turns_out_of_range`, if it is there, lists the hinge targets that missed their range by more than a turn.
        """
        count = checks.whole("n_substeps", n_substeps)
        with self._lock:
            world = self._require_world()
            claim = self._rollout_clock.driver("send_action")
            applied, excess = world.live().command(world.robot(robot_name), action)
            self._rollout_clock.advance(claim, count, world.step)
        clamped, astray = excess or ({}, [])
        text = f"Applied the action, with {', '.join(clamped)} clamped." if clamped else "Applied the action."
        facts = {"applied": list(applied), "clamped": clamped}
        if astray:
            text += f" The targets of {', '.join(astray)} are turns out of range: they must be radians, not degrees."
            facts["turns_out_of_range"] = astray
        return success(text, facts)

    def saturated_actuators(self, robot_name: str) -> list[str] | None:
        with self._lock:
            robot = self._named_robot(robot_name)
            return list(self._require_world().live().saturated(robot))

    def _driver(self, claim: Claim) -> Driver:
        """The two members above in one, with no envelope; unless a subclass has its own."""
        if self._replaced("send_action", "saturated_actuators"):
            return super()._driver(claim)
        lock, advance, world = self._lock, self._rollout_clock.advance, self._require_world()
        robot, step = world.robot(claim.robot.name), world.step

        def act(action: Any, substeps: int) -> tuple[Keys, Keys, Excess | None]:
            with lock:
                if claim.fault:
                    raise claim.fault
                applied, excess = (world.built or world.live()).command(robot, action)
                advance(claim, substeps, step)
                if claim.fault:
                    raise claim.fault
                return applied, (world.built or world.live()).saturated(robot), excess

        return act

    @enveloped
    def run_multi_policy(
        self,
        policies: Mapping[str, PolicyLike],
        instructions: dict[str, str] | str = "",
        duration: float = 10.0,
        control_frequency: float | None = None,
        action_horizon: int | dict[str, int] = 8,
        n_steps: int | None = None,
        max_steps: int | None = None,
        *,
        fast_mode: bool = False,
    ) -> Result:
        """`robots` holds each robot's `run_policy` report, and `per_robot_steps` their step counts."""
        horizon = {"duration": duration, "n_steps": n_steps, "max_steps": max_steps, "fast_mode": fast_mode}
        self._rollout_clock.require_undriven_thread("run_multi_policy")
        return run_together(
            self, policies, instructions, action_horizon, control_frequency=control_frequency, **horizon
        )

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
            live, before, old_gains = world.live(), robot.actuators, robot.gains
            robot.set_gains(wanted)
            try:
                live.push_drives()
            except ArgumentError:  # an engine that cannot drive one of these joints
                robot.set_gains(old_gains)
                raise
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
            live.push_controls()
        return success(f"{len(wanted)} actuators of {robot.record.name!r} have joint drives.", {"driven": list(wanted)})
