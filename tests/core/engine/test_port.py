"""N environments, through the batched members and through the port itself."""

import dataclasses

import numpy as np
import pytest

from helpers import refused
from isaac_drivers import UsdEngine
from strands_robots.backends.isaac.physics import IsaacPhysics
from strands_robots.simulation import Robot, unwrap
from strands_robots.simulation.factory import load_backend
from strands_robots.simulation.physics import Part


def test_each_environment_runs_as_it_would_alone():
    actions = np.random.default_rng(0).uniform(-5, 5, (3, 12))
    many = Robot("demo_quadruped", keyframe="home", num_envs=3)
    unwrap(many.send_action_batch(actions, n_substeps=100))
    batch = many.get_observation_batch()
    for env, action in enumerate(actions):
        alone = Robot("demo_quadruped", keyframe="home")
        unwrap(alone.send_action(action, n_substeps=100))
        assert {key: rows[env].tolist() for key, rows in batch.items()} == alone.get_observation()
    assert many.get_observation()["base_pos"] == batch["base_pos"][0].tolist()
    unwrap(many.reset_envs([1]))
    assert many.get_observation_batch()["base_pos"][:, 2].tolist() == [
        batch["base_pos"][0, 2],
        0.3,
        batch["base_pos"][2, 2],
    ]
    assert (many.get_observation_batch()["base_pos"][:, 2] < 0.29).tolist() == [True, False, True]
    refused(many.send_action_batch(actions[:2]), "3 by 12")
    refused(many.reset_envs([3]), "environment")


@pytest.fixture(params=[*map(load_backend, ("mujoco", "newton")), UsdEngine])
def physics(sim, request):
    """Two copies of a 0.5 kg box on the floor (body 1) and a ball in the air (body 2)."""
    unwrap(sim.add_object("box", position=[0, 0, 0.025], mass=0.5))
    unwrap(sim.add_object("ball", "sphere", position=[1, 0, 50], mass=2))
    scene = sim._world.built().physics.scene
    ground = Part("geom", scene.model.geom("ground").id)
    watched = ((Part("body", 1), ground), (None, Part("body", 2)), (None, None))
    built = request.param().build_physics(dataclasses.replace(scene, watched=watched), 2)
    yield built
    built.close()


def host(physics, array):
    return np.array(array if physics.device == "cpu" else physics.to_numpy(array))


def test_friction_and_inertia(physics):
    model = physics.scene.model
    wrenches = np.zeros((2, 3, 6))
    wrenches[:, 1, 0] = 0.3 * 0.5 * 9.81
    wrenches[:, 2, 5] = 1e-3
    physics.write_wrenches(wrenches)
    physics.write_parameter("geom_friction", model.geom_friction * np.reshape([1, 0.1], (2, 1, 1)))
    physics.write_parameter("body_inertia", model.body_inertia * np.reshape([1, 4], (2, 1, 1)))
    physics.step(500)
    linear, angular = (host(physics, array) for array in physics.read_velocities())
    assert linear[:, 1, 0] == pytest.approx([0, 0.2 * 9.81], abs=0.03)
    assert angular[:, 2, 2] == pytest.approx(1e-3 / (0.4 * 2 * 0.025**2) / np.array([1, 4]), rel=1e-3)


def test_watched_pairs_feel_each_environments_own_mass(physics):
    physics.write_parameter("body_mass", physics.scene.model.body_mass * [[1], [3]])
    physics.step(300)
    assert host(physics, physics.read_contact_forces()) == pytest.approx(
        9.81 * np.array([[0.5, 0, 0.5], [1.5, 0, 1.5]]), abs=0.01
    )


def test_wrenches_and_gravity(physics):
    wrenches = np.zeros((2, 3, 6))
    wrenches[0, 2, 0] = 4
    physics.write_wrenches(wrenches)
    gravity = np.array([[0, 0, 0], [0, 0, -1]])
    if isinstance(physics, IsaacPhysics):
        with pytest.raises(ValueError, match="the same gravity"):
            physics.write_parameter("gravity", gravity)
        gravity[0] = gravity[1]
    physics.write_parameter("gravity", gravity)
    physics.step(500)
    assert host(physics, physics.read_velocities()[0])[:, 2] == pytest.approx(
        gravity + np.array([[2, 0, 0], [0, 0, 0]]), abs=1e-4
    )
    physics.reset()
    physics.step(500)
    assert host(physics, physics.read_velocities()[0])[:, 2] == pytest.approx(gravity, abs=1e-4)


def test_a_diverging_environment_keeps_its_state_and_spares_the_other(physics):
    physics.step(10)
    before = host(physics, physics.read_state().qpos)
    wrenches = np.zeros((2, 3, 6))
    wrenches[1, 2, 0] = 1e30
    physics.write_wrenches(wrenches)
    assert list(physics.step(10)) == [1]
    after = host(physics, physics.read_state().qpos)
    assert after[1].tolist() == before[1].tolist()
    assert after[0, 9] == pytest.approx(50 - 9.81 * 0.002**2 * 20 * 21 / 2)


def test_reading_contact_forces_on_every_step_changes_nothing(arm):
    """MuJoCo then computes them with the step."""
    scene = arm._world.built().physics.scene
    scene = dataclasses.replace(scene, watched=((Part("body", scene.model.body("cube").id), None),))
    controls = np.random.default_rng(0).uniform(0, 0.03, (30, 1, scene.model.nu))

    def run(*, reads_efforts):
        physics = arm.build_physics(scene, 1)
        seen = []
        for rows in controls:
            physics.write_controls(rows)
            physics.step(10)
            if reads_efforts:
                physics.read_efforts()
            seen.append((physics.read_contact_forces().item(), physics.read_state().qpos.tolist()))
        return seen

    assert run(reads_efforts=False) == run(reads_efforts=True)
    assert run(reads_efforts=False)[-1][0] == pytest.approx(0.1 * 9.81, rel=1e-3)
