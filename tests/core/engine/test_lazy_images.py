"""An observation's images are drawn when they are read, and show the moment of the observation."""

import copy
import gc
import json
import pickle
import threading
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from broken_engines import engine, port
from helpers import refused
from strands_robots.backends.mujoco import MuJoCoPhysics, MuJoCoSimEngine
from strands_robots.conformance import check
from strands_robots.core.errors import StateError, UnavailableError
from strands_robots.engine.renderer import Renderer
from strands_robots.policies import BatchPolicy, Policy
from strands_robots.simulation import Robot, unwrap

TURN = {"base_yaw": 1.0, "elbow": 0.4}
NEVER = {"predicate": "joint_above", "joint": "base_yaw", "value": 9}
OnlyRender = port("render", lambda _, original, *args, **kwargs: original(*args, **kwargs))
"""A backend that draws only its present state."""


@pytest.fixture
def batches(monkeypatch):
    """The number of views in each call of the renderer."""
    sizes = []
    original = Renderer.render_batch

    def counted(self, state, views, **options):
        sizes.append(len(views))
        return original(self, state, views, **options)

    monkeypatch.setattr(Renderer, "render_batch", counted)
    return sizes


def furnished(backend):
    sim = backend()
    unwrap(sim.create_world())
    unwrap(sim.add_robot("arm", data_config="demo_arm", keyframe="home"))
    unwrap(sim.add_object("cube", position=[0.4, 0.2, 0.025], color=[1, 0, 0]))
    unwrap(sim.add_camera("front", [0.9, 0.5, 0.6], [0.2, 0, 0.1], width=48, height=32))
    unwrap(sim.add_camera("wrist", [0.05, 0, 0], [0, 0, 0.2], width=24, height=24, parent_body="$tool"))
    return sim


@pytest.fixture
def seeing():
    with furnished(MuJoCoSimEngine) as sim:
        yield sim


@pytest.fixture(params=[MuJoCoSimEngine, OnlyRender], ids=["state_renderer", "render"])
def either(request):
    with furnished(request.param) as sim:
        yield sim


def frames_of(sim):
    return {name: sim.get_frame(name)[0] for name in ("front", "wrist")}


def assert_shows(observation, frames):
    for name, frame in frames.items():
        assert type(observation[name]) is np.ndarray
        np.testing.assert_array_equal(observation[name], frame)


