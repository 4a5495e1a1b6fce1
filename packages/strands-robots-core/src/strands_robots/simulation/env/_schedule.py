"""How many physics steps each action lasts."""

from __future__ import annotations

import math

from strands_robots.core.errors import ArgumentError


class SubstepSchedule:
    """After k actions, round(k * ratio) physics steps have run, so simulated time never drifts.

    Args:
        control_frequency: Actions in a simulated second, in Hz.
        timestep: The physics timestep in seconds. With None, each action is one step.
        control_substeps: A fixed number of physics steps for each action, in place of the frequency's.

    Raises:
        ArgumentError: The frequency is faster than the physics.
    """

    def __init__(self, control_frequency: float, timestep: float | None, control_substeps: int | None = None) -> None:
        self.control_frequency = control_frequency
        """The true rate in Hz, which `control_substeps` decides if it is given."""
        self.ratio: float = control_substeps or 1
        """The mean number of physics steps in a control period."""
        if timestep and control_substeps:
            self.control_frequency = round(1 / (control_substeps * timestep), 9)
        elif timestep:
            self.ratio = _ratio(control_frequency, timestep)
        self.restart()

    def physics_steps(self, actions: int) -> int:
        """How many physics steps this many actions last."""
        return round(actions * self.ratio)

    def restart(self, actions: int = 0, physics_steps: int = 0) -> None:
        """Go on from a moment at which this many actions and physics steps have run."""
        self._actions = actions
        self._physics_steps = physics_steps
        self.substeps = self.physics_steps(actions + 1) - physics_steps or 1
        """The physics steps of the next action."""
        self._is_even = self.substeps == self.ratio

    def advance(self) -> None:
        """An action has run."""
        if not self._is_even:
            self.restart(self._actions + 1, self._physics_steps + self.substeps)

    def make_even(self, max_steps: int) -> bool:
        """Give every action the same length, unless an episode of `max_steps` could tell. Returns whether it did."""
        whole = round(self.ratio)
        if abs(self.ratio - whole) * max_steps >= 0.25:
            return False
        self.ratio = whole
        self.restart()
        return True


def _ratio(control_frequency: float, timestep: float) -> float:
    ratio = 1 / control_frequency / timestep
    if ratio < 1 - 1e-9:
        raise ArgumentError(
            f"control_frequency {control_frequency:g} Hz is faster than the physics, which runs at "
            f"{1 / timestep:g} Hz. Lower it, or create the world with a smaller timestep."
        )
    return round(ratio) if math.isclose(ratio, round(ratio), rel_tol=1e-14) else max(ratio, 1)
