"""What makes frames fast leaves them as they were: layers, kept backdrops, simplified meshes and threads."""

import gc
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
import pytest
import trimesh

from helpers import lowest_psnr, mjcf, python
from strands_robots.engine.renderer import Renderer, _meshes, gl
from strands_robots.rendering import look_at, pinhole
from strands_robots.simulation import Robot, create_simulation, resolve_model, unwrap
from strands_robots.simulation.physics import View, default_state

ASSETS = """<asset><texture type="skybox" builtin="gradient" rgb1=".2 .3 .6" rgb2="0 0 0" width="8" height="48"/>
    <texture name="squares" type="2d" builtin="checker" rgb1=".5 .5 .5" rgb2=".2 .3 .4" width="16" height="16"/>
    <material name="shiny" reflectance=".6" texture="squares"/><material name="metal" reflectance=".3" emission=".2"/>
    <mesh name="ring" file="ring.stl"/></asset>"""
FLOOR = '<geom type="plane" size="0 0 .1" material="shiny"/>'
RING = (
    '<body pos="0 0 .5" euler="60 0 0"><joint/><geom type="mesh" mesh="ring" material="metal" rgba="1 .5 0 1"/></body>'
)
POST = '<geom type="box" size=".05 .05 .4" pos=".3 -.3 .2" rgba="0 1 0 1"/>'
GLASS = 'type="box" size=".3 .01 .4" rgba="0 0 1 .4"'
SCENES = {
    "a mirror, and a post that goes through it": FLOOR + POST,
    "a mirror that ends": '<geom type="plane" size=".3 .5 .1" material="shiny"/>',
    "a mirror that is half hidden": FLOOR + POST + '<geom type="box" size="1 2 .01" pos="-.9 0 .02"/>',
    "a mirror that is all hidden": FLOOR.replace("0 0", "1 1") + '<geom type="box" size="2 2 .01"/>',
    "a mirror on a floor with haze": '<geom type="plane" size="0 0 1"/>'
    '<geom type="plane" size=".5 .5 .1" pos="0 0 .01" material="shiny"/>',
    "a tilted mirror": '<geom type="plane" size="1 1 .1" material="shiny" euler="-20 10 0"/>',
    "more geoms that could reflect": FLOOR
    + '<body pos=".4 0 .2"><joint/><geom type="box" size=".1 .1 .1" material="metal"/></body>',
    "a box as the mirror": '<geom type="box" size="1 1 .1" material="shiny"/>',
    "a site as the mirror": '<site type="box" size="1 1 .1" material="shiny"/>',
    "glass that is fixed": FLOOR + f'<geom {GLASS} pos="0 -.5 .4"/>',
    "glass that moves": FLOOR + POST + f'<body pos="0 -.5 .4"><joint/><geom {GLASS}/></body>',
    "a ceiling seen from behind": FLOOR + '<geom type="plane" size=".5 .5 .1" pos="0 0 .8" euler="180 0 0"/>',
    "sites": FLOOR + '<site size=".1" pos="-.4 0 .3"/><site size=".2" pos="0 -.4 .3" rgba="1 0 0 .5"/>',
    "a ball in the haze": FLOOR + '<body pos="0 38 .2"><joint/><geom size="3"/></body>',
    "a see-through floor in the haze": '<geom type="plane" size="0 0 .1" rgba="1 1 1 .5"/>',
}


@pytest.fixture
def scene(tmp_path):
    trimesh.creation.torus(0.25, 0.08, 96, 48).export(tmp_path / "ring.stl")

    def write(world, *sections):
        camera = '<camera name="eye" pos=".2 -1.6 1" xyaxes="1 0 0 0 .35 1" fovy="60" resolution="162 122"/>'
        settings = '<statistic extent="1.2"/><visual><rgba haze="1 0 0 1"/></visual>'
        return mjcf(tmp_path, f'<light pos="1 -1 3"/>{camera}{world}{RING}', settings, ASSETS, *sections)

    return write


def looking_from(position, size=(64, 48)):
    return pinhole(position, look_at(position, [0, 0, 0.4]), 50, *size)


