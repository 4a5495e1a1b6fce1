"""All worlds share one pool of contacts, and none may suffer for another."""

import mujoco
import numpy as np
import pytest
import warp as wp

from newton_as_device import DeviceLikeEngine
from strands_robots.simulation import create_simulation
from strands_robots.simulation.physics import OutOfRoom, Part, Scene, State, default_state

ROOM = 16
FAR = 5.0


def scene_with(heap, options=""):
    """A ball that rolls on the floor, and a body of many geoms that starts far above it."""
    spec = mujoco.MjSpec.from_string(f"""<mujoco><option {options}/><worldbody><geom type="plane" size="9 9 1"/>
        <body pos="0 0 {FAR}"><freejoint/>{heap}</body>
        <body pos="-1 0 .0495"><freejoint/><geom size=".05"/></body></worldbody></mujoco>""")
    return Scene(spec, spec.compile(), watched=((Part("body", 1), None), (Part("body", 2), None)))


def grid(count, geom):
    return f"""<replicate count="{count}" offset=".2 0 0"><replicate count="{count}" offset="0 .2 0">
        <geom {geom}/></replicate></replicate>"""


BOXES = 'type="box" size=".05 .05 .01"'
FOUR_CONTACTS_A_PAIR = scene_with(grid(4, BOXES))
MANY_PAIRS = scene_with(grid(8, BOXES))


def started(scene, heights, speeds):
    """A world for each height of the heap and speed of the ball, on a GPU or else under its rules."""
    engine = create_simulation("newton", max_contacts=ROOM)
    if engine.device == "cpu":
        engine = DeviceLikeEngine(max_contacts=ROOM)
    physics = engine.build_physics(scene, len(heights))
    state = default_state(scene.model, len(heights))
    state.qpos[:, 2] = heights
    state.qvel[:, 6] = speeds
    physics.write_state(state)
    return physics


def motion(physics):
    return np.hstack([physics.to_numpy(array) for array in physics.read_state()[:2]])


@pytest.mark.parametrize(
    ("scene", "height"),
    [
        pytest.param(FOUR_CONTACTS_A_PAIR, 0.009, id="contacts"),
        pytest.param(FOUR_CONTACTS_A_PAIR, 0.011, id="contacts in mid-call"),
        pytest.param(scene_with(grid(4, BOXES), 'integrator="RK4"'), 0.011, id="contacts in a stage of RK4"),
        pytest.param(MANY_PAIRS, 0.03, id="pairs that are only near"),
    ],
)
def test_a_world_that_overflows_the_pool_fails_alone(scene, height, capfd):
    together = started(scene, [height, FAR, FAR], [0, 1, 2])
    before = motion(together)
    for _ in range(2):
        faults = together.step(20)
        assert list(faults) == [0]
        assert isinstance(faults[0], OutOfRoom)
    assert motion(together)[0] == pytest.approx(before[0], abs=0)
    alone = started(scene, [FAR], [0])
    for world in (1, 2):
        alone.reset()
        alone.write_state(State(before[world, None, :14], before[world, None, 14:], *default_state(scene.model, 1)[2:]))
        assert not alone.step(40)
        assert motion(together)[world] == pytest.approx(motion(alone)[0], abs=1e-5)
    assert abs(motion(together)[1, -2]) > 5, "the floor has spun the ball up"
    assert capfd.readouterr().out == ""


def test_a_world_that_overflowed_collides_again():
    physics = started(FOUR_CONTACTS_A_PAIR, [0.009, 0.009, FAR], [1, 1, 1])
    assert list(physics.step(1)) == [0, 1]
    physics.reset()
    assert not physics.step(50)
    assert motion(physics)[:, 9] == pytest.approx(0.05, abs=1e-3)


def test_contacts_are_read_whole_beside_a_world_that_overflows():
    together = started(MANY_PAIRS, [0.03, FAR, FAR], [0, 1, 1])
    alone = started(MANY_PAIRS, [FAR], [1])
    [expected] = alone.to_numpy(alone.read_contact_forces())
    assert expected[1] > 1
    assert together.to_numpy(together.read_contact_forces())[1:] == pytest.approx(np.array([expected] * 2), rel=1e-4)
    assert together.list_contacts(2).force == pytest.approx(alone.list_contacts(0).force, rel=1e-4)


