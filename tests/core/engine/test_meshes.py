"""A mesh object collides and turns as it looks, and an object's friction counts. The kit has more, for each engine."""

import concurrent.futures
from pathlib import Path

import mujoco
import numpy as np
import pytest
import trimesh
from PIL import Image

from helpers import position, python, refused
from strands_robots.engine.loader.meshes import MeshShapes, convex, decomposition
from strands_robots.simulation import Robot, create_simulation, make_predicate, result_text, unwrap

pytestmark = pytest.mark.usefixtures("scratch")

PLACE = {"scale": (1, 1, 1), "place": {"pos": (0, 0, 0), "quat": (1, 0, 0, 0), "group": 0}}


def box(size, at=(0, 0, 0)):
    return trimesh.creation.box(size).apply_translation(at)


def prism(outline, depth):
    """A polygon in x and y that can be seen whole from its first corner, pulled along z."""
    fan = [[0, i, i + 1] for i in range(1, len(outline) - 1)]
    return trimesh.creation.extrude_triangulation(np.array(outline, float), np.array(fan), depth)


def ell():
    """A bracket of two legs, each 0.2 by 0.05 by 0.04."""
    return prism([(0, 0), (0.2, 0), (0.2, 0.05), (0.05, 0.05), (0.05, 0.2), (0, 0.2)], 0.04)


def save(*solids, name="it.obj", named=True):
    """An OBJ file with an object for each."""
    lines = []
    for solid in solids:
        lines += ["o part"] * named + [f"v {x} {y} {z}" for x, y, z in solid.vertices]
        lines += [f"f {a} {b} {c}" for a, b, c in solid.faces - len(solid.vertices)]
    Path(name).write_text("\n".join(lines))
    return name


def add(sim, path, **arguments):
    return sim.add_object("it", "mesh", mesh_path=path, **arguments)


def model_of(sim):
    return sim._world.built().layout.model


def colliders(model):
    return int(np.count_nonzero(model.geom_contype[model.geom_type == int(mujoco.mjtGeom.mjGEOM_MESH)]))


def rests_at(sim, x, y, diameter=0.02):
    """The height of the surface that a ball comes to lie on."""
    unwrap(sim.add_object("ball", "sphere", [x, y, 0.15], size=[diameter]))
    unwrap(sim.step(400))
    return position(sim, "ball")[2] - diameter / 2


def inertia_of(sim):
    """The mass, the centre of mass, and the tensor about that."""
    body = model_of(sim).body("it")
    axes = trimesh.transformations.quaternion_matrix(body.iquat)[:3, :3]
    return body.mass[0], body.ipos, axes * body.inertia @ axes.T


# What collides


@pytest.mark.parametrize("named", [True, False])
def test_convex_parts_stay_as_they_are(sim, named):
    bar = box([0.3, 0.1, 0.1], [0, 0, 0.05])
    stem = box([0.1, 0.2, 0.1], [0, 0.05, 0.05])  # as voluminous as their hull
    unwrap(add(sim, save(bar, stem, named=named), is_static=True))
    assert colliders(model_of(sim)) == 2
    assert rests_at(sim, 0.07, 0.07) == pytest.approx(0, abs=1e-3)


def test_a_convex_mesh_is_one_geom_with_its_old_name(sim):
    unwrap(add(sim, save(trimesh.creation.icosphere(2, 0.05))))
    assert unwrap(sim.list_bodies())["geoms"] == ["ground", "it_geom"]


def test_a_hole_in_a_thin_plate_is_open(sim):
    plate = trimesh.creation.annulus(0.02, 0.1, 0.005, sections=12)  # it fills 96% of its hull
    unwrap(add(sim, save(plate), position=[0, 0, 0.1], is_static=True))
    assert rests_at(sim, 0, 0) == pytest.approx(0, abs=1e-3)


def test_a_flat_mesh_is_thickened_and_carries_a_ball(sim):
    card = trimesh.Trimesh([[-1, -1, 0], [1, -1, 0], [0, 1, 0]], [[0, 1, 2]])
    assert "thickened" in result_text(add(sim, save(card), position=[0, 0, 0.13], is_static=True))
    assert rests_at(sim, 0, 0) == pytest.approx(0.13, abs=1e-3)


def test_a_concave_marker_is_not_cut_up(sim, monkeypatch):
    monkeypatch.setattr(decomposition, "TIME_LIMIT", 0)
    unwrap(add(sim, save(ell().apply_scale([1, 2, 1])), collides=False, is_static=True))
    assert rests_at(sim, 0.02, 0.02) == pytest.approx(0, abs=1e-3)


