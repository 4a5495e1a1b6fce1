"""Lights, skies, textures and hidden shapes, against plain MuJoCo and against colours worked out by hand."""

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from helpers import lowest_psnr, refused
from strands_robots.simulation import Robot, create_simulation, resolve_model, unwrap

BACKENDS = ["mujoco", "newton", "physx"]
VISUAL = 'group="1" contype="0" conaffinity="0"'
RED = 'rgba="1 0 0 1"'
GREEN = 'rgba="0 1 0 1"'
MATTE_FLOOR = '<geom type="plane" size="2 2 .02" material="matte"/>'
MATTE = '<asset><material name="matte" specular="0"/></asset>'
NO_HEADLIGHT = '<visual><headlight active="0"/></visual>'
TOP = '<camera name="top" pos="0 0 2" fovy="90" resolution="41 41"/>'
"""At z = 0 it sees 10.25 pixels a metre, and the origin in pixel 20."""


@pytest.fixture
def mjcf(tmp_path):
    def write(world, *sections):
        path = tmp_path / "file.xml"
        path.write_text(f"<mujoco>{''.join(sections)}<worldbody>{world}</worldbody></mujoco>")
        return str(path)

    return write


@pytest.fixture(params=BACKENDS)
def each(request):
    with create_simulation(request.param) as engine:
        unwrap(engine.create_world())
        yield engine


