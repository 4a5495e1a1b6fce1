"""The margins of legged robots, against poses whose answers are known."""

import contextlib
import dataclasses
import math

import numpy as np
import pytest

from strands_robots import safety
from strands_robots.simulation import DeclarativeBenchmark

pytestmark = pytest.mark.needs("stable_baselines3")

GO2_FEET = ["FL", "FR", "RL", "RR"]


def go2(margin, count, backend="mujoco", **scene):
    """Environments in which `margin` is g, and whose episodes do not end."""

    def cfg_builder(play=False):
        cfg = safety.spec("go2_stabilize").cfg_builder(True, start_speed=0)
        return dataclasses.replace(cfg, scene=DeclarativeBenchmark(cfg.scene.spec | scene))

    task = safety.TaskSpec("probe", cfg_builder, safety.compose(margin), mode="safety", end_criterion="timeout")
    return contextlib.closing(safety.make_numpy(task, count, seed=0, backend=backend))


def place(env, qpos=None, qvel=None):
    """Gives each environment's base its row of a pose or a velocity."""
    stage = env.core.stage
    state = stage.copies.built.copy_state()
    if qpos is not None:
        state.qpos[:, stage.base_qpos] = qpos
    if qvel is not None:
        state.qvel[:, stage.base_qvel] = qvel
    stage.copies.built.write_state(state)
    env.core.read()


def rolled(degrees, z=1.0):
    half = math.radians(degrees) / 2
    return [0, 0, z, math.cos(half), math.sin(half), 0, 0]


def test_height_is_measured_from_the_terrain_under_the_base(real):
    real("go2")
    margin = safety.above_terrain(0.5)
    with go2(margin, 3, terrain="pyramid") as env:
        standing = env.core.stage.standing_height
        assert margin(env.core).tolist() == pytest.approx([1, 1, 1], abs=1e-5)
        grounds = [env.core.stage.sim.get_ground_height(x, 0)["content"][1]["json"]["height"] for x in (0, 2.5, 4.9)]
        assert len(set(grounds)) == 3
        place(
            env, [[x, 0, ground + standing / 2, 1, 0, 0, 0] for x, ground in zip((0, 2.5, 4.9), grounds, strict=True)]
        )
        assert margin(env.core).tolist() == pytest.approx([0, 0, 0], abs=1e-5)
        assert standing == pytest.approx(0.27, abs=0.02)
        from_a_floor = safety.above_terrain(0.5, floor=grounds[0] - standing / 2)
        assert float(from_a_floor(env.core)[0]) == pytest.approx(1, abs=1e-5)


def test_tilt_and_rest_change_sign_at_their_limits(real):
    real("go2")
    with go2(safety.upright(), 4) as env:
        speeds = [[0] * 6, [0.3, 0, 0.4, 0, 0, 0], [0, 0, 0, 0, 2, 0], [1, 0, 0, 0, 0, 1]]
        place(env, [rolled(angle) for angle in (0, 30, 90, 180)], speeds)
        tilt = safety.upright(90)
        rest = safety.at_rest(speed=0.5, turn_rate=4)
        assert tilt(env.core).tolist() == pytest.approx([1, math.sqrt(3) / 2, 0, -1], abs=1e-6)
        assert rest(env.core).tolist() == pytest.approx([1, 0, 0.5, -1], abs=1e-6)
        assert safety.all_of(tilt, rest)(env.core).tolist() == pytest.approx([1, 0, 0, -1], abs=1e-6)


@pytest.mark.parametrize("backend", ["mujoco", "physx"])
def test_a_robot_on_its_back_or_against_a_box_touches_with_more_than_its_feet(real, backend):
    real("go2")
    box = {"size": [0.1, 0.1, 0.24], "position": [3, 0, 0.12], "is_static": True}  # under the belly
    margin = safety.all_of(safety.only_feet_touch(GO2_FEET))
    with go2(margin, 3, backend, objects={"box": box}) as env:
        place(env, [rolled(0, 0.29), rolled(180, 0.07), [3, 0, 0.3, 1, 0, 0, 0]])
        margins = [env.step(np.zeros((3, 12)))[1] for _ in range(15)]
    assert np.min(margins, axis=0).tolist() == [1, -1, -1]


def test_a_misspelt_foot_and_a_robot_that_cannot_fall_are_refused(real):
    real("go2")
    with pytest.raises(ValueError, match="FLL"), go2(safety.only_feet_touch(["FLL"]), 1):
        pass
    arm = dataclasses.replace(
        safety.from_benchmark("reach"), margin_fn=safety.compose(safety.upright(), safety.at_rest())
    )
    with contextlib.closing(safety.make_numpy(arm, 1)) as env, pytest.raises(ValueError, match="no floating base"):
        env.step(np.zeros((1, 7)))
