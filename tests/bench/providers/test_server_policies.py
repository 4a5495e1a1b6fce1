"""A policy behind each protocol acts as it does in process, and gets what its server expects."""

import asyncio
import subprocess
import sys
import textwrap

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

pytest.importorskip("vla_eval")

from vla_eval import specs
from vla_eval.model_servers.base import ModelServer
from vla_eval.model_servers.predict import PredictModelServer

import standin_servers as servers
from conftest import unavailable
from helpers import refused
from standin_servers import Groot
from strands_robots.policies import create_policy
from strands_robots.providers.servers.groot_embodiments import flange_9d
from strands_robots.simulation import Robot, resolve_model, unwrap

JOINTS = ["base_yaw", "shoulder", "elbow", "wrist_pitch", "wrist_yaw", "wrist_roll", "gripper"]
POSE = ["x", "y", "z", "roll", "pitch", "yaw"]
MOTORS = ["shoulder_pan.pos", "shoulder_lift.pos", "elbow_flex.pos", "wrist_flex.pos", "wrist_roll.pos", "gripper.pos"]
LIBERO_KEYS = {"video": ["image", "wrist_image"], "state": [*POSE, "gripper"], "action": [*POSE, "gripper"]}
DROID_CAMERAS = ["exterior_image_1_left", "wrist_image_left"]
DROID_KEYS = ["eef_9d", "gripper_position", "joint_position"]


def small(preset):
    """A preset with images that are quick to draw."""
    from strands_robots.interfaces import load_interface

    cameras = load_interface(preset).as_json()["cameras"]
    return {"extends": preset, "cameras": {key: c | {"width": 32, "height": 24} for key, c in cameras.items()}}


def evaluate(policy, robot="demo_arm", config=None, **options):
    given = (
        {"policy_provider": policy, "policy_config": config} if isinstance(policy, str) else {"policy_object": policy}
    )
    with Robot(robot) as sim:
        return sim.evaluate_benchmark(
            "reach", **given, **{"n_episodes": 3, "seed": 0, "control_frequency": 4} | options
        )


def records(*arguments, **options):
    return unwrap(evaluate(*arguments, **options))["episodes"]


def network(state, *images, width=7, steps=8):
    """A chunk that depends on every input and its place. Single precision, as on the wire."""
    state = np.asarray(state, np.float32).astype(float)
    seen = sum(i * image[:12, :16].mean() / 99 for i, image in enumerate(images, 1))
    phase = state @ np.arange(1, len(state) + 1) + seen
    return (0.015 + 0.015 * np.sin(phase + np.arange(steps * width))).reshape(steps, width).astype(np.float32)


def own_policy(observation):
    return network([observation[joint] for joint in JOINTS])


def libero_policy(observation):
    images = observation["observation/image"], observation["observation/wrist_image"]
    chunk = 10 * network(observation["observation/state"], *images)
    chunk[:, -1] = np.where(chunk[:, -1] > 0.15, 1, -1)
    return chunk


def droid_policy(observation):
    state = [*observation["observation/joint_position"], *observation["observation/gripper_position"]]
    return 10 * network(state, *(observation[f"observation/{camera}"] for camera in DROID_CAMERAS))


def so_policy(observation):
    state = np.array([observation[motor] for motor in MOTORS], np.float32)
    return state + 99 * network(state, observation["front"], observation["wrist"], width=6)


class Predictor(PredictModelServer):
    """vla-eval's own chunking and batching, around a function."""

    def __init__(self, function, action=None, observation=None, params=None, **options):
        super().__init__(**{"chunk_size": 8} | options)
        self.function = function
        self.get_action_spec = lambda: action or {}
        self.get_observation_spec = lambda: observation or {}
        self.get_observation_params = lambda: params or {}
        self.batch_sizes = []

    def predict_batch(self, batch, contexts):
        self.batch_sizes.append(len(batch))
        return [{"actions": self.function(observation)} for observation in batch]


def each_row(function, split):
    """GR00T's `act`, from a function of one environment's latest values, by their keys."""

    def act(observation):
        latest = observation["video"] | {f"state.{key}": values for key, values in observation["state"].items()}
        count = len(observation["language"][Groot.LANGUAGE])
        chunks = np.array([function({key: v[row, -1] for key, v in latest.items()}) for row in range(count)])
        return {key: chunks[:, :, columns] for key, columns in split.items()}

    return act