def test_each_part_touches_under_the_objects_name(sim):
    unwrap(add(sim, save(ell())))
    unwrap(sim.step(50))
    assert {(c["geom1"], c["geom2"]) for c in unwrap(sim.get_contacts())["contacts"]} == {("ground", "it_geom")}
    assert rests_at(sim, 0.15, 0.025) == pytest.approx(0.04, abs=1e-3)
    assert make_predicate("contact_between", geom_a="it_geom", geom_b="ball")(sim)


def link_hulls(path, **arguments):
    spec = mujoco.MjSpec()
    notes = []
    MeshShapes(spec, notes, []).add_collision(spec.worldbody, Path(path), **PLACE, **arguments)
    return colliders(spec.compile()), notes


def test_a_link_has_a_hull_for_each_solid_unless_it_is_decomposed():
    assert link_hulls(save(ell())) == (1, [])
    assert link_hulls(save(ell()), decompose=True)[0] > 1
    assert link_hulls(save(ell(), box([0.1] * 3, [0, 0, 1]))) == (2, [])


def test_too_many_parts_are_named(monkeypatch):
    monkeypatch.setattr(convex, "MAX_PARTS", 2)
    count, (note,) = link_hulls(save(*(box([0.1] * 3, [x, 0, 0]) for x in range(3))))
    assert count == 1
    assert note.endswith("parts collides as one hull: it.obj.")


# The cache


@pytest.fixture
def cache(scratch, monkeypatch):
    monkeypatch.setenv("STRANDS_CACHE_DIR", str(scratch / "cache"))
    return scratch / "cache/convex_parts"


def decomposed(path, **arguments):
    with create_simulation() as sim:
        unwrap(sim.create_world())
        unwrap(add(sim, path, **arguments))
        return model_of(sim).mesh_vert.tolist()


def test_parts_are_the_same_when_made_at_once_cached_or_made_again(cache, monkeypatch):
    path = save(ell())
    with concurrent.futures.ThreadPoolExecutor() as pool:
        first, second = pool.map(decomposed, [path] * 2)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-40])
    assert first == second == decomposed(path)
    monkeypatch.setattr(decomposition, "TIME_LIMIT", 0)
    assert decomposed(path) == first
    assert len(decomposed(path, scale=2)) == len(first)
    assert list(cache.iterdir()) == [entry]


def test_an_edited_file_is_cut_again_and_a_slow_one_is_refused(sim, cache, monkeypatch):
    decomposed(save(ell()))
    monkeypatch.setattr(decomposition, "TIME_LIMIT", 0)
    refused(add(sim, save(ell().apply_scale([1, 1, 2]))), "it.obj", "more than 0 s", "convex_hull=True")
    unwrap(add(sim, "it.obj", convex_hull=True))


def test_a_cache_that_cannot_be_written_costs_only_time(sim, cache):
    cache.parent.touch()
    unwrap(add(sim, save(ell())))
    assert colliders(model_of(sim)) > 1


def test_plain_worlds_import_no_mesh_library():
    script = """
        import sys
        from strands_robots.simulation import create_simulation, unwrap
        sim = create_simulation("mujoco")
        sim.create_world()
        unwrap(sim.add_object("cube", friction=0.5, material={"builtin": "checker"}))
        unwrap(sim.step())
        print({"coacd", "collada", "mapbox_earcut", "scipy", "trimesh"} & set(sys.modules))
    """
    assert python(script) == "set()"


# Mass


LEGS = (box([0.2, 0.05, 0.04], [0.1, 0.025, 0.02]), box([0.05, 0.2, 0.04], [0.025, 0.1, 0.02]))


def inside_out(solid):
    return trimesh.Trimesh(solid.vertices, solid.faces[:, ::-1])


@pytest.mark.parametrize(
    ("solids", "arguments", "tolerance"),
    [
        ([ell()], {}, 1e-9),
        ([ell()], {"convex_hull": True}, 1e-9),
        ([inside_out(ell())], {}, 1e-9),
        (LEGS, {}, 3e-3),
        ([*LEGS, LEGS[1]], {}, 3e-3),
    ],
    ids=["cut up", "hull", "inside out", "overlapping", "saved twice"],
)
def test_inertia_is_that_of_the_solid(sim, solids, arguments, tolerance):
    unwrap(add(sim, save(*solids), mass=2, **arguments))
    mass, centre, tensor = inertia_of(sim)
    solid = ell()
    expected = 2 * solid.moment_inertia / solid.volume
    assert mass == 2
    assert centre == pytest.approx(solid.center_mass, abs=0.2 * tolerance)
    assert tensor == pytest.approx(expected, abs=tolerance * expected.max())


