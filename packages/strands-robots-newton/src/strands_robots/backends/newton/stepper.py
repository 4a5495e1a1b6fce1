"""Newton's state, and the captured graphs that advance it. Without capture a step is a hundred times slower."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import warp as wp
from mujoco_warp import OverflowType

import newton
from strands_robots.backends.newton import kernels

_OUT_OF_ROOM = OverflowType.NEFC | OverflowType.NJMAX_NNZ | OverflowType.BROADPHASE | OverflowType.NARROWPHASE
_OUT_OF_ROOM |= OverflowType.CCD
_UNSTABLE = int(OverflowType.BADQACC) | kernels.NOT_FINITE


class Stepper:
    """Call it with the model's device current."""

    def __init__(self, model: Any, solver: Any, timestep: float) -> None:
        self.model = model
        self.solver = solver
        self._timestep = timestep
        self.state = model.state()
        self.control = model.control()
        self.q = self.by_world(self.state.joint_q)
        self.qd = self.by_world(self.state.joint_qd)
        data = solver.mjw_data
        self._carried = [array for array in (self.q, self.qd, data.qacc_warmstart, data.act) if array.size]
        self._saved = [wp.zeros_like(array) for array in self._carried]
        self._faults = wp.zeros(model.world_count, dtype=int)
        self._graphs: dict[str, Any] = {}

    def by_world(self, array: Any) -> Any:
        """A view of one of Newton's flat arrays with a leading world axis."""
        return array.reshape((self.model.world_count, array.shape[0] // self.model.world_count))

    def replay(self, work: Callable[[], None], times: int = 1) -> None:
        """Run `work` from a graph that is captured on first use. It must launch the same kernels every time."""
        graph = self._graphs.get(work.__name__)
        if graph is None:
            with wp.ScopedCapture() as capture:
                work()
            graph = self._graphs[work.__name__] = capture.graph
        for _ in range(times):
            wp.capture_launch(graph)

    def step(self, n_steps: int) -> dict[int, str]:
        """Advance, and return the cause for each world that had to be put back."""
        self.replay(self._save)
        self.replay(self._guarded_step, n_steps)
        faults = self._faults.numpy()
        if not faults.any():
            return {}
        self.update_bodies()
        return {env: _explain(int(faults[env])) for env in np.flatnonzero(faults).tolist()}

    def update_bodies(self) -> None:
        """Work out the bodies' poses and velocities from the joints."""
        self.replay(self._kinematics)

    def update_forces(self) -> None:
        """Work out contacts and efforts at the present state. Newton does so only in a step, which is then undone."""
        self.replay(self._trial_step)

    def _kinematics(self) -> None:
        newton.eval_fk(self.model, self.state.joint_q, self.state.joint_qd, self.state)

    def _save(self) -> None:
        self._faults.zero_()
        for saved, current in zip(self._saved, self._carried, strict=True):
            wp.copy(saved, current)

    def _solve(self) -> None:
        self.solver.step(self.state, self.state, self.control, None, self._timestep)

    def _guarded_step(self) -> None:
        """A world is put back at once, before its NaNs can fill the contact buffer that all worlds share."""
        self._solve()
        data = self.solver.mjw_data
        serious = int(_OUT_OF_ROOM | OverflowType.BADQACC)
        wp.launch(
            kernels.find_faults,
            data.qvel.shape,
            [data.overflow, serious, data.qfrc_smooth, data.qacc, data.qvel, self._faults],
        )
        for saved, current in zip(self._saved, self._carried, strict=True):
            wp.launch(kernels.restore_faulty, current.shape, [self._faults, saved, current])

    def _trial_step(self) -> None:
        self._save()
        self._solve()
        for saved, current in zip(self._saved, self._carried, strict=True):
            wp.copy(current, saved)
        self._kinematics()


def _explain(fault: int) -> str:
    if fault & _UNSTABLE:
        return "a velocity or an acceleration is huge or not a number"
    return f"there is no room for all the contacts ({OverflowType(fault).name}), so raise the option max_contacts"
