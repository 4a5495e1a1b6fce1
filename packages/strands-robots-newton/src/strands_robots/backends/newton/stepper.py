"""Newton's state, and the captured graphs that advance it. Without capture a step is a hundred times slower."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import warp as wp
from mujoco_warp import OverflowType

import newton
from strands_robots.backends.newton import kernels, runtime
from strands_robots.backends.newton.pool import OWN_ROOM, SHARED_ROOM, Mask, Pool
from strands_robots.simulation.device_physics import Outcome
from strands_robots.simulation.physics import OutOfRoom

_SERIOUS = int(SHARED_ROOM | OWN_ROOM | OverflowType.BADQACC)
_UNCONVERGED = int(OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS)
"""The solver stopped at the model's own limit of iterations, as MuJoCo does without a word."""
_UNSTABLE = int(OverflowType.BADQACC) | kernels.NOT_FINITE

CAUSES = {
    Outcome.DIVERGED: "a velocity or an acceleration is huge or not a number",
    Outcome.OUT_OF_ROOM: OutOfRoom("there is no room for all the contacts, so raise the option max_contacts"),
}


class Stepper:
    """Call it with the model's device current. It writes each world's `Outcome` to the array `outcomes`."""

    def __init__(self, model: Any, solver: Any, timestep: float, outcomes: Any) -> None:
        self.model = model
        self.solver = solver
        solver.mjw_model.opt.warn_overflow &= ~(_SERIOUS | _UNCONVERGED)  # it would print them on standard output
        self._timestep = timestep
        self.state = model.state()
        self.control = model.control()
        self.q = self.by_world(self.state.joint_q)
        self.qd = self.by_world(self.state.joint_qd)
        data = solver.mjw_data
        self._carried = [array for array in (self.q, self.qd, data.qacc_warmstart, data.act) if array.size]
        self._saved = [wp.zeros_like(array) for array in self._carried]
        self._before_trial = [wp.zeros_like(array) for array in self._carried]
        self._pool = Pool(solver)
        self._faults = wp.zeros(model.world_count, dtype=int)
        self._outcomes = outcomes
        self._n_steps = 0
        self._graphs: dict[str, Any] = {}

    def by_world(self, array: Any) -> Any:
        """A view of one of Newton's flat arrays with a leading world axis."""
        return array.reshape((self.model.world_count, array.shape[0] // self.model.world_count))

    def replay(self, work: Callable[[], None], times: int = 1) -> None:
        """Run `work` from a graph that is captured on first use. It must launch the same kernels every time."""
        graph = self._graphs.get(work.__name__)
        if graph is None:
            graph = self._graphs[work.__name__] = runtime.capture(work)
        for _ in range(times):
            wp.capture_launch(graph)

    def start_step(self, n_steps: int) -> None:
        """Advance, without waiting for the device. A world that fails is put back."""
        self._n_steps = n_steps
        self.replay(self._save)
        self.replay(self._guarded_step, n_steps)
        self.replay(self._conclude)

    def has_lost_contacts(self) -> bool:
        """Whether the pool overflowed in that step, which must then be taken again."""
        return bool((self._faults.numpy() & SHARED_ROOM).any())

    def causes(self) -> dict[int, str]:
        """Why, for each world that had to be put back."""
        faults = self._faults.numpy()
        return {
            env: CAUSES[Outcome.DIVERGED if faults[env] & _UNSTABLE else Outcome.OUT_OF_ROOM]
            for env in np.flatnonzero(faults).tolist()
        }

    def step_again(self) -> None:
        """From the saved state, with a trial before each step, so that the pool never overflows."""
        _copy_all(self._carried, self._saved)
        self._faults.zero_()
        self.update_bodies()
        crowded = np.zeros(self.model.world_count, dtype=bool)
        for _ in range(self._n_steps):
            crowded = self._make_room(crowded)
            faults = self._faults.numpy() | crowded * np.int32(OverflowType.NARROWPHASE)
            self._faults.assign(faults)
            with self._pool.without(crowded):
                self.replay(self._guarded_step)
            if faults.all():
                break
        self.update_bodies()

    def _make_room(self, crowded: Mask) -> Mask:
        """These worlds, and more that exceed their room, until a trial step without them drops no contact."""
        while True:
            with self._pool.without(crowded):
                self._try(self._counted_trial_step)
            more = self._pool.crowded() & ~crowded
            if not (self._pool.overflow() and more.any()):
                return crowded
            crowded = crowded | more

    def _try(self, trial: Callable[[], None]) -> int:
        """Run a trial step, with as much scratch as it needs. Returns what else of the pool ran out."""
        while True:
            self.replay(trial)
            overflow = self._pool.overflow()
            if not (overflow & OverflowType.CCD and self._pool.grow_scratch()):
                return overflow
            self._graphs.clear()

    def update_bodies(self) -> None:
        """Work out the bodies' poses and velocities from the joints."""
        self.replay(self._kinematics)

    def update_forces(self) -> Mask:
        """Work out contacts and efforts at the present state. Newton does so only in a step, which is then undone.

        Returns the worlds that were left with no contacts, because theirs would have pushed out the others'.
        """
        nobody = np.zeros(self.model.world_count, dtype=bool)
        return self._make_room(nobody) if self._try(self._trial_step) else nobody

    def start_updating_forces(self) -> None:
        """The same, without waiting. If the pool overflows, the forces are void and the outcomes are `UNSETTLED`."""
        self.replay(self._marking_trial_step)

    def update_forces_of(self, worlds: Mask) -> None:
        """`update_forces`, with the whole pool given to these worlds."""
        with self._pool.without(~worlds):
            self._try(self._trial_step)

    def _kinematics(self) -> None:
        newton.eval_fk(self.model, self.state.joint_q, self.state.joint_qd, self.state)

    def _save(self) -> None:
        self._faults.zero_()
        _copy_all(self._saved, self._carried)

    def _conclude(self) -> None:
        self._kinematics()  # of the worlds that were put back
        wp.launch(kernels.find_outcomes, len(self._faults), [self._faults, int(SHARED_ROOM), _UNSTABLE, self._outcomes])

    def _solve(self) -> None:
        self.solver.step(self.state, self.state, self.control, None, self._timestep)

    def _guarded_step(self) -> None:
        """A world is put back at once, before its NaNs can fill the contact buffer that all worlds share."""
        self._solve()
        data = self.solver.mjw_data
        wp.launch(
            kernels.find_faults,
            data.qvel.shape,
            [data.overflow, _SERIOUS, data.qfrc_smooth, data.qacc, data.qvel, self._faults],
        )
        for saved, current in zip(self._saved, self._carried, strict=True):
            wp.launch(kernels.restore_faulty, current.shape, [self._faults, saved, current])

    def _trial_step(self) -> None:
        _copy_all(self._before_trial, self._carried)
        self._solve()
        _copy_all(self._carried, self._before_trial)
        self._kinematics()

    def _marking_trial_step(self) -> None:
        self._trial_step()
        overflow = self.solver.mjw_data.overflow
        wp.launch(kernels.mark_unsettled, len(overflow), [overflow, int(SHARED_ROOM), self._outcomes])

    def _counted_trial_step(self) -> None:
        with self._pool.counting():
            self._trial_step()


def _copy_all(targets: Sequence[Any], sources: Sequence[Any]) -> None:
    for target, source in zip(targets, sources, strict=True):
        wp.copy(target, source)