def groot_own(**options):
    act = each_row(lambda row: network([row[f"state.{joint}"][0] for joint in JOINTS]), {"action": slice(None)})
    return Groot(act, state=JOINTS, action=["action"], **options)


def groot_libero(**options):
    def policy(row):
        state = np.concatenate([row[f"state.{key}"] for key in LIBERO_KEYS["state"]])
        seen = {"observation/image": row["image"], "observation/wrist_image": row["wrist_image"]}
        chunk = libero_policy(seen | {"observation/state": state})
        chunk[:, -1] = chunk[:, -1] < 0  # its data has 1 for open
        return chunk

    return Groot(each_row(policy, {key: [i] for i, key in enumerate(LIBERO_KEYS["action"])}), **LIBERO_KEYS, **options)


def groot_so(**options):
    def policy(row):
        state = [*row["state.single_arm"], *row["state.gripper"]]
        return so_policy(row | dict(zip(MOTORS, state, strict=True)))

    keys = ["single_arm", "gripper"]
    act = each_row(policy, {"single_arm": slice(5), "gripper": [5]})
    return Groot(act, video=["front", "wrist"], state=keys, action=keys, **options)


def openpi_of(policy):
    return lambda: servers.openpi(lambda observation: {"actions": policy(observation), "server_timing": {}})


def vla_eval_libero():
    def policy(observation):
        assert list(observation["images"]) == ["agentview", "wrist"]
        assert observation["task_description"] == "Move the gripper to the green ball."
        images = zip(("observation/image", "observation/wrist_image"), observation["images"].values(), strict=True)
        return libero_policy(dict(images) | {"observation/state": observation["states"]})

    action = {"position": specs.POSITION_DELTA, "rotation": specs.ROTATION_AA, "gripper": specs.GRIPPER_CLOSE_POS}
    inputs = {"image": specs.IMAGE_RGB, "wrist_image": specs.IMAGE_RGB, "state": specs.STATE_EEF_POS_AA_GRIP}
    return servers.vla_eval(Predictor(policy, action, inputs, chunk_size=5, max_batch_size=4))


def vla_eval_so():
    return servers.vla_eval(Predictor(lambda o: so_policy(o["images"] | dict(zip(MOTORS, o["state"], strict=True)))))


SAME = {
    "openpi": (openpi_of(own_policy), own_policy, None),
    "openpi libero": (openpi_of(libero_policy), libero_policy, "libero"),
    "openpi droid": (openpi_of(droid_policy), droid_policy, "droid"),
    "openpi so_follower": (openpi_of(so_policy), so_policy, "so_follower"),
    "groot": (lambda: servers.groot(groot_own().answer), own_policy, None),
    "groot with npy arrays": (lambda: servers.groot(groot_own(npy=True).answer), own_policy, None),
    "groot libero": (lambda: servers.groot(groot_libero().answer), libero_policy, "libero"),
    "groot libero, wrapped": (lambda: servers.groot(groot_libero(wrapped=True).answer), libero_policy, "libero"),
    "groot so_follower": (lambda: servers.groot(groot_so().answer), so_policy, "so_follower"),
    "vla-eval": (lambda: servers.vla_eval(Predictor(lambda o: network(o["states"][:7]))), own_policy, None),
    "vla-eval libero": (vla_eval_libero, libero_policy, "libero"),
    "vla-eval so_follower": (vla_eval_so, so_policy, "so_follower"),
}


@pytest.mark.parametrize("case", SAME)
def test_the_records_are_those_of_the_policy_in_process(case, real):
    serve, policy, preset = SAME[case]
    options = {"interface": preset and small(preset), "robot": real("so101") if preset == "so_follower" else "demo_arm"}
    expected = records(policy, **options)
    assert len({record["fingerprint"] for record in expected}) == 3
    with serve() as url:
        together = unwrap(evaluate(url, num_envs=2, **options))
        assert together["num_envs"] == 2
        assert together["episodes"] == expected
        assert records(create_policy(url), num_envs=1, **options) == expected


