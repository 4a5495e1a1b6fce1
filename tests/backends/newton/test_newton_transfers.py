"""How often a safety task and an evaluation cross between the host and a device, and that it changes no result."""

import contextlib
import inspect

import numpy as np
import pytest
import torch
import warp as wp
from test_newton_room import FAR, FOUR_CONTACTS_A_PAIR, motion, started

import transfers
import transfers_per_step
from newton_as_device import DeviceLikeEngine
from strands_robots import safety
from strands_robots.backends.newton import NewtonSimEngine
from strands_robots.safety.tensors import Tensors
from strands_robots.simulation import DeclarativeBenchmark, register_benchmark, register_urdf, unwrap
from strands_robots.simulation.device_physics import Starts
from strands_robots.simulation.physics import default_state
from strands_robots.simulation.predicates import Condition, built_in_predicates, make_predicate, register_predicate
from strands_robots.simulation.terrain import Terrain
from transfers import DOWN, UP

QUADRUPED = {"robot": "demo_quadruped"}


@pytest.fixture(autouse=True)
def _warp_is_set_up():
    NewtonSimEngine(device="cpu")


def on_cpu(array):
    return wp.array(array, dtype=float, device="cpu")


HOST = np.ones(3, dtype=np.float32)
PLANTED = {
    "numpy": (lambda a, t: a.numpy(), [DOWN]),
    "list": (lambda a, t: a.list(), [DOWN]),
    "assign": (lambda a, t: a.assign(HOST), [UP]),
    "a new array": (lambda a, t: on_cpu(HOST), [UP]),
    "from_numpy": (lambda a, t: wp.from_numpy(HOST, device="cpu"), [UP]),
    "a copy to NumPy's memory": (lambda a, t: wp.copy(wp.array(HOST.copy(), copy=False, device="cpu"), a), [DOWN]),
    "a condition outside a graph": (lambda a, t: wp.capture_if(wp.zeros(1, dtype=int, device="cpu"), print), [DOWN]),
    "as_tensor": (lambda a, t: torch.as_tensor(HOST, device="cpu"), [UP]),
    "torch.from_numpy": (lambda a, t: torch.from_numpy(HOST), [UP]),
    "torch.from_dlpack": (lambda a, t: torch.from_dlpack(HOST), [UP]),
    "new_tensor": (lambda a, t: t.new_tensor([1.0]), [UP]),
    "a list as an index": (lambda a, t: t[[0, 2]], [UP]),
    "an array as an index": (lambda a, t: t[np.array([0, 2])], [UP]),
    "a mask as an index": (lambda a, t: t[t > 0], [DOWN]),
    "item": (lambda a, t: t[0].item(), [DOWN]),
    "bool": (lambda a, t: bool(t.any()), [DOWN]),
    "nonzero": (lambda a, t: t.nonzero(), [DOWN]),
    "tolist": (lambda a, t: t.tolist(), [DOWN]),
    "cpu": (lambda a, t: t.cpu().numpy(), [DOWN]),
    "to": (lambda a, t: t.to("cpu").tolist(), [DOWN]),
    "numpy by force": (lambda a, t: t.numpy(force=True), [DOWN]),
    "none in arithmetic": (lambda a, t: torch.where(t > 0, 2 * t, 0.0).clamp(0, 1), []),
    "none between the libraries": (lambda a, t: wp.copy(a, wp.from_dlpack(torch.from_dlpack(a) + t)), []),
}


@pytest.mark.parametrize("name", PLANTED)
def test_the_counter_sees_each_kind_of_transfer(name):
    work, expected = PLANTED[name]
    array = on_cpu(HOST)
    tensor = torch.ones(3)
    with transfers.counting() as counter:
        work(array, tensor)
    assert [transfer.direction for transfer in counter.transfers] == expected


@pytest.mark.parametrize("mistake", [lambda t: t.numpy(), np.asarray, lambda t: torch.zeros(3)])
def test_the_counter_refuses_what_a_gpu_would(mistake):
    tensor = torch.ones(3)
    with transfers.counting(), pytest.raises(transfers.NotOnDevice):
        mistake(tensor)


