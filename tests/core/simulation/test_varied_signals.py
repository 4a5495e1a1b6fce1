"""Noise and latency: what a policy sees and does, against a cart whose motion is known."""

import numpy as np
import pytest

from helpers import refused
from strands_robots.interfaces import load_interface
from strands_robots.simulation import make_predicate, unwrap
from strands_robots.simulation.datasets import dataset_format
from variation_helpers import CART, FLYER, MOTOR, TIMESTEP, WHEEL_MOTOR, Watcher, episodes, world_with

WAYS = {"alone": ({}, 1), "instances": ({}, 2), "a batch": ({"batches": True}, 2)}
ways = pytest.mark.parametrize(("policy", "num_envs"), WAYS.values(), ids=WAYS)
FORCE = 2.0
"""It speeds the cart up at 1 m/s^2, so that its speed is the time for which it has acted."""


def times_of_queries(count, rate, chunk):
    return np.round(np.arange(count) * chunk / rate / TIMESTEP) * TIMESTEP


@ways
@pytest.mark.parametrize(("rate", "chunk"), [(50, 1), (30, 4), (500, 3)])
def test_both_latencies_are_exact_at_any_rate(tmp_path, policy, num_envs, rate, chunk):
    watcher = Watcher(FORCE, chunk, bodies=["cart"], **policy)
    vary = {"action_latency": (0, 1.5 / rate), "observation_latency": (0, 5 / rate)}
    with world_with(tmp_path, CART, MOTOR) as sim:
        ends = episodes(sim, watcher, vary, 4, max_steps=24, control_frequency=rate, num_envs=num_envs)
    assert len({end["observation_latency"] for end in ends}) > 1
    for end in ends:
        seen = watcher.seen[end["seed"]]
        expected = times_of_queries(24 // chunk, rate, chunk) - end["action_latency"] - end["observation_latency"]
        assert [observation["x.vel"] for observation in seen] == pytest.approx(expected.clip(0), abs=1e-9)
        assert [observation["body.cart.lin_vel"][0] for observation in seen] == pytest.approx(expected.clip(0))


@pytest.mark.parametrize("backend", ["newton", "physx"])
def test_the_other_engines_have_the_same_latencies(tmp_path, backend):
    watcher = Watcher(FORCE)
    with world_with(tmp_path, CART, MOTOR, backend=backend) as sim:
        vary = {"action_latency": (0, 0.05), "observation_latency": (0, 0.05)}
        for end in episodes(sim, watcher, vary, max_steps=10, num_envs=2):
            expected = times_of_queries(10, 50, 1) - end["action_latency"] - end["observation_latency"]
            assert [seen["x.vel"] for seen in watcher.seen[end["seed"]]] == pytest.approx(expected.clip(0), abs=1e-5)


def test_a_record_has_the_latency_that_was_run(tmp_path):
    with world_with(tmp_path, CART, MOTOR) as sim:
        [end] = episodes(sim, Watcher(), {"action_latency": 0.0133}, 1, max_steps=1)
        assert end["action_latency"] == 0.014
        refused(sim.eval_policy(vary={"observation_latency": 0.0009}), "observation_latency", "0.002 s", "timestep")


def filmed_cart(folder):
    sim = world_with(folder, CART.replace("</body>", '<geom size="0.1" rgba="1 0 0 1"/></body>'), MOTOR)
    unwrap(sim.add_camera("top", [0, 0, 1], [0, 0, 0], width=32, height=32))
    return sim


@ways
def test_images_are_as_late_as_the_state(tmp_path, policy, num_envs):
    with filmed_cart(tmp_path) as sim:
        films = []
        for latency in (0, 0.06):
            watcher = Watcher(40, cameras=["top"], **policy)
            episodes(sim, watcher, {"observation_latency": latency}, 2, max_steps=8, num_envs=num_envs)
            films.append(np.array([seen["top"] for seen in next(iter(watcher.seen.values()))]))
    prompt, late = films
    assert (prompt[4] != prompt[7]).any()
    assert (late == prompt[[0, 0, 0, 0, 1, 2, 3, 4]]).all()


@pytest.mark.parametrize("batches", [False, True])
def test_late_images_that_nobody_reads_are_not_drawn(tmp_path, monkeypatch, batches):
    class Blind(Watcher):
        def clone(self):
            return Blind(cameras=["top"])

        def batched(self, num_envs):
            batch = super().batched(num_envs)
            if batch:
                batch.get_actions = lambda observations, envs, *_: np.zeros((len(envs), 1, 1))
            return batch

    monkeypatch.setattr("strands_robots.engine.renderer.Renderer.render_batch", pytest.fail)
    with filmed_cart(tmp_path) as sim:
        episodes(sim, Blind(cameras=["top"], batches=batches), {"observation_latency": 0.03}, max_steps=5)


def test_noise_has_the_stated_deviations_on_every_reading(tmp_path):
    slide = FLYER.replace("</body></body>", f"</body>{CART}</body>")
    watcher = Watcher(bodies=["wheel"])
    with world_with(tmp_path, slide, WHEEL_MOTOR, gravity=0) as sim:
        bent = make_predicate("joint_above", joint="spin", value=1e-6)
        [end] = episodes(sim, watcher, {"sensor_noise": 2}, 1, max_steps=1500, control_frequency=500, success_fn=bent)
    [seen] = watcher.seen.values()
    assert (len(seen), end["bot/spin"]) == (1500, 0)
    deviations = {"spin": 0.01, "spin.vel": 0.2, "x": 0.002, "x.vel": 0.05}
    for part, deviation in {"pos": 0.002, "quat": 0.01 / 2, "lin_vel": 0.05, "ang_vel": 0.2}.items():
        deviations |= {f"base_{part}": deviation, f"body.wheel.{part}": deviation}
    assert deviations.keys() == seen[0].keys()
    for key, deviation in deviations.items():
        values = np.reshape([observation[key] for observation in seen], (1500, -1))
        assert values[:, -3:].std(axis=0) == pytest.approx(2 * deviation, rel=0.07), key
    assert np.linalg.norm([observation["base_quat"] for observation in seen], axis=1) == pytest.approx(1)


def test_noise_depends_on_the_moment_and_not_on_who_looks_how_often(tmp_path):
    readings = []
    with world_with(tmp_path, CART, MOTOR) as sim:
        for chunk, batches, num_envs in [(1, False, 1), (4, False, 2), (4, True, 2)]:
            watcher = Watcher(chunk=chunk, batches=batches)
            ends = episodes(sim, watcher, {"sensor_noise": 1}, max_steps=12, num_envs=num_envs)
            readings.append([[seen["x"] for seen in watcher.seen[end["seed"]][:: 4 // chunk]] for end in ends])
    assert readings[0] == readings[1] == readings[2]
    assert len(set(np.ravel(readings[0]))) == 9


def test_noise_adds_to_that_of_set_obs_noise(tmp_path):
    with world_with(tmp_path, CART, MOTOR) as sim:

        def errors(level):
            watcher = Watcher()
            episodes(sim, watcher, {"sensor_noise": level}, 1, max_steps=5)
            return np.array([seen["x"] for seen in next(iter(watcher.seen.values()))])

        varied = errors(3)
        unwrap(sim.set_obs_noise(joint_pos_std=0.1, seed=1))
        assert errors(0).all()
        assert errors(3) == pytest.approx(errors(0) + varied)


@pytest.mark.needs("lerobot")
def test_a_dataset_has_the_commanded_actions_at_any_num_envs(tmp_path):
    with world_with(tmp_path, CART, MOTOR) as sim:
        for num_envs in (1, 2):
            root = tmp_path / str(num_envs)
            unwrap(sim.start_recording(root=str(root), task="Go.", fps=50, cameras=[]))
            episodes(sim, Watcher(FORCE), {"action_latency": 0.03}, 2, max_steps=4, num_envs=num_envs)
            unwrap(sim.stop_recording())
            assert dataset_format().read_episode("local/cart", root, 1).actions.tolist() == [[FORCE]] * 4


def test_an_interface_is_seen_late_and_resolves_its_actions_on_the_true_joints(arm):
    def run(latency):
        seen = []

        def rise(observation):
            seen.append(observation["observation/state"][2])
            return [0, 0, 0.3, 0, 0, 0, -1]

        interface = load_interface("libero").as_json() | {"cameras": {}}
        [end] = episodes(arm, rise, {"observation_latency": latency}, 1, max_steps=6, interface=interface)
        return seen, end["arm/elbow"]

    prompt, elbow = run(0)
    assert prompt[0] < prompt[3]
    assert run(2 / 20) == ([prompt[0], prompt[0], *prompt[:4]], elbow)