def test_a_world_that_overflows_is_not_read_as_touching_nothing():
    physics = started(FOUR_CONTACTS_A_PAIR, [0.009, FAR, FAR], [0, 0, 0])
    assert (physics.to_numpy(physics.read_contact_forces())[:, 0] > 0).tolist() == [True, False, False]
    assert len(physics.list_contacts(0).force) > ROOM
    assert len(physics.list_contacts(1).force) == 1


def test_collision_scratch_starts_small_and_grows_without_losing_a_contact():
    from mujoco_warp._src.collision_driver import prepare_collision_context

    from strands_robots.backends.newton.room import scratch_bytes

    spec = mujoco.MjSpec.from_string(f"""<mujoco><worldbody><geom type="box" size="2 2 .1" pos="0 0 -.1"/>
        <body pos="0 0 {FAR}"><freejoint/>{grid(2, BOXES)}</body>
        <body pos="-1 0 3"><freejoint/><geom size=".05"/></body></worldbody></mujoco>""")
    scene = Scene(spec, spec.compile())
    together = started(scene, [0.0095] * 8, [0] * 8)
    data = together.solver.mjw_data
    assert data.naccdmax == ROOM + 1  # and 32 pairs touch
    alone = started(scene, [0.0095], [0])
    assert (together.step(30), alone.step(30)) == ({}, {})
    assert motion(together) == pytest.approx(np.tile(motion(alone), (8, 1)), abs=1e-5)
    assert 32 <= data.naccdmax < data.naconmax

    buffers = vars(prepare_collision_context(together.solver.mjw_model, data))
    taken = sum(array.capacity for name, array in buffers.items() if name.startswith(("epa_", "multiccd_")))
    assert taken <= data.naccdmax * scratch_bytes(scene.model) < 3 * taken


def test_the_memory_of_a_copy_follows_the_room():
    small, large = (create_simulation("newton", max_contacts=n).bytes_per_copy(MANY_PAIRS.model) for n in (1000, 4000))
    assert 3 < large / small < 4.5


def test_the_sum_of_watched_forces_does_not_depend_on_their_order():
    from strands_robots.backends.newton import kernels

    rng = np.random.default_rng(0)
    wrenches = (rng.normal(size=(200, 6)) * 10 ** rng.uniform(-3, 4, (200, 1))).astype(np.float32)
    sizes = set()
    with wp.ScopedDevice(create_simulation("newton").device):
        sides = wp.array([[[True, False], [False, True]]], dtype=wp.bool)
        geoms = wp.full(200, wp.vec2i(0, 1))
        for _ in range(10):
            net = wp.zeros((1, 1, 3), dtype=wp.int64)
            size = wp.zeros((1, 1), dtype=float)
            shuffled = wp.array(rng.permutation(wrenches), dtype=wp.spatial_vector)
            inputs = [wp.full(1, 200), wp.zeros(200, dtype=int), geoms, shuffled, sides, net]
            wp.launch(kernels.sum_watched, (200, 1), inputs)
            wp.launch(kernels.net_sizes, (1, 1), [net, size])
            sizes.add(size.numpy().item())
    assert list(sizes) == pytest.approx([np.linalg.norm(wrenches[:, :3].sum(axis=0, dtype=float))], rel=1e-6)


def test_a_solver_that_stops_at_its_iterations_prints_nothing(capfd):
    from mujoco_warp import OverflowType

    physics = started(scene_with(grid(1, BOXES), 'iterations="1" ls_iterations="1"'), [0.005], [3])
    assert not physics.step(1)
    assert physics.solver.mjw_data.overflow.numpy()[0] & (OverflowType.ITERATIONS | OverflowType.LS_ITERATIONS)
    assert capfd.readouterr().out == ""