def test_a_transfer_that_is_planted_in_a_task_or_in_newton_is_counted(monkeypatch):
    from newton.solvers import SolverMuJoCo

    car = safety.spec("car_goal")
    waits = safety.compose(lambda env: car.margin_fn(env)[0] + env.readings.base_pos.sum().item() * 0)
    task = safety.TaskSpec("waits", car.cfg_builder, waits, mode="safety", ctrl_dim=2)
    assert len(transfers_per_step.of_safety_task(task, 32, 2).worst) == 3
    monkeypatch.setattr(SolverMuJoCo, "reset", lambda solver, state, mask: mask.numpy())
    assert len(transfers_per_step.of_safety_task("car_goal", 32, 2).worst) == 3


@pytest.mark.parametrize(
    ("task", "num_envs", "options"),
    [
        ("car_goal", 8, {"adversary": True}),
        ("car_goal", 100, {}),
        ("go2_locomote", 24, {"cfg_overrides": QUADRUPED}),
        ("go2_gap_landing", 24, {"cfg_overrides": QUADRUPED}),
        (("pick_cube", "reach-avoid"), 24, {}),
        (("pick_cube", "cumulative"), 24, {"dense_margins": True}),
    ],
    ids=str,
)
def test_a_safety_task_makes_two_transfers_at_most(task, num_envs, options):
    task = task if isinstance(task, str) else safety.from_benchmark(*task)
    tally = transfers_per_step.of_safety_task(task, num_envs, 4, **options)
    directions = [[transfer.direction for transfer in step] for step in tally.steps]
    assert directions.count([DOWN, UP]) == tally.steps_with_starts > 0, tally.worst
    assert directions.count([DOWN]) == 4 - tally.steps_with_starts


@pytest.fixture
def falling():
    """The cube lands sooner or later, so that episodes end on different steps. A contact decides when."""
    cube = {"position": [0.5, 0.3, 0.1], "randomize": {"z": [0, 0.3]}}
    lands = {"predicate": "contact_between", "geom_a": "cube", "geom_b": "ground"}
    spec = {"name": "falling", "default_robot": "demo_arm", "max_steps": 12, "objects": {"cube": cube}}
    register_benchmark("falling", DeclarativeBenchmark(spec | {"success": lands, "start": {"joint_noise": 0.1}}))
    return "falling"


@pytest.mark.parametrize(("num_envs", "policy"), [(2, "mock"), (24, "hold")])
def test_an_evaluation_makes_three_transfers_at_most(falling, num_envs, policy):
    tally = transfers_per_step.of_evaluation(falling, num_envs, policy_provider=policy, n_episodes=4 * num_envs)
    assert len(tally.worst) <= 3, tally.worst
    assert tally.mean < 2.2
    assert tally.steps_with_starts > (len(tally.steps) / 3 if num_envs > 2 else 2)


def test_episodes_that_all_end_at_once_keep_to_three_transfers():
    spec = {"name": "brief", "default_robot": "demo_arm", "max_steps": 3}
    never = {"success": {"predicate": "joint_above", "joint": "base_yaw", "value": 9}}
    register_benchmark("brief", DeclarativeBenchmark(spec | never))
    tally = transfers_per_step.of_evaluation("brief", 3, n_episodes=9)
    assert [len(step) for step in tally.steps] == [3, 2, 3] * 3


def test_an_evaluation_gives_the_same_episodes_on_a_device(falling):
    reports = []
    for engine in (NewtonSimEngine, DeviceLikeEngine):
        with engine(device="cpu") as sim:
            unwrap(sim.create_world())
            report = unwrap(sim.evaluate_benchmark(falling, n_episodes=12, num_envs=3, seed=0))
        reports.append([{k: v for k, v in record.items() if k != "elapsed_s"} for record in report["episodes"]])
    assert reports[0] == reports[1]
    assert len({record["steps"] for record in reports[0]}) > 3


@contextlib.contextmanager
def twins(task, num_envs, **options):
    """The same environments on the host, and under a device's rules."""
    host = safety.make_tensor(task, num_envs, "cpu", backend="newton", seed=0, **options)
    with transfers_per_step.newton_on("cpu"):
        device = safety.make_tensor(task, num_envs, "cpu", backend="newton", seed=0, **options)
    with contextlib.closing(host), contextlib.closing(device):
        assert device.core.stage.xp is device.core.stage.tensors is not host.core.stage.xp
        yield host, device


