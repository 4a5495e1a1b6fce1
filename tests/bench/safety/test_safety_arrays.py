"""The built-in tasks compute on NumPy's arrays on the host, and a user's functions get tensors."""

import contextlib
import dataclasses
import functools

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from strands_robots import safety
from strands_robots.safety.readings import HostReadings, Readings
from strands_robots.simulation import resolve_model

pytestmark = pytest.mark.needs("stable_baselines3")


def test_both_kinds_of_readings_turn_vectors_as_scipy_does():
    import torch

    turns = Rotation.random(5, random_state=0)
    vectors = np.random.default_rng(0).normal(size=(5, 4, 3))
    fields = dict.fromkeys(Readings._fields, vectors[:, 0]) | {"base_quat": turns.as_quat(scalar_first=True)}
    expected = np.stack([turns.apply(vectors[:, k], inverse=True) for k in range(4)], axis=1)
    for kind, convert in ((HostReadings, np.asarray), (Readings, lambda array: torch.tensor(array).float())):
        readings = kind(**{name: convert(array) for name, array in fields.items()})
        assert np.asarray(readings.in_base_frame(convert(vectors))) == pytest.approx(expected, abs=1e-5)
        assert np.asarray(readings.own_lin_vel) == pytest.approx(expected[:, 0], abs=1e-5)
        assert np.asarray(readings.gravity) == pytest.approx(turns.apply([0, 0, -1], inverse=True), abs=1e-5)


@pytest.mark.parametrize("name", ["car_goal", "go2_locomote", "go2_gap_chain"])
def test_a_function_that_wraps_a_tasks_own_gets_tensors_and_the_same_numbers(name):
    import torch

    task = safety.spec(name)
    overrides = {} if name == "car_goal" else {"robot": "demo_quadruped"}

    def cfg_builder(play=False):
        cfg = task.cfg_builder(play, **overrides)
        wrapper = functools.wraps(cfg.observe)(lambda r: [part.clone() for part in cfg.observe(r)])
        return dataclasses.replace(cfg, observe=wrapper)

    wrapped = dataclasses.replace(task, cfg_builder=cfg_builder)
    envs = safety.make_tensor(task, 3, seed=0, cfg_overrides=overrides), safety.make_tensor(wrapped, 3, seed=0)
    for env in envs:
        env.reset()
        env.step_tensor(torch.ones((3, env.ctrl_dim)))
        assert all(isinstance(margin, torch.Tensor) for margin in task.margin_fn(env.core))
        env.close()
    torch.testing.assert_close(envs[0].last.observation, envs[1].last.observation)


@pytest.mark.parametrize(("task", "robot"), [("car_goal", "demo_car"), ("go2_stabilize", "demo_quadruped")])
def test_a_tasks_robot_may_be_a_file(task, robot):
    task = safety.from_benchmark(task) if task == "car_goal" else task
    observations = []
    for reference in (robot, resolve_model(robot)):
        with contextlib.closing(safety.make_numpy(task, 2, seed=0, cfg_overrides={"robot": reference})) as env:
            observations.append(env.reset())
    assert observations[1] == pytest.approx(observations[0])