def test_openpis_own_codec_reads_and_writes_what_we_do(tmp_path):
    """It needs an older NumPy, so it has a folder and a process of its own."""
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--only-binary", ":all:", "--retries", "1"]
    done = subprocess.run([*install, "--target", tmp_path, "openpi-client==0.1.2"], capture_output=True, text=True)
    if done.returncode:
        unavailable(f"openpi-client could not be installed: {done.stderr[-300:]}")
    script = """
        import numpy as np
        from openpi_client import msgpack_numpy
        from websockets.sync.server import serve

        def handler(connection):
            connection.send(msgpack_numpy.packb({"reset_pose": np.zeros(2), "action_horizon": 8}))
            for frame in connection:
                seen = msgpack_numpy.unpackb(frame)
                level = seen["observation/image"][3, 5, 1] / 999 + len(seen["prompt"]) / 999
                chunk = np.tile(seen["observation/state"][:7] * level, (10, 1)).astype(">f8")
                connection.send(msgpack_numpy.packb({"actions": chunk, "timing": np.float32(1)}))

        with serve(handler, "127.0.0.1", 0) as server:
            print(np.__version__[0], server.socket.getsockname()[1], flush=True)
            server.serve_forever()
    """

    def policy(seen):
        level = seen["observation/image"][3, 5, 1] / 999 + len(seen["prompt"]) / 999
        return np.tile(seen["observation/state"][:7] * np.float32(level), (10, 1))

    line = [sys.executable, "-S", "-c", textwrap.dedent(script)]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            numpy_major, port = server.stdout.readline().split()
            assert numpy_major == "1"
            served = records(f"openpi://127.0.0.1:{port}", interface=small("libero"))
        finally:
            server.kill()
    assert served == records(policy, interface=small("libero"))


def test_run_policy_takes_a_url_and_what_the_server_declares():
    seen = []
    metadata = {"control_frequency": 10, "action_horizon": 3}
    with (
        servers.openpi(lambda o: seen.append(o) or {"actions": own_policy(o)}, metadata) as url,
        Robot("demo_arm") as sim,
    ):
        unwrap(sim.add_camera("top", position=[0.3, 0, 1], target=[0.3, 0, 0], width=16, height=12))
        goal = {"policy_kwargs": {"target": [1, 2]}, "instruction": "wave"}
        report = unwrap(sim.run_policy(policy_provider=url, n_steps=9, fast_mode=True, **goal))
    assert (report["control_frequency"], report["action_horizon"], len(seen)) == (10, 3, 3)
    assert (seen[0]["prompt"], seen[0]["goal"], seen[0]["top"].shape) == ("wave", {"target": [1, 2]}, (12, 16, 3))


def test_chunks_of_different_lengths_run_whole_in_a_batch():
    def policy(observation):
        chunk = libero_policy(observation)
        return chunk[: 1 + int(observation["observation/image"].sum()) % 5]

    with openpi_of(policy)() as url:
        assert records(url, interface=small("libero")) == records(policy, interface=small("libero"))


# Overlap and state


class Overlap:
    """Holds each request until `count` are there, and so can only be passed by requests that overlap."""

    def __init__(self, count):
        self.barrier = asyncio.Barrier(count)
        self.rounds = 0

    async def __call__(self):
        is_first = await asyncio.wait_for(self.barrier.wait(), 20) == 0
        self.rounds += is_first
        return {"actions": np.zeros((8, 7))}


def test_32_requests_overlap_by_default_also_after_the_first_32_episodes():
    overlap = Overlap(32)
    with servers.openpi(lambda observation: overlap()) as url:
        records(url, n_episodes=64)
    assert overlap.rounds == 4


def test_32_sessions_of_vla_eval_overlap_by_default():
    overlap = Overlap(32)

    class Waiting(ModelServer):
        async def on_observation(self, obs, ctx):
            await ctx.send_action(await overlap())

    with servers.vla_eval(Waiting()) as url:
        records(url, n_episodes=32)
    assert overlap.rounds == 2


def test_groot_gets_batches_of_a_limited_size():
    server = groot_own()
    with servers.groot(server.answer) as url:
        records(url, config={"side_by_side": True}, n_episodes=32)
        assert server.batch_sizes == [32, 32]
        server.batch_sizes.clear()
        records(url, config={"side_by_side": True, "batch_size": 4}, n_episodes=6)
        assert server.batch_sizes == [4, 2, 4, 2]