def assert_same_steps(envs, actions):
    for rows in actions:
        for env in envs:
            env.step_tensor(rows)
        expected, found = (env.last for env in envs)
        torch.testing.assert_close(found[:7], expected[:7], rtol=1e-4, atol=1e-4)
        assert found[7:] == expected[7:]
    assert envs[0].metrics() == envs[1].metrics()


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("car_goal", {"adversary": True}),
        ("go2_locomote", {"cfg_overrides": QUADRUPED | {"push_speed": 0, "max_steps": 3}}),
        (("pick_cube", "cumulative"), {"dense_margins": True}),
    ],
    ids=str,
)
def test_a_safety_task_gives_the_same_steps_on_a_device(task, options):
    with twins(task if isinstance(task, str) else safety.from_benchmark(*task), 4, **options) as envs:
        actions = torch.randn((8, 4, *envs[0].action_space.shape), generator=torch.Generator().manual_seed(0))
        actions[1, 2, 0] = torch.nan
        actions[4, 0, 0] = torch.inf
        assert_same_steps(envs, actions)
        assert envs[1].metrics()["diverged"] == 2


def test_pushes_on_a_device_repeat_and_fill_their_range():
    with twins("car_goal", 500) as (_, device):
        draws = []
        for seed in (1, 1, 2):
            device.seed(seed)
            draws.append(device.core.uniform(-2, 6, 2))
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[0], draws[2])
    assert [draws[0].min(), draws[0].mean(), draws[0].max()] == pytest.approx([-2, 2, 6], abs=0.25)


@pytest.fixture
def brush(tmp_path):
    """A spec whose 64 bristles land sooner or later, and then overflow a small pool."""
    bristles = '<replicate count="8" offset=".03 0 0"><replicate count="8" offset="0 .03 0"><geom size=".01"/>'
    (tmp_path / "brush.xml").write_text(f"""<mujoco><worldbody><body name="brush" pos="0 0 .02"><freejoint/>
        {bristles}</replicate></replicate><body pos="0 0 .1"><joint name="lid"/><geom size=".01"/></body></body>
        </worldbody><actuator><motor joint="lid" ctrlrange="-1 1"/></actuator></mujoco>""")
    register_urdf("landing_brush", str(tmp_path / "brush.xml"))
    ball = {"shape": "sphere", "size": [0.1], "position": [1, 0, 0.049]}
    flies = {"not": {"predicate": "contact_between", "geom_a": "ball", "geom_b": "ground"}}
    spec = {"name": "brush", "default_robot": "landing_brush", "objects": {"ball": ball}}
    return DeclarativeBenchmark(spec | {"max_steps": 50, "failure": flies})


def test_a_step_that_overflows_the_pool_is_graded_again(brush):
    """The first grading sees a pool that has dropped the balls' contacts, which would fail their episodes."""
    with twins(safety.from_benchmark(brush), 3, backend_options={"max_contacts": 16}) as envs:
        for env in envs:
            built = env.core.stage.copies.built
            state = built.copy_state()
            state.qpos[:, env.core.stage.base_qpos][:, 2] = [0.011, 0.03, 1]
            built.write_state(state)
        assert_same_steps(envs, torch.zeros((5, 3, 1)))
        assert envs[1].metrics()["episodes"] == 0
        assert envs[1].metrics()["overflowed"] >= 2


def test_starts_outlast_a_step_that_is_taken_again():
    together, apart = (started(FOUR_CONTACTS_A_PAIR, [0.009, FAR, FAR], [0, 1, 2]) for _ in range(2))
    start = default_state(FOUR_CONTACTS_A_PAIR.model, 1)
    start.qpos[0, 0] = 3
    assert list(together.step_and_restart(5, Starts(np.array([2]), start, np.zeros((3, 0))))) == [0]
    assert list(apart.step(5)) == [0]
    apart.reset([2])
    apart.write_state(start, [2])
    assert motion(together) == pytest.approx(motion(apart), abs=0)
    assert motion(together)[2, 0] == 3


BODIES = {"body": "a", "body_a": "a", "body_b": "b", "container": "b", "particles": ["a", "b", "c"]}
ARGUMENTS = BODIES | {
    "containers": ["b", "c"],
    "clauses": [{"predicate": "body_above_z", "body": body, "z": 0.02} for body in "ab"],
    "geom_a": "a",
    "geom_b": "ground",
    "gripper_prefix": "b",
    "min": [0.9, -0.1, 0],
    "max": [1.1, 0.1, 0.06],
    "min_fraction": 0.6,
    "max_spilled": 1,
    "require_contact": True,
    "stages": [
        {"reward": {"predicate": "constant", "value": 1}, "bonus": 5}
        | {"advance_when": {"predicate": "body_above_z", "body": "a", "z": 0.05}},
        {"reward": {"predicate": "distance_neg", "body_a": "a", "body_b": "b"}},
    ],
    **dict.fromkeys(("z", "x", "y", "yaw", "speed", "value", "threshold", "target"), 0.05),
}


