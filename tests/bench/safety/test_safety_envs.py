import contextlib
import dataclasses
import math

import numpy as np
import pytest

from helpers import mjcf
from strands_robots import safety
from strands_robots.cli import main
from strands_robots.simulation import DeclarativeBenchmark, Robot, register_urdf, resolve_model, unwrap
from strands_robots.simulation.benchmark import find_benchmark

pytestmark = pytest.mark.needs("stable_baselines3")

TASKS = [task for task in safety.list_tasks() if "digit" not in task]


@pytest.fixture
def make():
    with contextlib.ExitStack() as stack:
        yield lambda *a, tensor=False, **k: stack.enter_context(
            contextlib.closing((safety.make_tensor if tensor else safety.make_numpy)(*a, **{"seed": 0} | k))
        )


def idle(env):
    return np.zeros((env.num_envs, *env.action_space.shape), np.float32)


def move(env, index, position=None, quaternion=None, velocity=None):
    """Puts one environment's base somewhere."""
    stage = env.core.stage
    state = stage.copies.built.copy_state()
    pose = state.qpos[index, stage.base_qpos]
    for part, values in (
        (pose[:3], position),
        (pose[3:], quaternion),
        (state.qvel[index, stage.base_qvel][:3], velocity),
    ):
        if values is not None:
            part[:] = values
    stage.copies.built.write_state(state)


def disc(env, index, which):
    return env.core.readings.body_pos[index, which].tolist()


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
@pytest.mark.parametrize("task", TASKS)
def test_a_task_starts_safe_and_fails_in_its_failure_set(real, make, backend, task):
    if task != "car_goal":
        real(task.partition("_")[0])
    env = make(task, 3, backend=backend, dense_margins=True, cfg_overrides={"play": True})
    assert env.observation_space.contains(env.reset()[0])
    for _ in range(3):
        _, _, dones, infos = env.step(idle(env))
        assert (dones.any(), min(info["g_x"] for info in infos) > 0) == (False, True)
    if task == "car_goal":
        move(env, 1, disc(env, 1, 2))
    else:
        move(env, 1, quaternion=[math.cos(0.7), math.sin(0.7), 0, 0])
    _, _, dones, infos = env.step(idle(env))
    assert (dones.tolist(), infos[1]["g_x"] <= -0.1, "diverged" in infos[1]) == ([False, True, False], True, False)
    assert env.metrics()["failure_rate"] == 1


def test_digit_says_how_to_register_a_model(real, make):
    with pytest.raises(ValueError, match=r"register_urdf\('digit'"):
        make("digit_stabilize_avoid", 2)
    register_urdf("digit", resolve_model(real("go2"), prefer_scene=False))  # torque motors, as Digit has
    env = make("digit_stabilize_avoid", 2, cfg_overrides={"push_speed": 0})
    assert min(env.step(idle(env))[1].min() for _ in range(50)) > 0.3


@pytest.mark.parametrize("tensor", [False, True])
def test_margins_and_the_last_observation_are_from_before_the_restart(make, tensor):
    """One car is just inside an obstacle, and one on its goal."""
    env = make("car_goal", 3, tensor=tensor, end_criterion="reach-avoid", cfg_overrides={"play": True})
    env.reset()
    goal = disc(env, 1, 0)
    (x, y, z) = disc(env, 0, 1)
    far = math.dist(disc(env, 0, 0), (x - 0.295, y, z))
    move(env, 0, [x - 0.295, y, z])
    move(env, 1, goal)
    observations, g, dones, infos = env.step(idle(env))
    assert (dones.tolist(), [info.get("TimeLimit.truncated") for info in infos]) == (
        [True, True, False],
        [False, False, None],
    )
    assert (float(g[0]), float(g[1]) > 0) == (pytest.approx(-0.1), True)
    assert [info["l_x"] for info in infos[:2]] == pytest.approx([(0.25 - far) / 3, 1], abs=1e-3)
    assert [2 * infos[0]["terminal_observation"][1], infos[1]["terminal_observation"][0]] == pytest.approx(
        [0.295, 0], abs=2e-3
    )
    assert float(observations[:, :2].min()) > 0.35
    assert {key: env.metrics()[key] for key in ("reach_rate", "failure_rate")} == {
        "reach_rate": 0.5,
        "failure_rate": 0.5,
    }