class Counter:
    """A policy with memory, which shows from its `patience`-th query on."""

    def __init__(self, patience=0):
        self.patience = patience
        self.reset()

    def reset(self):
        self.count = 0

    def __call__(self, observation):
        self.count += 1
        return network([max(self.count, self.patience)])


class GrootCounter(Counter):
    def __call__(self, observation):
        return {"action": np.array([super().__call__(None)] * len(observation["state"]["elbow"]))}


@pytest.mark.parametrize("num_envs", [None, 3])
def test_a_groot_server_with_memory_gets_one_episode_at_a_time(num_envs):
    with servers.groot(Groot(GrootCounter(), state=["elbow"], action=["action"]).answer) as url:
        report = unwrap(evaluate(url, num_envs=num_envs))
    assert "side_by_side=true" in report["sequential_reason"]
    assert report["episodes"] == records(Counter())


def test_a_memory_that_shows_late_ends_the_run_before_its_actions_do():
    with servers.groot(Groot(GrootCounter(patience=4), state=["elbow"], action=["action"]).answer) as url:
        refused(evaluate(url, control_frequency=20), "in two ways", "side_by_side=false")
        assert records(url, config={"side_by_side": False}, control_frequency=20) == records(
            Counter(patience=4), control_frequency=20
        )


def test_a_groot_server_that_reports_on_a_reset_has_memory():
    server = groot_own()
    server.act.reset = lambda: {"current_step": 0}
    with servers.groot(server.answer) as url:
        assert unwrap(evaluate(url))["num_envs"] == 1
    assert set(server.batch_sizes) == {1}


def test_each_episode_has_an_openpi_connection_of_its_own():
    async def handler(connection):
        memory = Counter()
        await connection.send(servers.openpi_pack({}))
        async for _ in connection:
            await connection.send(servers.openpi_pack({"actions": memory(None)}))

    with servers.websocket_server(handler) as port:
        assert records(f"openpi://127.0.0.1:{port}", num_envs=2) == records(Counter())


def test_connections_open_before_the_model_keeps_the_server_busy():
    events = []
    with servers.openpi(
        lambda o: events.append("request") or {"actions": own_policy(o)}, lambda: events.append("open") or {}
    ) as url:
        records(url, n_episodes=16)
    assert events == ["open"] * 18 + ["request"] * 32


def test_two_rollouts_never_share_a_server_with_memory():
    others = []

    def start_another(*frame):
        others.append(evaluate(url.replace("127.0.0.1", "localhost")))

    with servers.groot(Groot(GrootCounter(), state=["elbow"], action=["action"]).answer) as url:
        assert records(url, n_episodes=1, on_frame=start_another) == records(Counter(), n_episodes=1)
        assert records(url)
    refused(others[0], "in use by another rollout")


class Sessions(ModelServer):
    def __init__(self):
        self.memories = {}
        self.most_at_once = 0
        self.seeds = []

    async def on_episode_start(self, config, ctx):
        self.memories[ctx.session_id] = Counter()
        self.most_at_once = max(self.most_at_once, len(self.memories))
        self.seeds.append(config["task"]["seed"])

    async def on_episode_end(self, result, ctx):
        del self.memories[ctx.session_id]

    async def on_observation(self, obs, ctx):
        await ctx.send_action({"actions": self.memories[ctx.session_id](None)})


@pytest.mark.parametrize(
    ("name", "config", "at_once"),
    [
        ("Mine", {}, 2),
        ("Mine", {"side_by_side": False}, 1),
        ("LeRobotModelServer", {}, 1),
        ("LeRobotModelServer", {"side_by_side": True}, 2),
    ],
)
def test_vla_evals_sessions_begin_and_end_with_their_episodes(name, config, at_once):
    server = type(name, (Sessions,), {})()
    with servers.vla_eval(server) as url:
        served = records(url, config=config, num_envs=2)
        assert (server.most_at_once, server.memories) == (at_once, {})
    assert served == records(Counter())
    assert sorted(server.seeds) == sorted(record["seed"] for record in served)


# GR00T's keys