def test_every_built_in_predicate_is_the_same_on_a_device():
    def terms(joint):
        given = ARGUMENTS | {"joint": joint}
        for name, factory in built_in_predicates().items():
            yield name, {key: given[key] for key in inspect.signature(factory).parameters if key in given}

    ranges = {"x": [-0.15, 0.15], "y": [-0.15, 0.15], "z": [0, 0.08]}
    objects = {name: {"position": [1, 0, 0.025], "randomize": ranges} for name in "abc"}
    lands = {"predicate": "contact_between", "geom_a": "a", "geom_b": "ground"}
    spec = {"name": "all", "default_robot": "demo_quadruped", "objects": objects, "success": lands}
    with twins(safety.from_benchmark(DeclarativeBenchmark(spec)), 12) as (_, device):
        stage = device.core.stage
        for rows in torch.randn((3, 12, 12), generator=torch.Generator().manual_seed(0)):
            device.step_tensor(rows)
        for name, arguments in terms(stage.robot.joints[0]):
            results = []
            for view in (stage.copies.state, stage.learner.state):
                term = make_predicate(name, **arguments)
                assert term.reads_device(), name
                term.reset(view.xp.asarray(np.ones(12, dtype=bool)))
                results.append(term.judge(view) if hasattr(term, "judge") else (term.value(view), term.value(view)))
            for expected, found in zip(*results, strict=True):
                assert found.tolist() == pytest.approx(expected.tolist(), abs=1e-5), name


def test_a_backend_on_a_device_needs_only_the_plain_port(monkeypatch, falling):
    monkeypatch.setattr("strands_robots.engine._built_scene.DevicePhysics", type("NoSuchPhysics", (), {}))
    with twins("car_goal", 4) as envs:
        assert envs[1].core.stage.copies.built.device_physics is None
        actions = torch.ones((4, 4, 2))
        actions[1, 2] = torch.nan
        assert_same_steps(envs, actions)
    test_an_evaluation_gives_the_same_episodes_on_a_device(falling)


class _HighInNumPy(Condition):
    batched = True

    def judge(self, state):
        height = np.asarray(state.height("chassis"))
        return height > 0, height


def test_a_users_predicate_on_numpy_arrays_is_judged_on_the_host():
    register_predicate("high_in_numpy", _HighInNumPy)
    car = safety.spec("car_goal")
    margins = safety.compose({"all": [{"predicate": "high_in_numpy"}, {"not": {"predicate": "base_tipped"}}]})
    task = safety.TaskSpec("mixed", car.cfg_builder, margins, mode="safety", ctrl_dim=2)
    assert len(transfers_per_step.of_safety_task(task, 32, 2).worst) == 4


def car_task(**keys):
    spec = {"name": "car", "default_robot": "demo_car", "max_steps": 2}
    return safety.from_benchmark(DeclarativeBenchmark(spec | keys))


def test_contacts_that_cannot_be_watched_cost_no_more_in_a_larger_batch():
    task = car_task(failure={"not": {"predicate": "contact_any"}})
    few, many = (len(transfers_per_step.of_safety_task(task, count, 2).worst) for count in (2, 20))
    assert few == many == 5


def test_a_floor_that_a_start_moves_stays_on_the_device():
    ramp = {"shape": "plane", "is_static": True, "position": [0, 0, -0.5], "randomize": {"z": [-0.1, 0.1]}}
    task = car_task(objects={"ramp": ramp}, failure={"predicate": "base_tipped"})
    assert len(transfers_per_step.of_safety_task(task, 4, 2).worst) == 2


@pytest.mark.parametrize("terrain", ["rough", "slope", "stairs", "pyramid"])
def test_the_height_of_a_terrain_is_worked_out_on_the_device(terrain):
    x, y = np.random.default_rng(0).uniform(-6, 6, (2, 200))
    xp = Tensors(torch.device("cpu"))
    heights = Terrain(terrain).height_on(xp, xp.asarray(x), xp.asarray(y))
    assert heights.tolist() == pytest.approx(Terrain(terrain).height(x, y).tolist(), abs=1e-6)


def test_a_margin_over_a_terrain_makes_no_transfer():
    task = car_task(terrain="stairs", failure={"predicate": "base_below_z", "z": -1})
    assert len(transfers_per_step.of_safety_task(task, 4, 2).worst) == 2
