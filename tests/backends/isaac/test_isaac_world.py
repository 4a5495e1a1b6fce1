"""Whole worlds as USD files, read back by OpenUSD."""

import math

import numpy as np
import pytest
from PIL import Image
from pxr import Gf, Usd, UsdGeom, UsdLux, UsdPhysics, UsdRender, UsdShade, UsdValidation

from isaac_drivers import UsdEngine
from strands_robots.backends.isaac import world_to_usd
from strands_robots.simulation import create_simulation, unwrap

CHEST = """<mujoco><worldbody><body name="chest">
  <geom name="back" type="box" size=".02 .2 .2" pos="-.2 0 .2"/>
  <body name="drawer" pos="0 0 .2"><joint name="out" type="slide" axis="1 0 0" range="-.3 .3"/>
    <geom name="tray" type="box" size=".1 .1 .05"/><site name="knob" pos=".1 0 0"/></body>
</body></worldbody></mujoco>"""

ROOM = """<mujoco><asset>
  <hfield name="h" nrow="2" ncol="3" size="2 1 .5 .1" elevation="0 0 1 0 0 0"/>
  <material name="glow" rgba="1 .5 0 1" emission=".4" metallic=".9" roughness=".2"/>
</asset><worldbody>
  <geom name="floor" type="hfield" hfield="h" pos="0 0 -1"/>
  <geom name="lamp" size=".1" pos="0 0 2" material="glow"/>
  <light name="spot" pos="1 0 3" dir="0 .6 -.8" diffuse=".8 .4 .2" cutoff="30"/>
  <light name="off" active="false"/>
  <camera name="eye" pos="0 -2 1" xyaxes="1 0 0 0 0 1" resolution="320 100" sensorsize=".032 .02"
    focalpixel="400 250" principalpixel="12 -7"/>
</worldbody></mujoco>"""


@pytest.fixture
def sim():
    with create_simulation("mujoco") as engine:
        unwrap(engine.create_world())
        yield engine


@pytest.fixture
def put(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text)
        return str(tmp_path / name)

    return write


@pytest.fixture
def export(sim, tmp_path):
    """Gives the stage, which passes every validator of OpenUSD's, and what it leaves out."""

    def run():
        left_out = world_to_usd(sim, tmp_path / "out/world.usda")
        stage = Usd.Stage.Open(str(tmp_path / "out/world.usda"))
        registry = UsdValidation.ValidationRegistry()
        names = [each.name for each in registry.GetAllValidatorMetadata() if "ShaderSdr" not in each.name]
        context = UsdValidation.ValidationContext(registry.GetOrLoadValidatorsByName(names))
        assert [error.GetMessage() for error in context.Validate(stage)] == []
        return stage, left_out

    return run


def named(stage, name):
    [prim] = [prim for prim in Usd.PrimRange(stage.GetDefaultPrim()) if prim.GetName() == name]
    return prim


def to_world(prim):
    return UsdGeom.Xformable(prim).ComputeLocalToWorldTransform(0)


def loose(put, body):
    return put("thing.xml", f'<mujoco><worldbody><body name="b">{body}</body></worldbody></mujoco>')


def test_furniture_is_where_it_was_put_as_open_as_it_is_and_meets_its_frame(sim, put, export):
    quarter_turn = [math.sqrt(0.5), 0, 0, math.sqrt(0.5)]
    unwrap(sim.add_object("o", model_path=put("chest.xml", CHEST), position=[1, 2, 0], orientation=quarter_turn))
    unwrap(sim.set_joint_positions({"o/out": 0.25}))
    stage, _ = export()
    assert list(to_world(named(stage, "o_knob")).ExtractTranslation()) == pytest.approx([1, 2.35, 0.2])
    assert named(stage, "o_out").GetAttribute("state:linear:physics:position").Get() == pytest.approx(0.25)
    back, tray = (named(stage, name).GetPath() for name in ("o_back", "o_tray"))
    found = UsdPhysics.UsdPhysicsLoadStageFromPrimRange(stage, ["/"])
    boxes = dict(zip(*found[UsdPhysics.ObjectType.CubeShape], strict=True))
    assert tray not in list(boxes[back].filteredCollisions)
    assert back not in list(boxes[tray].filteredCollisions)
    [slide] = found[UsdPhysics.ObjectType.PrismaticJoint][1]
    assert slide.body0 != boxes[back].rigidBody  # PhysX never lets a joint's own two links touch