@pytest.mark.parametrize(("horizon", "past"), [(4, [-4, -2, 0]), (3, [-7, 0]), (8, [-1])])
@pytest.mark.parametrize("num_envs", [1, 2])
def test_groot_gets_the_history_that_it_asks_for(horizon, past, num_envs):
    def from_history(states, frames):
        return network(np.ravel(states), *frames) * 9

    class Remembering:
        """In process, it sees every step."""

        def reset(self):
            self.seen = []

        def __call__(self, observation):
            step = len(self.seen)
            self.seen.append(observation)
            if step % horizon == 0:
                then = [self.seen[max(0, step + offset)] for offset in past]
                frames = [self.seen[max(0, step + offset)]["observation/wrist_image"] for offset in (-3, 0)]
                self.chunk = from_history([moment["observation/state"] for moment in then], frames)
            return self.chunk[step % horizon]

    def act(observation):
        rows = map(from_history, observation["state"]["state"], observation["video"]["wrist_image"])
        return {"action": np.array(list(rows))}

    server = Groot(
        act, video=["wrist_image"], video_steps=[-3, 0], state=["state"], state_steps=past, action=["action"]
    )
    options = {"interface": small("libero"), "execution_horizon": horizon}
    with servers.groot(server.answer) as url:
        assert records(url, num_envs=num_envs, **options) == records(Remembering(), **options)


def test_droids_flange_is_where_the_pandas_model_has_it(real):
    model = mujoco.MjModel.from_xml_path(resolve_model(real("panda"), prefer_scene=False))
    data = mujoco.MjData(model)
    for joints in np.random.default_rng(0).uniform(-2, 2, (5, 7)):
        data.qpos[:7] = joints
        mujoco.mj_kinematics(model, data)
        link = data.body("link7")
        turn = link.xmat.reshape(3, 3)
        as_client = Rotation.from_euler("XYZ", Rotation.from_matrix(turn).as_euler("xyz")).as_matrix()
        rows = (as_client @ [[0, 0, -1], [-1, 0, 0], [0, 1, 0]])[:2]
        np.testing.assert_allclose(flange_9d(joints), [*link.xpos + turn @ [0, 0, 0.107], *rows.flat], atol=1e-6)


@pytest.mark.parametrize("interface", [None, "droid"])
def test_groots_droid_actions_are_joint_positions(interface, real):
    goal = np.array([0.3, -0.2, 0.1, -1.9, 0.1, 1.7, -0.5], np.float32)
    seen = []

    def act(observation):
        seen.append(observation)
        parts = {"eef_9d": np.zeros(9), "gripper_position": [1.0], "joint_position": goal}
        return {key: np.tile(values, (1, 40, 1)) for key, values in parts.items()}

    keys = {"video": DROID_CAMERAS, "state": DROID_KEYS, "action": DROID_KEYS}
    server = Groot(act, horizon=40, video_steps=[-15, 0], **keys)
    with servers.groot(server.answer) as url, Robot(real("panda"), keyframe="home") as sim:
        chosen = interface and small(interface)
        report = unwrap(sim.run_policy(policy_provider=url, interface=chosen, n_steps=45, fast_mode=True))
        np.testing.assert_allclose([sim.get_observation()[f"joint{i}"] for i in range(1, 8)], goal, atol=0.03)
    assert (report["control_frequency"], report["action_horizon"]) == (15, 8 if interface else 15)
    assert seen[-1]["video"]["wrist_image_left"].shape[2:4] == ((24, 32) if interface else (180, 320))
    assert seen[-1]["state"]["gripper_position"] > 0.9


def test_a_libero_server_brings_its_interface():
    with servers.groot(groot_libero().answer) as url, Robot("demo_arm", keyframe="home") as sim:
        report = unwrap(sim.run_policy(policy_provider=url, n_steps=2, fast_mode=True))
    assert (report["interface"]["name"], report["control_frequency"]) == ("groot_libero", 20)


def test_options_map_keys_that_nothing_else_does():
    def policy(row):
        return network([*row["state.arm"], *row["state.hand"]])

    act = each_row(policy, {"hand": [6], "arm": slice(6), "spare": [0]})
    names = {"arm": JOINTS[:6], "hand": ["gripper"]}
    with servers.groot(Groot(act, state=names, action=["hand", "arm", "spare"]).answer) as url:
        refused(evaluate(url), "needs the state 'arm'", "base_yaw", 'state={"arm"')
        refused(evaluate(url, config={"state": names}), "needs the action 'hand'")
        refused(evaluate(url, config={"state": names | {"leg": ["elbow"]}}), "no key 'leg'")
        refused(
            evaluate(url, config={"state": names, "actions": names | {"spare": ["elbow"]}}), "one value each for elbow"
        )
        assert records(url, config={"state": names, "actions": names | {"spare": []}}) == records(own_policy)