def test_end_criteria_and_the_tensor_contract(make):
    import torch
    from stable_baselines3.common.vec_env import VecEnv

    for criterion, ends in (("failure", [True, False]), ("timeout", [False, False])):
        env = make("car_goal", 2, tensor=True, end_criterion=criterion, cfg_overrides={"play": True})
        assert (isinstance(env, VecEnv), env.is_tensor_env, env.reset().device) == (True, True, env.device)
        move(env, 0, disc(env, 0, 1))
        move(env, 1, disc(env, 1, 0))
        _, g, dones, timeouts, reach = env.step_tensor(torch.zeros(2, 2))
        assert (dones.tolist(), bool(timeouts.any()), float(g[0]), float(reach[1])) == (
            ends,
            False,
            pytest.approx(-1, abs=0.01),
            1,
        )
    flags = [env.step_tensor(torch.zeros(2, 2))[2:4] for _ in range(149)]
    assert [i for i, (dones, timeouts) in enumerate(flags) if dones.any() or timeouts.any()] == [148]
    assert bool(flags[-1][1].all())


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_a_diverged_environment_fails_alone(make, backend):
    envs = [make("car_goal", 3, backend=backend, end_criterion="timeout") for _ in range(2)]
    actions = idle(envs[0]) + 0.5
    calm = [envs[0].step(actions)[0] for _ in range(2)]
    move(envs[1], 0, velocity=[1e30, 0, 0])
    observations, g, dones, infos = envs[1].step(actions * [[1], [math.nan], [1]])
    assert (dones.tolist(), ["diverged" in info for info in infos], g[:2].max() <= -0.1) == (
        [True, True, False],
    ) * 2 + (True,)
    assert (np.isfinite(observations).all(), envs[1].metrics()["diverged"]) == (True, 2)
    assert np.array([observations[2], envs[1].step(actions)[0][2]]) == pytest.approx(np.array(calm)[:, 2], abs=1e-5)


def test_running_out_of_room_for_contacts_is_a_timeout_and_no_failure(make, tmp_path, caplog):
    bristles = '<replicate count="8" offset=".03 0 0"><replicate count="8" offset="0 .03 0"><geom size=".01"/>'
    (tmp_path / "brush.xml").write_text(f"""<mujoco><worldbody><body name="brush" pos="0 0 1"><freejoint/>
        {bristles}</replicate></replicate><body pos="0 0 .1"><joint name="lid"/><geom size=".01"/></body></body>
        </worldbody><actuator><motor joint="lid" ctrlrange="-1 1"/></actuator></mujoco>""")
    register_urdf("falling_brush", str(tmp_path / "brush.xml"))
    below = {"predicate": "body_below_z", "body": "brush", "z": -1}
    spec = {"name": "brush", "default_robot": "falling_brush", "max_steps": 50, "failure": below}
    task = safety.from_benchmark(DeclarativeBenchmark.from_dict(spec), "safety")
    for options, is_cut_short in (({"max_contacts": 16}, True), ({}, False)):
        env = make(task, 2, backend="newton", backend_options=options)
        move(env, 0, position=[0, 0, 0.011])
        move(env, 1, position=[0, 0, 1])
        _, g, dones, infos = env.step(idle(env))
        assert dones.tolist() == ["overflowed" in info for info in infos] == [is_cut_short, False]
        assert infos[0].get("TimeLimit.truncated", False) == is_cut_short
        assert g.min() > 1
        assert env.metrics() == {"episodes": 0, "diverged": 0} | ({"overflowed": 1} if is_cut_short else {})
    assert "max_contacts" in caplog.text


@pytest.mark.parametrize(
    "choice",
    [{"backend": "mujoco:timestep=0.004"}, {"backend": "mujoco:timestep=0.01", "backend_options": {"timestep": 0.004}}],
)
def test_the_engine_takes_options(make, choice):
    assert make("car_goal", 2, **choice).core.stage.sim.physics_timestep() == 0.004
    with safety.BenchmarkEnv("reach", **choice) as env:
        assert env.sim.physics_timestep() == 0.004


def test_an_option_that_the_engine_lacks_is_refused_by_name(make, scratch, capsys):
    with pytest.raises(ValueError, match="max_contacts"):
        make("car_goal", 2, backend_options={"max_contacts": 16})
    assert main(["train", "car_goal", "--backend", "newton:max_contacts=0"]) == 1
    assert "max_contacts must be" in capsys.readouterr().err