def test_a_scene_keeps_its_height_field_and_its_materials(sim, put, export):
    unwrap(sim.load_scene(put("room.xml", ROOM)))
    stage, left_out = export()
    assert left_out == []
    for name in ("scene_floor", "scene_floor_visual"):
        prim = named(stage, name)
        points = [to_world(prim).Transform(point) for point in UsdGeom.Mesh(prim).GetPointsAttr().Get()]
        assert list(max(points, key=lambda point: point[2])) == pytest.approx([2, 1, -0.5])
    assert UsdPhysics.MeshCollisionAPI(named(stage, "scene_floor")).GetApproximationAttr().Get() == "none"
    look = UsdShade.MaterialBindingAPI(named(stage, "scene_lamp_visual")).ComputeBoundMaterial()[0]
    inputs = {each.GetBaseName(): each.Get() for each in look.ComputeSurfaceSource()[0].GetInputs()}
    assert [*inputs["emissiveColor"], inputs["metallic"], inputs["roughness"]] == pytest.approx([0.4, 0.2, 0, 0.9, 0.2])


def test_a_scene_keeps_the_lights_that_are_on_until_others_are_set(sim, put, export):
    unwrap(sim.load_scene(put("room.xml", ROOM)))
    stage, _ = export()
    [spot] = [prim for prim in stage.Traverse() if prim.IsA(UsdLux.SphereLight) or prim.IsA(UsdLux.DistantLight)]
    assert list(to_world(spot).ExtractTranslation()) == pytest.approx([1, 0, 3])
    assert list(to_world(spot).TransformDir((0, 0, -1))) == pytest.approx([0, 0.6, -0.8])
    assert list(UsdLux.LightAPI(spot).GetColorAttr().Get()) == pytest.approx([0.8, 0.4, 0.2])
    assert UsdLux.ShapingAPI(spot).GetShapingConeAngleAttr().Get() == 30

    del stage, spot  # OpenUSD would not read the file again
    unwrap(sim.set_lights({"key": {"direction": [1, 0, 0], "color": [0, 1, 0]}}, ambient=[0.1, 0.2, 0.3]))
    stage, _ = export()
    [key] = [prim for prim in stage.Traverse() if prim.IsA(UsdLux.SphereLight) or prim.IsA(UsdLux.DistantLight)]
    assert list(to_world(key).TransformDir((0, 0, -1))) == pytest.approx([1, 0, 0], abs=1e-6)
    assert list(UsdLux.LightAPI(named(stage, "ambient")).GetColorAttr().Get()) == pytest.approx([0.1, 0.2, 0.3])


def test_a_camera_sees_a_point_in_the_pixel_where_the_engine_does(sim, put, export):
    unwrap(sim.load_scene(put("room.xml", ROOM)))
    view = sim.get_camera_params("scene/eye")
    stage, _ = export()
    products = [UsdRender.Product(prim) for prim in stage.Traverse() if prim.IsA(UsdRender.Product)]
    [product] = [each for each in products if each.GetPath().name.endswith("eye")]
    assert tuple(product.GetResolutionAttr().Get()) == (320, 100)
    frustum = UsdGeom.Camera(stage.GetPrimAtPath(product.GetCameraRel().GetTargets()[0])).GetCamera(0).frustum
    x, y, _ = (frustum.ComputeViewMatrix() * frustum.ComputeProjectionMatrix()).Transform(Gf.Vec3d(0.3, 0, 1.2))
    centre = view.K[:2, 2]
    assert np.abs(centre - [160, 50]) == pytest.approx([12, 7])
    assert [160 * (1 + x), 50 * (1 - y)] == pytest.approx(centre + np.array([400 * 0.3, -250 * 0.2]) / 2, abs=1e-3)