CHANGES = {
    "step": lambda sim: sim.send_action({"base_yaw": -1}, n_substeps=200),
    "reset": lambda sim: sim.reset(),
    "randomize": lambda sim: sim.randomize(seed=2),
    "rebuild": lambda sim: sim.add_object("wall", position=[0.6, 0.3, 0.3], size=[0.2] * 3, is_static=True),
    "lights": lambda sim: sim.set_lights(ambient=0.9),
    "evaluation": lambda sim: sim.eval_policy(n_episodes=2, max_steps=5, success_when=NEVER),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_late_read_shows_the_moment_of_the_observation(either, change):
    unwrap(either.randomize(seed=1))
    unwrap(either.send_action(TURN, n_substeps=100))
    observation = either.get_observation()
    frames = frames_of(either)
    unwrap(CHANGES[change](either))
    assert not np.array_equal(either.get_frame("front")[0], frames["front"])
    assert_shows(observation, frames)


def test_threads_read_while_the_world_steps_and_after_it_is_destroyed(either):
    kept = []
    for _ in range(12):
        unwrap(either.send_action(TURN, n_substeps=10))
        kept.append((either.get_observation(), frames_of(either)))
    read = [[], []]
    readers = [threading.Thread(target=own.extend, args=[(o["wrist"] for o, _ in kept)]) for own in read]
    for reader in readers:
        reader.start()
    for _ in range(20):
        unwrap(either.step())
    unwrap(either.destroy())
    for reader in readers:
        reader.join(30)
    assert [id(image) for image in read[0]] == [id(image) for image in read[1]] == [id(o["wrist"]) for o, _ in kept]
    for observation, frames in kept:
        assert_shows(observation, frames)


def test_nothing_is_drawn_that_is_not_read(seeing, batches):
    history = []
    for _ in range(3):
        observation = seeing.get_observation()
        history += [observation.copy(), copy.copy(observation), copy.deepcopy(observation)]
        history += [observation | {"a": 1}, {"a": 1} | observation, observation | observation]
        unwrap(seeing.send_action({"elbow": observation["elbow"]}))
    assert all("front" in kept and list(kept.keys()) and len(kept) for kept in history)

    class Remembering(Reader):
        required_bodies = ("cube",)

    for policy in (Remembering(), RowReader()):
        unwrap(seeing.eval_policy(policy_object=policy, n_episodes=3, max_steps=4, success_when=NEVER))
    unwrap(seeing.run_policy(policy_object=Remembering(), n_steps=4, fast_mode=True, observer=history.append))
    unwrap(seeing.destroy())
    assert batches == []
    assert history[0]["front"] is history[1]["front"] is history[0].get("front") is not history[2]["front"]
    assert batches == [1, 1]


def unpacked(**values):
    return values


def through_npz(observation, tmp_path):
    np.savez(tmp_path / "o.npz", **observation)
    return dict(np.load(tmp_path / "o.npz"))


def through_json(observation, tmp_path):
    decoded = json.loads(json.dumps(observation, default=np.ndarray.tolist))
    return {key: np.array(value) for key, value in decoded.items()}


def through_collate(observation, tmp_path):
    from torch.utils.data import default_collate

    return {key: rows[1].numpy() for key, rows in default_collate([observation, observation]).items()}


def as_compiled_code_does(observation, tmp_path):
    """It passes the methods by, and hands what it does not know to the caller's hook."""
    stored = dict.items(observation)
    return {key: np.array(value.tolist()) if isinstance(value, np.ndarray) else value for key, value in stored}


def updated(observation, tmp_path):
    plain = {}
    plain |= observation
    return plain


WAYS = {
    "dict": lambda o, _: dict(o),
    "star": lambda o, _: {**o},
    "keywords": lambda o, _: unpacked(**o),
    "or": lambda o, _: o | {},
    "ror": lambda o, _: {"front": None} | o,
    "get": lambda o, _: {key: o.get(key) for key in o},
    "items": lambda o, _: dict(o.items()),
    "values": lambda o, _: dict(zip(o, o.values(), strict=True)),
    "pop": lambda o, _: {key: o.pop(key) for key in list(o)},
    "popitem": lambda o, _: dict(reversed([o.popitem() for _ in list(o)])),
    "setdefault": lambda o, _: {key: o.setdefault(key) for key in o},
    "deepcopy": lambda o, _: copy.deepcopy(o),
    "pickle": lambda o, _: pickle.loads(pickle.dumps(o)),
    "update": updated,
    "compiled": as_compiled_code_does,
    "npz": through_npz,
    "json": through_json,
    "collate": through_collate,
}


def test_it_is_a_dict_of_arrays_however_it_is_read(seeing, tmp_path):
    plain = seeing.get_observation(skip_images=True) | frames_of(seeing)
    for name, way in WAYS.items():
        result = way(seeing.get_observation(), tmp_path)
        assert result.keys() == plain.keys(), name
        assert_shows(result, frames_of(seeing))
    assert isinstance(seeing.get_observation(), dict)
    assert repr(seeing.get_observation()) == repr(plain)
    assert b"strands" not in pickle.dumps(seeing.get_observation())
    observation = seeing.get_observation()
    same = dict(observation.copy())
    assert same == observation.copy() == observation
    assert observation != {}
    assert (same != observation.copy()) is False


def test_an_image_is_the_readers_own_to_change(seeing):
    first = seeing.get_observation()
    twin = copy.deepcopy(first)
    second = seeing.get_observation()
    first["front"][...] = 0
    first["wrist"] = "mine"
    assert not first["front"].any()
    assert dict(first.items())["wrist"] == "mine"
    assert_shows(twin, frames_of(seeing))
    assert_shows(second, frames_of(seeing))


def test_an_observation_does_not_keep_the_engine_or_its_physics():
    sim = furnished(MuJoCoSimEngine)
    observation = sim.get_observation()
    frames = frames_of(sim)
    gone = [weakref.ref(sim), weakref.ref(sim._world.built().physics)]
    del sim
    gc.collect()
    assert [ref() for ref in gone] == [None, None]
    assert_shows(observation, frames)


def test_noise_does_not_depend_on_what_is_read(seeing):
    def observations():
        unwrap(seeing.set_obs_noise(joint_pos_std=0.01, camera_jitter_px=5, seed=3))
        return [seeing.get_observation() for _ in range(3)]

    everything = [dict(observation) for observation in observations()]
    last = observations()[-1]
    assert last["elbow"] == everything[-1]["elbow"]
    assert_shows(last, {name: everything[-1][name] for name in ("wrist", "front")})
    assert not np.array_equal(everything[0]["front"], everything[1]["front"])


class Reader(Policy):
    """It turns as far as its seed says, and keeps its observations."""

    provider_name = "reader"

    def __init__(self, kept=None, cameras=None):
        self.kept = {} if kept is None else kept
        self.required_cameras = cameras

    def set_robot_state_keys(self, robot_state_keys):
        pass

    def reset(self, seed=None):
        self.seed = seed or 0

    def get_actions(self, observation_dict, instruction, **goal):
        self.kept.setdefault(self.seed, []).append(observation_dict)
        return [{"base_yaw": self.seed % 7 / 4}]

    def clone(self):
        return Reader(self.kept, self.required_cameras)


class RowReader(Reader):
    def batched(self, num_envs):
        return Rows(self.kept)


class Rows(BatchPolicy):
    keys = ("base_yaw",)

    def __init__(self, kept):
        self.kept = kept
        self.seeds = {}

    def reset(self, env, seed):
        self.seeds[env] = seed or 0

    def get_actions(self, observations, envs, instruction, **goal):
        self.kept.setdefault("batches", []).append(observations)
        return np.array([[[self.seeds[env] % 7 / 4]] for env in envs])


def evaluate(sim, policy, **options):
    report = sim.eval_policy(policy_object=policy, n_episodes=3, max_steps=4, success_when=NEVER, seed=0, **options)
    return [episode["seed"] for episode in unwrap(report)["episodes"]]


def test_episodes_side_by_side_see_what_they_would_alone(either):
    unwrap(either.randomize(seed=1))
    unwrap(either.set_obs_noise(camera_jitter_px=2, seed=1))
    alone = Reader()
    together = Reader()
    rows = RowReader()
    seeds = evaluate(either, alone, num_envs=1)
    evaluate(either, together)
    evaluate(either, rows)
    for env, seed in enumerate(seeds):
        frames = {name: alone.kept[seed][-1][name] for name in ("front", "wrist")}
        assert not np.array_equal(frames["front"], alone.kept[seed][0]["front"])
        assert_shows(together.kept[seed][-1], frames)
        assert_shows({name: rows.kept["batches"][-1][name][env] for name in frames}, frames)


def test_a_batch_draws_one_camera_for_all_its_environments_at_once(seeing, batches):
    policy = RowReader()
    evaluate(seeing, policy)
    assert policy.kept["batches"][0]["wrist"].shape == (3, 24, 24, 3)
    assert batches == [3]


@pytest.mark.parametrize("kind", [Reader, RowReader])
def test_declared_cameras_are_drawn_in_one_call_a_step(seeing, batches, kind):
    unwrap(seeing.add_camera("unread"))
    policy = kind(cameras=["wrist", "front"])
    evaluate(seeing, policy)
    assert batches == [2 * 3] * 4
    observation = next(iter(policy.kept.values()))[0]
    assert type(observation) is dict
    assert [key for key, value in observation.items() if np.ndim(value) > 2] == ["front", "wrist"]


def test_a_function_declares_cameras_and_on_frame_still_has_the_others(seeing):
    seen = []

    def policy(observation):
        seen.append(("front" in observation, "wrist" in observation))
        return TURN

    policy.required_cameras = ["wrist"]
    shapes = []
    evaluate(seeing, policy, on_frame=lambda step, observation, action: shapes.append(observation["front"].shape))
    assert seen == [(False, True)] * 12
    assert shapes == [(32, 48, 3)] * 12


@pytest.mark.parametrize(("cameras", "text"), [(["frnt"], "Did you mean 'front'?"), ("front", "required_cameras")])
def test_a_wrong_declaration_is_refused(seeing, cameras, text):
    refused(seeing.run_policy(policy_object=Reader(cameras=cameras), n_steps=1), text)
    assert seeing.sim_time == 0


def test_cameras_are_declared_to_an_engine_with_its_own_observations():
    with furnished(
        engine("get_observation", lambda _, original, *args, **kwargs: dict(original(*args, **kwargs)))
    ) as sim:
        refused(sim.run_policy(policy_object=Reader(cameras=["elbow"]), n_steps=1), "Available: front, wrist")
        policy = Reader(cameras=["wrist"])
        unwrap(sim.run_policy(policy_object=policy, n_steps=1))
        assert policy.kept[0][0].keys() & {"front", "wrist"} == {"wrist"}


def test_a_long_evaluation_watches_contacts_and_scores_the_same(monkeypatch):
    listed = []
    original = MuJoCoPhysics.list_contacts
    monkeypatch.setattr(MuJoCoPhysics, "list_contacts", lambda *args: listed.append(1) or original(*args))

    def steps(count):
        listed.clear()
        with Robot("demo_arm") as sim:
            report = sim.evaluate_benchmark(
                "pick_cube", policy_provider="scripted", n_episodes=count, num_envs=1, seed=0
            )
        return [(episode["success"], episode["steps"]) for episode in unwrap(report)["episodes"]]

    few = steps(2)
    assert len(listed) > 50
    assert steps(13)[:2] == few
    assert len(listed) <= 1  # to check the names in the predicates


def test_a_prefetching_policy_reads_on_its_own_thread(either):
    def run(prefetches):
        images = []

        def policy(observation):
            images.append(observation["front"])
            return [TURN] * (4 if prefetches else 1)

        unwrap(either.reset())
        unwrap(either.run_policy(policy_object=policy, n_steps=12, fast_mode=True, async_rtc=prefetches))
        return images

    np.testing.assert_array_equal(run(True), np.array(run(False))[[0, 2, 6]])


def test_a_backend_with_only_render_draws_what_is_still_held(batches):
    with furnished(OnlyRender) as sim:
        assert "front" in sim.get_observation()
        batches.clear()  # each camera was tried once
        unwrap(sim.run_policy(policy_object=lambda observation: TURN, n_steps=5, fast_mode=True))
        assert batches == []
        held = sim.get_observation()
        del held["wrist"]
        unwrap(sim.step())
        assert batches == [1]


@pytest.mark.parametrize("member", ["render", "render_batch"])
def test_an_override_of_the_ports_drawing_is_used(member):
    def inverted(_, original, *args, **kwargs):
        drawn = original(*args, **kwargs)
        return (255 - drawn[0], drawn[1]) if member == "render" else [(255 - rgb, metres) for rgb, metres in drawn]

    with furnished(port(member, inverted)) as odd, furnished(MuJoCoSimEngine) as plain:
        frames = {name: 255 - frame for name, frame in frames_of(plain).items()}
        assert_shows(frames_of(odd), frames)
        assert_shows(odd.get_observation(), frames)


def test_a_frame_that_fails_before_a_step_fails_its_reader_and_not_the_step():
    faults = []

    def flaky(_, original, *args, **kwargs):
        if faults:
            raise UnavailableError(faults[0])
        return original(*args, **kwargs)

    with furnished(port("render", flaky)) as sim:
        observation = sim.get_observation()
        faults.append("The device is lost.")
        unwrap(sim.step())
        faults.clear()
        with pytest.raises(StateError, match="The device is lost"):
            observation["front"]


def test_a_video_is_drawn_many_frames_at_a_time(seeing, batches, tmp_path):
    video = {"path": str(tmp_path / "v.mp4"), "fps": 50, "width": 32, "height": 32}
    report = unwrap(seeing.run_policy(n_steps=40, fast_mode=True, video=video))
    assert report["video_frames"] == 40
    assert batches == [1, 32, 8]


class StaleLooks(MuJoCoPhysics):
    def write_parameter(self, name, values):
        if name in self.looks:
            self.looks[name][...] = values
        else:
            super().write_parameter(name, values)


class PresentOnly(MuJoCoPhysics):
    def state_renderer(self):
        renderer = super().state_renderer()
        return SimpleNamespace(
            render_batch=lambda state, *args, **options: renderer.render_batch(self.read_state(), *args, **options)
        )


FAULTS = {
    "cameras.observations_keep_their_looks": engine("build_physics", lambda _, __, *args: StaleLooks(*args)),
    "cameras.observations_keep_their_moment": engine("build_physics", lambda _, __, *args: PresentOnly(*args)),
    "cameras.a_batch_is_its_frames": port(
        "render_batch", lambda _, original, views, depth: original([v._replace(env=0) for v in views], depth=depth)
    ),
}


@pytest.mark.parametrize("check_id", FAULTS)
def test_the_kit_catches_a_wrong_moment_or_batch(check_id):
    [failure] = check(FAULTS[check_id], only=[check_id]).failures
    assert not failure.measurements[-1].within, failure.message