@pytest.mark.parametrize(
    ("server", "interface", "phrases"),
    [
        (groot_so(), None, ["needs the camera 'front'", "so_follower_m100"]),
        (groot_libero(), "droid", ["needs the camera 'image'", "--interface libero"]),
        (Groot(None, state=[*POSE, "pad", "gripper"], action=[*POSE, "gripper"]), "libero", ["the state 'roll'"]),
        (Groot(None, state=DROID_KEYS, action=DROID_KEYS), "droid", ["'eef_9d'", "7 joints"]),
        (Groot(None, state=JOINTS, action=JOINTS[:6]), None, ["one value each for gripper"]),
        (Groot(None, state=JOINTS, action=JOINTS, state_steps=[0, 1]), None, ["from the future"]),
    ],
)
def test_a_groot_server_that_does_not_fit_is_refused_by_name(server, interface, phrases):
    with servers.groot(server.answer) as url:
        refused(evaluate(url, interface=interface), *phrases)


def test_a_libero_gripper_of_other_data_is_not_turned_over():
    def act(observation):
        return dict.fromkeys(LIBERO_KEYS["action"], np.full((1, 8, 1), -1.0))

    with servers.groot(Groot(act, **LIBERO_KEYS).answer) as url:
        refused(evaluate(url, interface=small("libero"), num_envs=1), "runs from 0 to 1", "option actions")


# vla-eval's specs


@pytest.mark.parametrize(
    ("declared", "interface", "phrase"),
    [
        ({"action": {"position": specs.POSITION_DELTA}}, None, "position is delta_xyz"),
        ({"action": {"position": specs.POSITION_DELTA}, "params": {"absolute_action": True}}, "libero", "absolute_xyz"),
        ({"action": {"rotation": specs.ROTATION_EULER}}, "libero", "rotation is euler_xyz"),
        ({"action": {"gripper": specs.GRIPPER_CLOSE_NEG}}, "libero", "binary_close_negative"),
        ({"action": {"gripper": specs.GRIPPER_CLOSE_POS, "position": specs.POSITION_DELTA}}, "libero", "order"),
        ({"action": {"joints": specs.DimSpec("joints", 7, "joint_positions")}}, "droid", "joint_positions"),
        ({"action": {"actions": specs.DimSpec("actions", 14, "mine")}}, None, "14 values, not 7"),
        ({"observation": {"state": specs.STATE_EEF_POS_AA_GRIP}}, None, "eef_pos3_axisangle3_gripper2"),
        ({"observation": {"state": specs.STATE_JOINT}}, "libero", "joint_positions"),
        ({"observation": {"image": specs.IMAGE_RGB}}, None, "wants 1 of the cameras"),
        ({"params": {"send_wrist_image": True}}, None, "wants 2 of the cameras"),
    ],
)
def test_declared_specs_that_do_not_fit_are_refused_by_name(declared, interface, phrase):
    options = {"interface": interface and small(interface), "n_episodes": 1}
    with servers.vla_eval(Predictor(lambda observation: np.zeros((8, 7)), **declared)) as url:
        refused(evaluate(url, **options), phrase, "check_specs=false")
        assert records(url, config={"check_specs": False}, **options)


def test_with_no_interface_an_image_goes_by_its_name_and_never_by_its_order():
    seen = []
    server = Predictor(lambda o: seen.append(o["images"]) or np.zeros(7), observation={"image": specs.IMAGE_RGB})
    with servers.vla_eval(server) as url, Robot("demo_arm") as sim:
        for name, width in (("top", 8), ("side", 16)):
            unwrap(sim.add_camera(name, position=[0.3, 0.2, 1], target=[0.3, 0, 0], width=width, height=8))
        options = {"policy_provider": url, "n_steps": 1, "fast_mode": True}
        refused(sim.run_policy(**options), "wants the images image", "top, side")
        refused(sim.run_policy(**options, policy_config={"cameras": {"image": "left"}}), "'left'")
        unwrap(sim.run_policy(**options, policy_config={"cameras": {"image": "side"}}))
    assert {name: image.shape for name, image in seen[0].items()} == {"image": (8, 16, 3)}