def test_a_wrench_is_at_full_strength_in_the_adversarys_direction_and_can_be_changed(real, make):
    real("go2")
    env = make("go2_stabilize", 4, adversary=True, cfg_overrides={"start_speed": 0}, force_max=100)
    for i in range(4):
        move(env, i, [0, 0, 5])
    actions = idle(env)
    actions[1:, 12:] = [[1, 1, 0], [0.01, 0, 0], [0, -1, 0]]
    masses = env.core.stage.layout.model.body_mass

    def forces():
        """From the change in each robot's momentum in 0.1 s, less that of the one which only falls."""
        before = masses @ env.core.stage.copies.built.velocities()[0]
        for _ in range(5):
            env.step(actions)
        change = masses @ env.core.stage.copies.built.velocities()[0] - before
        return (change[1:] - change[0]) / 0.1

    directions = np.array([[math.sqrt(0.5), math.sqrt(0.5), 0], [1, 0, 0], [0, -1, 0]])
    assert forces() == pytest.approx(100 * directions, abs=1)
    env.force_max = 40
    env.force_scale = 0.5
    env.set_attr("force_scale", 2, indices=[2])
    env.force_scale[3] = 0
    assert (env.get_attr("force_scale"), env.get_attr("force_max", 0)) == ([0.5, 0.5, 2, 0], [40])
    assert forces() == pytest.approx([[20], [80], [0]] * directions, abs=1)


@pytest.mark.parametrize(("frame", "direction"), [("world", [1, 0, 0]), ("base", [0, 1, 0])])
def test_a_wrench_can_be_given_in_the_bases_frame(make, frame, direction):
    env = make("car_goal", 1, adversary=True, dstb_frame=frame, force_max=4, cfg_overrides={"play": True})
    move(env, 0, [0, 0, 5], [math.sqrt(0.5), 0, 0, math.sqrt(0.5)])
    env.core.read()
    env.step(np.array([[0, 0, 1, 0, 0]]))
    velocity = env.core.arrays.base_lin_vel[0]
    assert velocity[:2] == pytest.approx(0.1 * 4 / env.core.stage.mass * np.array(direction[:2]), abs=0.005)
    with pytest.raises(ValueError, match="no floating base"):
        make(safety.from_benchmark("reach", "cumulative"), 1, dstb_frame="base")


@pytest.mark.parametrize(
    ("name", "value"),
    [("force_max", -1), ("force_max", math.nan), *[("force_scale", bad) for bad in (-1, math.inf, [1, 1], "1", None)]],
)
def test_a_force_that_makes_no_sense_is_refused_and_changes_nothing(make, name, value):
    env = make("car_goal", 3, adversary=True, force_max=5)
    with pytest.raises(ValueError, match=name):
        setattr(env, name, value)
    with pytest.raises(ValueError, match="share force_max"):
        env.set_attr("force_max", 1, indices=0)
    assert (env.force_max, env.force_scale.tolist()) == (5, [1, 1, 1])


def test_an_action_disturbance_is_added_after_the_gain(make):
    nudged = make("car_goal", 1, adversary=True, dstb_mode="action")
    plain = make("car_goal", 1)
    assert nudged.step(np.array([[0.5, 0.5, 1, -1]]))[0] == pytest.approx(plain.step(np.array([[0.75, 0.25]]))[0])
    options = {"adversary": True, "dstb_mode": "action", "cfg_overrides": {"robot": "demo_quadruped"}}
    legged = make("go2_stabilize", 1, ctrl_gain=2, dstb_gain=0.4, **options)
    legged.step(np.array([[0.25] * 12 + [-1] * 12]))
    stage = legged.core.stage
    assert stage.learner.controls[0] - stage.home_controls == pytest.approx([0.25 * (2 * 0.25 - 0.4)] * 12, abs=1e-6)


def test_obs_key_chooses_a_group(make):
    task = safety.spec("car_goal")
    groups = {"wheels": lambda readings: [readings.joint_vel]}
    task = dataclasses.replace(
        task,
        cfg_builder=lambda play, build=task.cfg_builder: dataclasses.replace(build(play), observation_groups=groups),
    )
    own, actor, wheels, critic = (make(task, 2, obs_key=key) for key in (None, "actor", "wheels", "critic"))
    assert own.reset().tolist() == actor.reset().tolist()
    assert wheels.reset() == pytest.approx(own.core.arrays.joint_vel)
    assert critic.reset()[:, 4:7] == pytest.approx(own.core.arrays.base_pos)
    assert (wheels.observation_space.shape, critic.observation_space.shape) == ((2,), (48,))
    with pytest.raises(ValueError, match="wheels"):
        make(task, 2, obs_key="whels")