@pytest.mark.parametrize("world", SCENES.values(), ids=SCENES)
def test_layers_make_the_picture_that_plain_mujoco_does(scene, world):
    assert lowest_psnr(scene(world), qualities=("fast",)) > 47


@pytest.mark.parametrize("group", [0, 4], ids=["drawn", "hidden"])
def test_meshes_are_drawn_beside_a_skin(scene, group):
    """MuJoCo leaves the buffer of a skin's texture coordinates bound."""
    bone = '<bone body="mast" bindpos="0 0 0" bindquat="1 0 0 0" vertid="0 1 2" vertweight="1 1 1"/>'
    triangle = 'vertex="-.6 0 .1 -.3 0 .1 -.4 0 .8" texcoord="0 0 1 0 0 1" face="0 1 2"'
    skin = f'<skin group="{group}" {triangle} rgba="1 0 1 1">{bone}</skin>'
    mast = '<body name="mast"><joint/><geom size=".02"/></body>'
    assert lowest_psnr(scene(FLOOR + mast, f"<deformable>{skin}</deformable>")) > 45


@pytest.mark.parametrize("robot", ["so101", "panda"])
def test_real_robots_look_as_with_their_full_meshes(real, robot):
    assert lowest_psnr(resolve_model(real(robot), prefer_scene=True), qualities=("fast",)) > 42


@pytest.mark.parametrize(("version", "contexts"), [((22, 3), 1), ((23, 0), 1), ((23, 2), 3), ((25, 0), 3)])
def test_contexts_draw_at_once_only_in_a_mesa_that_locks_its_scenes(monkeypatch, version, contexts):
    if gl.is_software():
        assert (17, 0) < gl.mesa_version() < (100, 0)
    monkeypatch.setattr(gl, "is_software", lambda: True)
    monkeypatch.setattr(gl, "usable_cores", lambda: 3)
    monkeypatch.setattr(gl, "mesa_version", lambda: version)
    assert gl.useful_contexts() == contexts


def test_a_frame_does_not_depend_on_earlier_ones_or_on_the_thread(scene, monkeypatch):
    monkeypatch.setattr(gl, "useful_contexts", lambda: 3)
    model = mujoco.MjModel.from_xml_path(str(scene(SCENES["glass that moves"])))
    random = np.random.default_rng(0)
    state = default_state(model, 4)
    state.qpos[:] = random.uniform(-1, 1, state.qpos.shape)
    looks = {"geom_rgba": np.tile(model.geom_rgba, (4, 1, 1))}
    looks["geom_rgba"][2:, 1, :3] = random.uniform(size=(2, 3))
    cameras = [looking_from([0, -2, 1]), looking_from([1, 1, 0.6], (700, 30))]
    views = [View(env, camera) for env in range(4) for camera in cameras]
    fresh = [Renderer(model, shadows=False).render(state, *view, depth=True, looks=looks) for view in views]
    assert len({rgb.tobytes() for rgb, _ in fresh}) == len(views)

    renderer = Renderer(model, shadows=False)
    with ThreadPoolExecutor(2) as callers:
        batches = [callers.submit(renderer.render_batch, state, 4 * views, depth=True, looks=looks) for _ in range(3)]
        batches[0].result()
        renderer.close()
    for batch in batches:
        np.testing.assert_equal(batch.result(), 4 * fresh)


def test_a_batch_is_drawn_after_the_main_thread_has_ended():
    script = """
        import threading
        from strands_robots.simulation import Robot
        from strands_robots.simulation.physics import View
        sim = Robot("demo_arm")
        sim.render()
        views = [View(0, sim.get_camera_params("default", 8, 8))] * 4
        def late():
            threading.main_thread().join()
            print(len(sim._world.built().physics.render_batch(views, depth=False)))
        threading.Thread(target=late).start()
    """
    assert python(script).strip() == "4"


@pytest.fixture
def drawn(monkeypatch):
    """The number of triangles in each mesh that is given to OpenGL from now on."""
    gl.is_software()  # which chooses PyOpenGL's platform
    from strands_robots.engine.renderer import _canvas, _sieve

    counts = []
    draw = _sieve.draw_corners

    def counting(corners):
        counts.append(len(corners))
        draw(corners)

    monkeypatch.setattr(_sieve, "draw_corners", counting)
    monkeypatch.setattr(_canvas, "draw_corners", counting)
    return counts


