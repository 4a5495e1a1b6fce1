"""The benchmark's cases for the PhysX backend. The bare loops borrow a built scene, and call SAPIEN alone."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np

from benchmark_parts import Case, mock_controls, timed
from benchmark_workloads import CUBE, NEVER
from strands_robots.simulation import Robot, SimEngine, unwrap
from strands_robots.simulation.physics import Scene


def so100() -> SimEngine:
    sim = Robot("so100", "physx")
    unwrap(sim.add_object("cube", position=CUBE))
    return sim


def sapien_loop(sim: SimEngine, controls: Any, substeps: int, *, plain: bool = False, episodes: int = 1) -> Any:
    """It sets the targets and steps. A `plain` scene lacks the joints' own damping and friction."""
    model = copy.copy(sim._world.built().layout.model)
    if plain:
        model.dof_damping[:] = 0
        model.dof_frictionloss[:] = 0
    physics = sim.build_physics(Scene(None, model), 1)
    rows = controls.tolist()

    def loop() -> None:
        [environment] = physics.environments
        step = environment.system.step
        for row in rows:
            for joint, target in zip(environment._joints, row, strict=True):
                joint.set_drive_target(target)
            for _ in range(substeps):
                step()

    def episode() -> float:
        physics.step(1)  # so that the reset has something to clear
        physics.reset()
        return timed(loop)

    def bare() -> float:
        return sum(episode() for _ in range(episodes))

    bare.joints = lambda: physics.environments[0]._articulations[0][0].qpos
    return bare


def physx(*, plain: bool = False) -> Case:
    sim = so100()
    steps = 300
    bare = sapien_loop(sim, mock_controls(sim, steps), 10, plain=plain)

    def ours() -> float:
        unwrap(sim.reset())
        seconds = timed(lambda: unwrap(sim.run_policy(n_steps=steps, fast_mode=True, stop_when=NEVER)))
        joints = [sim.get_observation()[name] for name in sim.robot_joint_names("so100")]
        np.testing.assert_allclose(joints, bare.joints(), atol=0.1 if plain else 1e-5, err_msg="different physics")
        return seconds

    if plain:
        return Case("run_policy on PhysX / bare SAPIEN, with no joint friction", bare, ours, math.inf)
    return Case("run_policy on PhysX / bare SAPIEN", bare, ours, 2)


def physx_plain() -> Case:
    return physx(plain=True)


def physx_step() -> Case:
    sim = so100()
    controls = mock_controls(sim, 2000)

    def ours() -> float:
        unwrap(sim.reset())
        return timed(lambda: [sim.send_action(row) and None for row in controls])

    return Case("send_action of one PhysX step / bare SAPIEN", sapien_loop(sim, controls, 1), ours, 2)


def physx_evaluation() -> Case:
    sim = so100()
    touches = {"predicate": "contact_between", "geom_a": "cube_geom", "geom_b": "so100/fixed_jaw_pad_1"}

    def ours() -> float:
        return timed(lambda: unwrap(sim.eval_policy(n_episodes=16, max_steps=200, success_when=touches)))

    bare = sapien_loop(sim, mock_controls(sim, 200), 10, episodes=16)
    return Case("eval_policy on PhysX, 16 episodes, reading contacts / bare SAPIEN", bare, ours, 2, rounds=5)


CASES = (physx, physx_plain, physx_step, physx_evaluation)