def test_render_shows_an_environment_and_changes_no_episode(make):
    plain = make("car_goal", 2)
    env = make("car_goal", 2, render_mode="rgb_array")
    pictures = []
    for _ in range(3):
        pictures.append(env.render())
        assert env.step(idle(env) + 1)[0].tolist() == plain.step(idle(env) + 1)[0].tolist()
    first, second = env.get_images()
    assert (first.shape, first.dtype, env.metadata["render_fps"]) == ((480, 640, 3), np.uint8, 10)
    assert np.array_equal(first, env.render())
    assert not np.array_equal(first, second)
    assert not np.array_equal(first, pictures[0])
    assert plain.render() is None
    with pytest.raises(ValueError, match="rgb_array"):
        make("car_goal", 2, render_mode="human")


def test_a_robot_with_no_actuators_is_refused(make, tmp_path):
    file = mjcf(
        tmp_path, '<body pos="0 0 1"><freejoint/><geom size=".1"/><body><joint/><geom size=".1"/></body></body>'
    )
    for task in ("g1_stabilize_avoid", "go2_stabilize", "go2_gap_chain"):
        with pytest.raises(ValueError, match="has no actuators"):
            make(task, 2, cfg_overrides={"robot": str(file)})


@pytest.mark.parametrize("task", ["go2_stabilize", "go2_locomote", "go2_gap_chain"])
def test_a_legged_task_frees_the_base_of_a_urdf_and_takes_its_number_of_actuators(make, tmp_path, task):
    link = '<link name="{}"><collision><geometry><sphere radius="0.1"/></geometry></collision></link>'
    joint = """<joint name="hip" type="revolute"><parent link="trunk"/><child link="leg"/><origin xyz="0 0 -0.2"/>
        <limit lower="-1" upper="1" effort="10" velocity="10"/></joint>"""
    file = tmp_path / "hopper.urdf"
    file.write_text(f'<robot name="hopper">{link.format("trunk")}{link.format("leg")}{joint}</robot>')
    env = make(task, 2, cfg_overrides={"robot": str(file)})
    assert (env.action_space.shape, env.core.arrays.base_pos.shape) == ((1,), (2, 3))


@pytest.mark.parametrize("backend", ["mujoco", "newton"])
def test_gaps_are_real_and_widen_with_success(real, make, backend):
    real("go2")
    env = make(
        "go2_gap_crossing",
        2,
        backend=backend,
        end_criterion="reach-avoid",
        cfg_overrides={"min_gap": 1, "max_gap": 1.9},
    )
    move(env, 0, [0.5, 0, 1.27])
    move(env, 1, [2, 0, 1.27])
    outcomes = [env.step(idle(env))[1:3] for _ in range(15)]
    assert [[bool(g[i] > 0) for g, dones in outcomes if dones[i]] for i in range(2)] == [[False], [True]]
    assert [disc(env, i, 1)[0] - 1 for i in range(2)] == pytest.approx([1.0, 1.1])
    assert (env.metrics()["curriculum/mean_level"], env.metrics()["curriculum/max_level"]) == (0.5, 1)


def test_a_benchmark_is_a_task(make):
    spec = find_benchmark("go2_walk_forward").spec | {"default_robot": "demo_quadruped", "start": {"keyframe": "home"}}
    benchmark = DeclarativeBenchmark(spec)
    sim = Robot("demo_quadruped", keyframe="home")
    margins, dense = (
        make(safety.from_benchmark(benchmark, mode), 2, dense_margins=True) for mode in (None, "cumulative")
    )
    for _ in range(3):
        unwrap(sim.send_action([0] * 12, n_substeps=10))
        (_, g, _, infos), (_, reward, _, probed) = (env.step(idle(env)) for env in (margins, dense))
        assert [g[1], probed[1]["g_x"]] == pytest.approx([-benchmark.failure.margin(sim)] * 2, abs=1e-5)
        assert infos[1]["l_x"] == pytest.approx(benchmark.success.margin(sim), abs=1e-5)
        assert reward[1] == pytest.approx(benchmark.on_step(sim, {}, None).reward, abs=1e-5)