def test_an_open_surface_has_the_inertia_of_what_collides(sim):
    cube = box([0.2] * 3)
    unwrap(add(sim, save(trimesh.Trimesh(cube.vertices, cube.faces[1:])), mass=6, convex_hull=True))
    assert inertia_of(sim)[2] == pytest.approx(np.eye(3) * 0.2**2)


def test_a_cavity_has_no_mass(sim):
    unwrap(add(sim, save(box([0.2] * 3), inside_out(box([0.1] * 3))), mass=7))
    assert inertia_of(sim)[2] == pytest.approx(np.eye(3) * (8 * 0.2**2 - 0.1**2) / 6)


# Size


def test_sizes_that_suggest_millimetres_are_refused(sim):
    refused(add(sim, save(box([8, 4, 2]))), "8 m long", "scale=0.001", "0.008 m")
    refused(add(sim, save(box([80, 4, 2])), is_static=True), "80 m long", "scale=0.001")
    refused(add(sim, "it.obj", scale=1e-9), "scale=1e-09", "0.0001")
    refused(add(sim, "it.obj", scale=1, size=[1, 1, 1]), "scale")
    assert unwrap(add(sim, "it.obj", scale=0.001))["size"] == pytest.approx([0.08, 0.004, 0.002])


@pytest.mark.parametrize(
    ("arguments", "size", "is_noted"),
    [({"scale": 1}, [8, 4, 2], False), ({"size": [1, 2, 3]}, [1, 2, 3], False), ({"is_static": True}, [8, 4, 2], True)],
)
def test_a_large_mesh_may_be_meant(sim, arguments, size, is_noted):
    facts = unwrap(add(sim, save(box([8, 4, 2])), **arguments))
    assert (facts["size"], bool(facts["notes"])) == (size, is_noted)


# Looks

CARD = "".join(f"v {x} {y} 0\nvt {x} {y}\n" for x, y in ((0, 0), (1, 0), (1, 1), (0, 1)))


def hues(sim, eye, target):
    """The strongest channel in each quarter of the view of a unit square at a distance of one, in reading order."""
    unwrap(sim.add_camera("eye", list(eye), list(target), fov=53, width=16, height=16))
    seen = sim.get_frame("eye")[0][4::8, 4::8].reshape(4, 3)
    unwrap(sim.remove_camera("eye"))
    return "".join("rgb"[pixel.argmax()] if np.ptp(pixel) > pixel.max() / 2 else "-" for pixel in seen)


@pytest.fixture
def quarters():
    pixels = 255 * np.eye(3, dtype=np.uint8)[[[0, 1], [2, 2]]]
    Image.fromarray(pixels.repeat(8, axis=0).repeat(8, axis=1)).save("quarters.png")
    return "quarters.png"


@pytest.mark.parametrize(
    ("arguments", "seen"),
    [
        ({}, "rgrr"),
        ({"color": [0, 0, 1]}, "bbbb"),
        ({"material": {"specular": 0}}, "rgrr"),
        ({"material": {"texture": "quarters.png"}}, "rgbb"),
        ({"material": {"texture": "quarters.png", "texrepeat": [0.5, 1]}}, "rrbb"),
    ],
)
def test_the_callers_looks_replace_the_files(sim, quarters, arguments, seen):
    Path("it.mtl").write_text("newmtl red\nKd 1 0 0\nnewmtl green\nKd 0 1 0\n")
    middles = "v 1 .3 0\nvt 1 .3\nv .3 1 0\nvt .3 1\n"
    faces = "usemtl red\nf 1/1 2/2 5/5 6/6 4/4\nusemtl green\nf 5/5 3/3 6/6\n"
    Path("it.obj").write_text(f"mtllib it.mtl\n{CARD}{middles}{faces}")
    unwrap(add(sim, "it.obj", position=[0, 0, 2], is_static=True, **arguments))
    assert hues(sim, [0.5, 0.499, 3], [0.5, 0.5, 2]) == seen