def test_leaving_out_unseen_triangles_changes_no_pixel(scene, drawn, monkeypatch):
    from strands_robots.engine.renderer import _sieve

    model = mujoco.MjModel.from_xml_path(str(scene(FLOOR)))
    state = default_state(model, 1)
    random = np.random.default_rng(1)
    near_and_far = [0, 0, 0.5] + random.normal(size=(40, 3)) * np.geomspace(0.1, 2, 40)[:, None]
    views = [View(0, looking_from(position)) for position in near_and_far]
    monkeypatch.setattr(gl, "is_software", lambda: True)
    sieved = Renderer(model, shadows=False).render_batch(state, views, depth=True, looks={})
    kept = sum(drawn)
    drawn.clear()
    monkeypatch.setattr(_sieve, "triangles_in_sight", lambda level, *_: np.arange(len(level.corners)))
    np.testing.assert_equal(sieved, Renderer(model, shadows=False).render_batch(state, views, depth=True, looks={}))
    assert 0 < kept < sum(drawn) / 4


@pytest.mark.parametrize("floor", [FLOOR, '<geom type="plane" size="0 0 1" pos="3 1 -.2" euler="10 0 40"/>'])
def test_a_camera_that_looks_down_gets_the_same_floor_from_a_few_squares(scene, drawn, monkeypatch, floor):
    from strands_robots.engine.renderer import _layers

    model = mujoco.MjModel.from_xml_path(str(scene(floor)))
    state = default_state(model, 1)
    places = np.random.default_rng(2).uniform([-3, -3, 0.5], [3, 3, 6], (30, 3))
    views = [View(0, looking_from(place)) for place in places]
    patched = Renderer(model, shadows=False).render_batch(state, views, depth=True, looks={})
    assert 32 * 32 in drawn  # the squares of the largest patch
    monkeypatch.setattr(_layers, "patch_in_sight", lambda *_: None)
    np.testing.assert_equal(patched, Renderer(model, shadows=False).render_batch(state, views, depth=True, looks={}))


def test_a_far_mesh_is_simpler_except_at_high_quality(scene, drawn, monkeypatch):
    monkeypatch.setattr(gl, "is_software", lambda: False)  # as on a GPU, where each level is sent whole
    model = mujoco.MjModel.from_xml_path(str(scene("")))
    state = default_state(model, 1)
    for shadows, distance in [(False, 0.4), (False, 8), (True, 8)]:
        Renderer(model, shadows=shadows).render(state, 0, looking_from([0, -distance, 0.5]), depth=False, looks={})
    near, far, high = drawn
    assert far < near / 3
    assert near <= high == 2 * 96 * 48


def test_a_fixed_mesh_is_drawn_twice_however_many_frames_there_are(scene, drawn, monkeypatch):
    monkeypatch.setattr(gl, "is_software", lambda: True)
    monkeypatch.setattr(_meshes, "TOLERANCE", 0)
    model = mujoco.MjModel.from_xml_path(str(scene('<geom type="mesh" mesh="ring" pos="0 .5 .3"/>')))
    renderer = Renderer(model, shadows=False)
    state = default_state(model, 1)
    for angle in range(10):
        state.qpos[:] = angle
        renderer.render(state, 0, looking_from([0, -2, 1]), depth=False, looks={})
    assert len(drawn) == 10 + 2


def test_kept_pictures_have_a_bound_and_go_with_their_renderer(scene, drawn, monkeypatch):
    from OpenGL import GL

    from strands_robots.engine.renderer import _backdrops

    def framebuffers():
        gc.collect()
        with gl.current():
            return sum(GL.glIsFramebuffer(name) for name in range(1, 2000))

    monkeypatch.setattr(_backdrops, "MOST_PIXELS", 3 * 64 * 48)
    model = mujoco.MjModel.from_xml_path(str(scene(POST)))
    before = framebuffers()
    renderer = Renderer(model, shadows=False)
    for x in np.repeat(range(8), 2):
        renderer.render(default_state(model, 1), 0, looking_from([x, -2, 1]), depth=False, looks={})
    assert framebuffers() == before + 1 + 3
    del renderer
    assert framebuffers() == before