def middle(sim, camera="top"):
    rgb = sim.get_frame(camera)[0]
    return rgb[len(rgb) // 2, len(rgb) // 2].astype(int)


def hue(pixel):
    return "rgb"[pixel.argmax()] if pixel.max() > 2 * np.median(pixel) else "grey"


# Against plain MuJoCo


@pytest.fixture
def gradient(tmp_path):
    """An image in which every place has its own colour, as it is and marked as sRGB."""
    rows, columns = np.mgrid[:64, :64] * 4
    image = Image.fromarray(np.dstack([columns, rows, 0 * rows]).astype(np.uint8))
    image.save(tmp_path / "linear.png")
    marked = PngImagePlugin.PngInfo()
    marked.add(b"sRGB", b"\0")
    image.save(tmp_path / "srgb.png", pnginfo=marked)


def test_a_scene_with_every_effect_looks_as_in_plain_mujoco(mjcf):
    settings = """<visual><headlight diffuse=".1 .2 .3" ambient=".2 .1 0"/><rgba haze=".9 .3 .1 1"/>
        <map haze=".5" zfar="20" shadowclip="2"/><global azimuth="30" elevation="-15" fovy="60"/>
        <quality shadowsize="512" numslices="8"/></visual><statistic extent="1.5" center="0 0 .3"/>"""
    assets = """<asset><texture type="skybox" builtin="gradient" rgb1="0 0 1" rgb2="1 1 0" width="32" height="192"/>
        <texture name="tiles" type="2d" builtin="checker" width="16" height="16"/>
        <material name="floor" texture="tiles" texuniform="true" reflectance=".4"/>
        <material name="glow" emission=".8" rgba="0 1 1 1"/></asset>"""
    world = """<geom type="plane" size="0 0 1" material="floor"/><site name="goal" pos=".5 0 .2" size=".15"/>
        <light pos="1 1 3" dir="-1 -1 -3" diffuse=".6 .3 .3" cutoff="30" attenuation="1 .1 0"/>
        <light active="false" diffuse="0 1 0" directional="true"/>
        <body name="ball" pos="0 0 .4"><joint/><geom size=".2" material="glow"/><site name="end"/>
          <geom type="box" size=".1 .1 .3" pos="0 .4 0" rgba="1 0 0 .5"/>
          <light mode="trackcom" pos="0 -1 1" dir="0 1 -1"/>
          <camera pos="0 -1.5 .3" zaxis="0 -1 .2" resolution="320 120" sensorsize="8 3" focal="5 4" principal=".5 .2"/>
        </body>"""
    rope = '<tendon><spatial width=".03"><site site="goal"/><site site="end"/></spatial></tendon>'
    assert lowest_psnr(mjcf(world, settings, assets, rope)) > 35


def test_published_scenes_look_as_in_plain_mujoco(real, wild):
    scenes = [resolve_model(real("so100"), prefer_scene=True), wild / "furniture_sim/microwave.xml"]
    assert lowest_psnr(*scenes, qualities=["fast"]) > 35


@pytest.mark.usefixtures("gradient")
def test_newton_lays_textures_and_the_sky_as_mujoco_does(mjcf):
    """Edges and filtering differ. A wrong corner, a mirrored face or undecoded sRGB each costs more than that."""
    assets = """<asset><texture type="skybox" builtin="gradient" rgb1="0 0 1" rgb2=".3 0 0" width="64" height="384"/>
        <texture name="flat" type="2d" file="linear.png"/><texture name="srgb" type="2d" file="srgb.png"/>
        <texture name="cube" type="cube" file="linear.png"/><material name="cube" texture="cube"/>
        <material name="part" texture="flat" texrepeat=".9 .6"/><material name="srgb" texture="srgb"/></asset>"""
    shapes = {"box": ".4 .4 .4", "sphere": ".4", "cylinder": ".4 .4", "capsule": ".3 .3"}
    geoms = "".join(
        f'<geom type="{kind}" size="{size}" material="{material}" pos="{x - 1.5} {y - 1} 0"/>'
        for x, (kind, size) in enumerate(shapes.items())
        for y, material in enumerate(["part", "srgb", "cube"])
        if material != "cube" or kind == "box"  # on a round shape its seams follow the triangles
    )
    light = '<visual><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual><statistic extent="2.5"/>'
    assert lowest_psnr(mjcf(geoms, assets, light), backend="newton", qualities=["fast"]) > 30


# A scene's lights


@pytest.mark.parametrize(
    ("light", "expected"),
    [
        ('directional="true" dir="0 3 -4" diffuse="1 .5 0" ambient="0 0 .2"', [0.8, 0.4, 0.2]),
        ('pos="0 0 2" diffuse="1 1 0" attenuation="0 1 .5"', [0.25, 0.25, 0]),
        ('pos="0 -3 4" diffuse="1 1 1" exponent="2"', [0.8**3] * 3),
        ('pos="0 -3 4" diffuse="1 1 1" cutoff="30"', [0, 0, 0]),
        ('type="point" pos="0 -3 4" dir="0 0 1" diffuse="1 0 1"', [0.8, 0, 0.8]),
        ('pos="0 -3 4" dir="0 0 1" mode="targetbody" target="world" diffuse="0 1 0"', [0, 0.8, 0]),
        ('directional="true" active="false"', [0.3] * 3),
    ],
)
def test_a_light_follows_the_phong_model(each, mjcf, light, expected):
    unwrap(each.load_scene(mjcf(f"{MATTE_FLOOR}{TOP}<light {light}/>", MATTE, NO_HEADLIGHT)))
    assert middle(each) == pytest.approx(255 * np.array(expected), abs=3)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_light_has_its_own_shadow_and_they_add_up(mjcf, backend):
    """A roof 1 m up shades x = 1 from the red light, and x = -1 from the green one. Each gives 0.71."""
    lights = "".join(
        f'<light directional="true" pos="{-2 * x} 0 2" dir="{x} 0 -1" diffuse="{color}"/>'
        for x, color in ((1, "1 0 1"), (-1, "0 1 1"))
    )
    roof = '<geom type="box" size=".2 .2 .01" pos="0 0 1"/>'
    assets = """<asset><texture name="t" type="2d" builtin="flat" rgb1=".5 .5 .5" width="8" height="8"/>
        <material name="matte" specular="0" texture="t"/></asset><statistic extent="3"/>
        <visual><quality shadowsize="256"/></visual>"""
    with create_simulation(backend, render_quality="high") as sim:
        unwrap(sim.load_scene(mjcf(MATTE_FLOOR + TOP + roof + lights, assets, NO_HEADLIGHT)))
        row = sim.get_frame("top")[0][20]
    assert row[[10, 30, 36]] == pytest.approx(90 * np.array([[1, 0, 1], [0, 1, 1], [1, 1, 2]]), abs=3)


def test_a_light_moves_with_its_body(each, mjcf):
    lamp = '<body pos="0 0 1"><joint name="x" type="slide" axis="1 0 0"/><geom size=".01" pos="0 0 2"/><light/></body>'
    unwrap(each.load_scene(mjcf(MATTE_FLOOR + TOP + lamp, MATTE, NO_HEADLIGHT)))
    unwrap(each.set_joint_positions({"scene/x": 1}))
    assert each.get_frame("top")[0][20, :, 0].argmax() == 30


def test_adding_things_to_a_scene_keeps_its_look_and_its_near_plane(sim, mjcf):
    chip = f'<geom type="box" size=".01 .01 .001" pos="0 0 1.95" {RED}/>'
    unwrap(sim.load_scene(mjcf(f'{MATTE_FLOOR}{TOP}{chip}<light directional="true" diffuse="0 .6 0"/>', MATTE)))
    before = sim.get_frame("top")[0]
    unwrap(sim.add_robot("demo_arm", position=[40, 0, 0]))
    assert hue(middle(sim)) == "r"
    assert np.abs(sim.get_frame("top")[0].astype(int) - before).max() <= 1


def test_a_scenes_depth_has_no_sky_haze_or_blended_edges(mjcf):
    sky = '<asset><texture type="skybox" builtin="flat" width="8" height="48"/></asset>'
    world = '<geom type="plane" size="0 0 1"/><geom type="box" size=".3 .3 .5" euler="0 0 20"/>'
    with create_simulation(render_quality="high") as sim:
        unwrap(sim.load_scene(mjcf(world + TOP, sky, '<visual><quality shadowsize="64"/></visual>')))
        unwrap(sim.add_camera("up", [2, 0, 1], [3, 0, 2], width=8, height=8))
        assert set(np.round(sim.get_frame("top")[1].astype(float), 3).ravel()) == {1.5, 2.0}
        assert sim.get_frame("up")[1] == pytest.approx(sim.get_camera_params("up").zfar)


def test_a_robot_is_seen_in_the_worlds_light_and_says_so(sim, mjcf):
    unwrap(sim.add_camera("top", [0, 0, 2], [0, 0, 0], width=9, height=9))
    before = sim.get_frame("top")[0]
    sky = '<asset><texture type="skybox" builtin="flat" width="8" height="48"/></asset>'
    body = '<body pos="5 0 1"><geom size=".1"/><light directional="true"/><site pos="-5 0 0" size=".5"/></body>'
    facts = unwrap(sim.add_robot("r", mjcf(body, sky, NO_HEADLIGHT)))
    assert facts["unused"] == ["1 light", "its visual settings", "its sky", "the look of 1 site"]
    assert np.abs(sim.get_frame("top")[0].astype(int) - before).max() <= 2


@pytest.mark.parametrize("how", ["scene", "robot", "object"])
def test_a_material_may_wear_a_sky(sim, mjcf, how):
    assets = """<asset><texture name="t" type="skybox" builtin="flat" rgb1="1 0 0" rgb2="1 0 0" width="8" height="48"/>
        <material name="m" texture="t"/></asset>"""
    load(sim, how, mjcf('<body pos="0 0 .5"><geom size=".2" material="m"/></body>', assets))
    unwrap(sim.add_camera("up", [0, 0, 2], [1, 0, 3], width=9, height=9))
    assert (hue(middle(sim)), hue(middle(sim, "up"))) == ("r", "r" if how == "scene" else "grey")


@pytest.mark.usefixtures("gradient")
def test_what_no_renderer_draws_is_named(sim, mjcf):
    assets = """<asset><texture name="t" type="2d" file="linear.png"/><material name="spare" roughness=".1"/>
        <material name="m" metallic="1"><layer texture="t" role="rgb"/><layer texture="t" role="normal"/></material>
        </asset><visual><map fogend="20"/><global orthographic="true" cameraid="0"/></visual>"""
    lights = '<light type="image" texture="t"/><light intensity="90" range="3" bulbradius=".1" softness="1"/>'
    facts = unwrap(sim.load_scene(mjcf(f'<geom size="1" material="m"/>{TOP}{lights}{"<light/>" * 8}', assets)))
    assert facts["notes"] == ["A world takes 7 lights, so the file's last 2 were left out."]
    assert facts["unused"] == [
        "the metallic value of 1 material",
        "the normal layer of 1 material",
        "1 image-based light",
        *(f"the {field} of 1 light" for field in ("intensity", "range", "bulbradius", "softness")),
        "its fog",
        "the orthographic projection of its default view",
        "the camera that its viewer opens with",
    ]


def test_newton_names_what_it_does_not_draw(each, mjcf):
    assets = """<asset><texture type="skybox" builtin="flat" width="8" height="48"/>
        <material name="m" reflectance=".2"/></asset>
        <tendon><spatial><site site="a"/><site site="b"/></spatial></tendon>"""
    world = """<geom type="plane" size="0 0 1" material="m"/><site name="a"/>
        <body pos="0 0 1"><joint/><geom size=".1" rgba="1 1 1 .5" castshadow="false"/><site name="b"/></body>"""
    undrawn = [
        "transparency",
        "reflections",
        "haze",
        "geoms without shadows",
        "the look of sites",
        "the look of tendons",
    ]
    assert unwrap(each.load_scene(mjcf(world, assets)))["unused"] == (undrawn if each.NAME == "newton" else [])


# Collision shapes


def load(sim, how, path):
    """Put a file in a world that has the camera `top`, and return the facts."""
    add = {
        "scene": lambda: sim.load_scene(path),
        "robot": lambda: sim.add_robot("thing", path),
        "object": lambda: sim.add_object("thing", model_path=path, is_static=True),
    }
    facts = unwrap(add[how]())
    unwrap(sim.add_camera("top", [0, 0, 2], [0, 0, 0], width=41, height=41))
    return facts


BOX = f'<geom type="box" size=".2 .2 .2" {GREEN}/>'
BALL = f'<geom size=".19" {RED} {VISUAL}/>'


@pytest.mark.parametrize("how", ["scene", "robot", "object"])
def test_a_hidden_shape_is_named_and_still_collides(each, mjcf, how):
    facts = load(each, how, mjcf(f'<body pos="0 0 .2">{BOX}{BALL}</body>'))
    assert facts["unused"] == ["the look of 1 collision shape with separate visuals"]
    assert (hue(middle(each)), each.get_frame("top")[1][20, 20]) == ("r", pytest.approx(2 - 0.39, abs=2e-3))
    unwrap(each.add_object("cube", position=[0.16, 0.16, 0.43], size=[0.04] * 3))
    unwrap(each.step(150))
    assert unwrap(each.get_body_state("cube"))["position"][2] == pytest.approx(0.42, abs=2e-3)


@pytest.mark.parametrize(
    ("body", "seen"),
    [
        pytest.param(f"{BOX}<body>{BALL}</body>", "r", id="the visual on a welded child"),
        pytest.param(f"<body>{BOX}</body><body>{BALL}</body>", "r", id="on a sibling"),
        pytest.param(BOX, "g", id="no visual"),
        pytest.param(f'{BOX}<geom size=".19" pos="1 0 0" {VISUAL}/>', "g", id="a visual of something else"),
        pytest.param(f'{BOX}<geom type="box" size=".05 .05 .001" pos=".1 .1 .2" {VISUAL}/>', "g", id="a label"),
        pytest.param(f'{BOX}<geom size=".3" rgba="0 1 0 .1" {VISUAL}/>', "g", id="a halo"),
        pytest.param(f'{BOX}<body><joint/><geom size=".19" {VISUAL}/></body>', "g", id="a part that moves inside it"),
        pytest.param(f'{BOX}<geom size=".19" contype="0" conaffinity="0"/>', "g", id="both in one group"),
        pytest.param(f'{BOX}<geom size=".19" group="4" contype="0" conaffinity="0"/>', "g", id="an unseen visual"),
    ],
)
def test_only_a_shape_with_a_visual_of_its_own_is_hidden(sim, mjcf, body, seen):
    load(sim, "robot", mjcf(f'<body pos="0 0 .2">{body}</body>'))
    assert hue(middle(sim)) == seen


def test_a_rooms_backdrop_hides_nothing_in_it(sim, mjcf):
    load(sim, "scene", mjcf(f'{BOX}<geom size="10" {VISUAL}/>'))
    assert hue(middle(sim)) == "g"


def test_random_colours_show_no_hidden_shape(each, mjcf):
    clear = '<asset><material name="clear" rgba="1 1 1 0"/></asset>'
    load(each, "robot", mjcf(f'<body pos="0 0 .2">{BOX}{BALL}<geom size=".5" material="clear"/></body>', clear))
    before = each.get_frame("top")[1]
    unwrap(each.randomize(seed=0))
    assert np.array_equal(each.get_frame("top")[1], before)


# set_lights


def white_table(sim):
    unwrap(sim.add_object("table", position=[3, 0, 0.1], size=[2, 2, 0.2], color=[1, 1, 1], is_static=True))
    unwrap(sim.add_camera("top", [3, 0, 1], [3, 0, 0], width=9, height=9))
    return sim


SLANTED = {"lamp": {"direction": [0, 4, -3], "color": [1, 0.5, 0]}}
"""It gives a level surface 0.6 of its colour, and no highlight from above."""


def test_set_lights_gives_lamberts_colour(each):
    previous = unwrap(white_table(each).set_lights(SLANTED, ambient=[0, 0.1, 0.2]))["previous"]
    assert previous == {"lights": None, "ambient": None}
    assert middle(each) == pytest.approx(255 * np.array([0.6, 0.4, 0.2]), abs=2)
    unwrap(each.set_lights(SLANTED))
    assert middle(each) == pytest.approx(255 * np.array([0.9, 0.6, 0.3]), abs=2)


def test_set_lights_replaces_a_scenes_and_gives_them_back(sim, mjcf):
    light = '<light directional="true" diffuse="0 .5 0" ambient="0 0 .2"/>'
    unwrap(sim.load_scene(mjcf(MATTE_FLOOR + TOP + light, MATTE, NO_HEADLIGHT)))
    for arguments, expected in (([SLANTED], [0.6, 0.3, 0.2]), ([None, 0.1], [0.1, 0.6, 0.1]), ([], [0, 0.5, 0.2])):
        unwrap(sim.set_lights(*arguments))
        assert middle(sim) == pytest.approx(255 * np.array(expected), abs=2)


def test_set_lights_leaves_the_state_alone(arm):
    unwrap(arm.send_action({"base_yaw": 0.5}, n_substeps=20))
    before = arm.get_observation(), unwrap(arm.get_state())["sim_time"]
    unwrap(arm.set_lights(SLANTED))
    assert (arm.get_observation(), unwrap(arm.get_state())["sim_time"]) == before


@pytest.mark.parametrize(
    ("light", "cause"),
    [
        ({"kind": "point", "position": [0, 0, 1], "shadows": True}, "casts no shadows"),
        ({"target": [0, 0, 0]}, "needs a position"),
        ({"position": [0, 0, 1], "target": [0, 0, 1]}, "same point"),
        ({"position": [0, 0, 1], "target": [0, 0, 0], "direction": [1, 0, 0]}, "one or the other"),
        ({"kind": "spot", "position": [0, 0, 1], "cutoff": 120}, "cutoff"),
        ({"cutoff": 20}, "cutoff"),
        ({"color": [255, 0, 0]}, "color"),
    ],
)
def test_a_bad_light_is_refused_by_name(sim, light, cause):
    refused(sim.set_lights({"good": {}, "bad": light}), "'bad'", cause)


@pytest.mark.parametrize("backend", BACKENDS)
def test_each_environment_draws_its_own_share_of_the_lights(backend):
    with Robot("demo_arm", backend, num_envs=3) as sim:
        unwrap(sim.randomize(randomize_colors=False, seed=0))
        unwrap(white_table(sim).set_lights({"lamp": {"color": [0.5, 0, 0]}}, ambient=0))
        built = sim._world.built()
        pixels = np.array([built.physics.render(env, sim.get_camera_params("top"), depth=False)[0] for env in range(3)])
        draws = sim._world.parameters.light
    leaning = -draws["direction"][:, 2] * draws["color"][:, 0]
    assert pixels[:, 0, 0] == pytest.approx(255 * leaning[:, None] * [1, 0, 0], abs=8)
    assert np.ptp(pixels[:, 0, 0, 0]) > 16