def test_a_texture_is_upright_on_each_side_of_a_mesh_without_coordinates(sim, quarters):
    unwrap(add(sim, save(box([1, 1, 1])), position=[0, 0, 2], is_static=True, material={"texture": quarters}))
    eyes = ([1.5, 0, 2], [-1.5, 0, 2], [0, 1.5, 2], [0, -1.5, 2], [0, -0.001, 3.5])
    assert [hues(sim, eye, [0, 0, 2]) for eye in eyes] == ["rgbb"] * 5


def test_a_sheet_is_seen_from_behind_and_reports_its_colour(sim):
    Path("it.mtl").write_text("newmtl green\nKd 0 1 0\n")
    Path("it.obj").write_text(f"mtllib it.mtl\n{CARD}f 4 3 2 1\n")
    assert unwrap(add(sim, "it.obj", position=[0, 0, 2], is_static=True))["color"] == [0, 1, 0, 1]
    assert hues(sim, [0.5, 0.499, 3], [0.5, 0.5, 2]) == "gggg"


def test_each_corner_keeps_its_own_normal(sim):
    cube = box([0.1, 0.2, 0.3])
    lines = [f"v {x} {y} {z}" for x, y, z in cube.vertices] + [f"vn {x} {y} {z}" for x, y, z in cube.face_normals]
    lines += [f"f {a}//{n} {b}//{n} {c}//{n}" for n, (a, b, c) in enumerate(cube.faces + 1, 1)]
    Path("it.obj").write_text("\n".join(lines))
    unwrap(add(sim, "it.obj"))
    model = model_of(sim)
    square_to_faces, _ = trimesh.triangles.normals(model.mesh_vert[model.mesh_face])
    assert model.mesh_normal[model.mesh_facenormal] == pytest.approx(square_to_faces[:, None].repeat(3, 1), abs=1e-6)


def test_an_object_outlives_its_files(sim, quarters):
    unwrap(add(sim, save(ell()), material={"texture": quarters}))
    Path("it.obj").unlink()
    Path(quarters).unlink()
    assert rests_at(sim, 0.15, 0.025) == pytest.approx(0.04, abs=1e-3)


def test_an_object_of_parts_exports_to_usd(sim, quarters):
    from pxr import Usd, UsdPhysics

    from strands_robots.backends.isaac import world_to_usd

    unwrap(add(sim, save(*LEGS), mass=2, friction=0.25, material={"texture": quarters}))
    world_to_usd(sim, "world.usda")
    stage = Usd.Stage.Open("world.usda")
    (body,) = (prim for prim in stage.Traverse() if prim.HasAPI(UsdPhysics.MassAPI) and prim.GetName() == "it")
    moments = UsdPhysics.MassAPI(body).GetDiagonalInertiaAttr().Get()
    assert sorted(moments) == pytest.approx(2 * ell().principal_inertia_components / ell().volume, rel=3e-3)
    assert sum(prim.HasAPI(UsdPhysics.CollisionAPI) for prim in Usd.PrimRange(body)) == 2
    assert 0.25 in [prim.GetAttribute("physics:dynamicFriction").Get() for prim in stage.Traverse()]
    assert Image.open(quarters).tobytes() in [Image.open(file).tobytes() for file in Path().glob("*/*.png")]


# Friction


@pytest.mark.parametrize("friction", [0, 2, 10])
def test_an_object_rests_on_the_ground_at_any_friction(sim, friction):
    unwrap(sim.add_object("cube", position=[0, 0, 0.05], friction=friction))
    unwrap(sim.step(500))
    assert position(sim, "cube") == pytest.approx([0, 0, 0.025], abs=1e-3)


@pytest.mark.parametrize("friction", [-0.1, 11, float("nan"), "high"])
def test_friction_has_a_domain(sim, friction):
    refused(sim.add_object("cube", friction=friction), "friction")


@pytest.mark.parametrize(("friction", "lifted"), [(0.001, 0), (1, 2)])
def test_a_slippery_cube_cannot_be_picked_by_pads_with_priority(real, friction, lifted):
    Path("slippery.yaml").write_text(f"extends: pick_cube\nobjects: {{cube: {{friction: {friction}}}}}")
    with Robot(real("so101")) as sim:
        unwrap(sim.register_benchmark_from_file("slippery", "slippery.yaml"))
        report = unwrap(sim.evaluate_benchmark("slippery", policy_provider="scripted", n_episodes=2, seed=0))
    assert report["n_success"] == lifted