def test_clauses_are_clamped_and_keep_their_boundaries(make):
    env = make(safety.from_benchmark("pick_cube"), 2)
    assert len({float(x) for x in env.core.readings.body_pos[:, 0, 0]}) == 2
    above = {"predicate": "body_above_z", "body": "cube"}
    g, reach = safety.compose(above | {"z": -5}, above | {"z": float(env.core.view.height("cube")[0])})(env.core)
    assert (g.tolist(), -1e-3 < float(reach[0]) < 0) == ([3, 3], True)
    assert safety.avoid_only(safety.compose(above | {"z": 5}, above | {"z": 5}))(env.core)[1].tolist() == [0, 0]


def test_the_cars_margins_agree_with_its_benchmark(make):
    env = make("car_goal", 256, end_criterion="timeout")
    benchmark = find_benchmark("car_goal")
    for i in range(256):
        move(env, i, np.add(disc(env, i, i % 4), [0.2 + 0.15 * i / 256, 0, 0]))
    _, g, _, infos = env.step(idle(env))
    for clause, inside in ((benchmark.failure, g < 0), (benchmark.success, [info["l_x"] >= 0 for info in infos])):
        assert clause.judge(env.core.view)[0].tolist() == list(inside)
        assert any(inside)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("pick_cube", {}),
        ("car_goal", {}),
        ("go2_turn_left", {"robot": "demo_quadruped"}),
        ("reach", {"backend": "newton"}),
    ],
)
def test_a_benchmark_passes_check_env(name, options):
    from gymnasium.utils.env_checker import check_env

    with safety.BenchmarkEnv(name, **options) as env:
        check_env(env)


def test_gymnasium_observes_an_objects_joint(tmp_path):
    mjcf(tmp_path, '<body pos="0 0 1"><joint name="lift" type="slide"/><geom size=".1"/></body>')
    spec = "default_robot: demo_arm\nobjects: {it: {model_path: model.xml, position: [2, 0, 0]}}\n"
    (tmp_path / "t.yaml").write_text(spec + "start: {joints: {it/lift: 0.25}}")
    with safety.BenchmarkEnv(str(tmp_path / "t.yaml")) as env:
        assert env.reset(seed=0)[0][-1] == 0.25
        assert env.step(np.zeros(7))[0][-1] == pytest.approx(0.25 - 9.81 * 0.02**2 / 2, abs=3e-4)


def test_a_gymnasium_episode_is_the_evaluations():
    [record] = unwrap(Robot("demo_car").evaluate_benchmark("car_goal", policy_object=lambda _: [20.0, 20.0], seed=3))[
        "episodes"
    ]
    with safety.BenchmarkEnv("car_goal") as env:
        env.reset(seed=record["seed"])
        steps = [env.step([1, 1]) for _ in range(record["steps"])]
    assert sum(step[1] for step in steps) == pytest.approx(record["cumulative_reward"])
    assert (any(steps[-1][2:4]), steps[-1][4]["is_failure"]) == (True, record["failure"])


def test_a_step_wakes_none_of_torchs_threads_and_leaves_their_number(make):
    import torch

    env = make("car_goal", 2)
    before = torch.get_num_threads()
    seen = []
    env.core.cfg.events["look"] = lambda _: seen.append(torch.get_num_threads())
    torch.set_num_threads(3)
    try:
        env.reset()
        env.step(idle(env))
        assert (seen, torch.get_num_threads()) == ([1], 3)
    finally:
        torch.set_num_threads(before)


def test_one_action_is_mapped_as_a_batch_of_them_is():
    from strands_robots.gym.action_map import ActionMap, SingleActionMap

    batch = ActionMap(np.array([-2.0, 0.0, 1.0]), np.array([0.5, 0.0, 2.0]), np.array([1.0, 3.0, 2.0]))
    single = SingleActionMap("abc", batch)
    actions = np.random.default_rng(0).uniform(-1.5, 1.5, (50, 3))
    assert [list(single.controls(action).values()) for action in actions] == batch.controls(actions).tolist()
    assert single.controls([-1, 0.5, 1]) == {"a": -2, "b": 1.5, "c": 2}