def test_a_mesh_keeps_its_texture_the_right_way_up(sim, put, export, tmp_path):
    Image.fromarray(np.array([[[255, 0, 0]] * 4] * 2 + [[[0, 0, 255]] * 4] * 2, np.uint8)).save(tmp_path / "t.png")
    put("m.mtl", "newmtl m\nKd 1 1 1\nmap_Kd t.png\n")
    corners = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nvt .5 .1\nvt .5 .9\n"
    faces = "f 1/1 3/1 2/1\nf 1/1 2/1 4/2\nf 2/1 3/1 4/2\nf 3/1 1/1 4/2\n"
    unwrap(sim.add_object("m", shape="mesh", mesh_path=put("m.obj", f"mtllib m.mtl\n{corners}usemtl m\n{faces}")))
    stage, _ = export()
    [mesh] = [
        UsdGeom.Mesh(prim)
        for prim in named(stage, "m").GetChildren()
        if UsdGeom.PrimvarsAPI(prim).HasPrimvar("st") and prim.IsA(UsdGeom.Mesh)
    ]
    surface = UsdShade.MaterialBindingAPI(mesh).ComputeBoundMaterial()[0].ComputeSurfaceSource()[0]
    file = surface.GetInput("diffuseColor").GetConnectedSource()[0].GetInput("file").Get()
    pixels = np.array(Image.open(file.resolvedPath))
    heights = [to_world(mesh.GetPrim()).Transform(point)[2] for point in mesh.GetPointsAttr().Get()]
    _, v = UsdGeom.PrimvarsAPI(mesh).GetPrimvar("st").Get()[int(np.argmax(heights))]
    assert pixels[int((1 - v) * len(pixels)), 0, :3].tolist() == [255, 0, 0]


def test_torsion_and_a_free_joints_damping_are_written_as_physx_has_them_and_named(sim, put, export, caplog):
    """The ball has 2 kg and 0.008 kg m^2."""
    ball = '<joint name="j" type="free" damping=".4"/><geom name="g" size=".1" mass="2" condim="6" friction=".5 .02"/>'
    unwrap(sim.add_object("o", model_path=loose(put, ball)))
    stage, left_out = export()
    assert named(stage, "o_g").GetAttribute("physxCollision:minTorsionalPatchRadius").Get() == pytest.approx(0.04)
    link = named(stage, "o_g").GetParent()
    rates = [link.GetAttribute(f"physxRigidBody:{kind}Damping").Get() for kind in ("linear", "angular")]
    assert rates == pytest.approx([0.4 / 2, 0.4 / 0.008])
    for words in ("torsional_friction (the geom 'o/g')", "rolling_friction", "free_joint_damping (the joint 'o/"):
        assert words in "".join(left_out)
        assert words in caplog.text


def test_what_is_only_true_of_this_moment_is_named(sim, export):
    unwrap(sim.add_object("box", position=[0, 0, 1]))
    unwrap(sim.apply_force("box", [1, 0, 0]))
    unwrap(sim.step(5))
    assert export()[1] == ["the sky's picture", "the velocities", "the forces of apply_force"]


def test_what_usd_cannot_hold_is_refused_and_nothing_is_written(sim, put, export, tmp_path):
    unwrap(sim.add_object("o", model_path=loose(put, '<freejoint/><geom name="g" size=".1" solref=".2 1"/>')))
    with pytest.raises(ValueError, match=r"soft_contacts \(the geom 'o/g'\)"):
        export()
    with pytest.raises(ValueError, match="sim"):
        world_to_usd("mujoco", tmp_path / "out/world.usda")
    assert not (tmp_path / "out").exists()


def test_the_backend_tells_a_height_field_from_what_stands_on_it(put):
    """The field rises along x from 0 to 0.2. One ball lands on it, and one on a shelf 2 cm above it."""
    scene = """<mujoco><asset><hfield name="h" nrow="2" ncol="2" size="2 1 .2 .1" elevation="0 1 0 1"/></asset>
      <worldbody><geom name="floor" type="hfield" hfield="h"/>
      <geom name="shelf" type="box" size=".1 .1 .005" pos="1 0 .17"/></worldbody></mujoco>"""
    with UsdEngine() as sim:
        unwrap(sim.create_world())
        unwrap(sim.load_scene(put("ramp.xml", scene)))
        unwrap(sim.add_object("low", shape="sphere", size=[0.1] * 3, position=[-1, 0, 0.101]))
        unwrap(sim.add_object("high", shape="sphere", size=[0.1] * 3, position=[1, 0, 0.226]))
        unwrap(sim.step(50))
        touching = {frozenset([each["geom1"], each["geom2"]]) for each in unwrap(sim.get_contacts())["contacts"]}
    assert touching == {frozenset(["low_geom", "scene/floor"]), frozenset(["high_geom", "scene/shelf"])}