CHANGES = {
    "moved": lambda sim: sim.move_object("block", position=[0.5, 0.15, 0.05]),
    "turned": lambda sim: sim.move_object("block", orientation=[0.92388, 0, 0, 0.38268]),
    "recoloured": lambda sim: sim.randomize(randomize_lighting=False, seed=1),
    "relit": lambda sim: sim.randomize(randomize_colors=False, seed=1),
    "given other lights": lambda sim: sim.set_lights(ambient=0.9),
    "removed": lambda sim: sim.remove_object("block"),
}


@pytest.mark.parametrize("backend", ["mujoco", "physx"])
@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_to_what_is_static_is_in_the_next_frame(backend, change):
    def frames(count):
        with Robot("demo_arm", backend) as sim:
            unwrap(sim.add_object("block", position=[0.5, 0, 0.05], size=[0.1] * 3, is_static=True))
            unwrap(sim.add_camera("front", [1, -0.5, 0.5], [0.4, 0, 0.1], width=64, height=64))
            before = [sim.get_frame("front")[0] for _ in range(count)]
            unwrap(change(sim))
            return [*before, sim.get_frame("front")[0]]

    *_, before, after = frames(4)
    assert (before != after).any()
    np.testing.assert_array_equal(after, frames(0)[0])


def test_a_light_that_follows_a_body_moves_over_the_backdrop(scene):
    lamp = '<body pos="0 0 1"><joint name="x" type="slide" axis="1 0 0"/><geom size=".01" group="3"/><light/></body>'
    with create_simulation("mujoco") as sim:
        unwrap(sim.load_scene(str(scene('<geom type="plane" size="2 2 .05"/>' + lamp))))
        before = [sim.get_frame("eye")[0] for _ in range(3)][-1]
        unwrap(sim.set_joint_positions({"x": 1}, "scene"))
        assert sim.get_frame("eye")[0][-20:, :80].mean() < before[-20:, :80].mean() - 5


def test_simplified_meshes_are_kept_on_disk_and_made_again_if_damaged(scene, tmp_path, monkeypatch):
    monkeypatch.setenv("STRANDS_CACHE_DIR", str(tmp_path / "cache"))
    model = mujoco.MjModel.from_xml_path(str(scene("")))
    runs = []
    simplify = _meshes.simplify
    monkeypatch.setattr(_meshes, "simplify", lambda *arguments: runs.append(1) or simplify(*arguments))

    def frame():
        camera = looking_from([0, -2, 1])
        return Renderer(model, shadows=False).render(default_state(model, 1), 0, camera, depth=True, looks={})

    first = frame()
    np.testing.assert_equal(frame(), first)
    assert len(runs) == 1
    for entry in (tmp_path / "cache/simplified_meshes").iterdir():
        entry.write_bytes(entry.read_bytes()[:1000])
    np.testing.assert_equal(frame(), first)
    assert len(runs) == 2


@pytest.mark.parametrize(("quality", "is_blended"), [("fast", False), ("high", True)])
def test_only_high_quality_blends_edges_and_depth_is_never_blended(quality, is_blended):
    with create_simulation("mujoco", render_quality=quality) as sim:
        unwrap(sim.create_world())
        unwrap(sim.set_lights({}, ambient=1))
        tilt = [0.985, 0, 0, 0.174]
        unwrap(sim.add_object("tile", "box", [0, 0, 0.45], tilt, size=[0.2, 0.2, 0.1], color=[1, 0, 0, 1]))
        unwrap(sim.add_camera("top", [0, 0, 1], [0, 0, 0], width=64, height=64))
        rgb, depth = sim.get_frame("top")
    redness = rgb[..., 0].astype(int) - rgb[..., 1]
    assert ((redness > 40) & (redness < 200)).any() == is_blended
    assert set(np.round(depth.astype(float), 3).ravel()) == {0.5, 1}
