"""An agent reads no file outside its folders by way of a URDF."""

import json

import pytest
import trimesh
from PIL import Image

from helpers import refused, write
from strands_robots.simulation import unwrap

pytestmark = pytest.mark.needs("strands")

CORNER = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nvt 0 0\nusemtl m\nf 1/1 2/1 3/1\n"


def robot(mesh="corner.obj", material="", top=""):
    shape = f'<visual><geometry><mesh filename="{mesh}"/></geometry>{material}</visual>'
    return f'<robot name="r">{top}<link name="base">{shape}</link></robot>'


def gltf(buffer):
    accessor = {"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}
    document = {"asset": {"version": "2.0"}, "buffers": [{"uri": buffer, "byteLength": 36}], "accessors": [accessor]}
    meshes = [{"primitives": [{"attributes": {"POSITION": 0}}]}]
    return json.dumps(document | {"bufferViews": [{"buffer": 0, "byteLength": 36}], "meshes": meshes})


@pytest.fixture
def call(sim, tmp_path):
    """The agent may read `in`, which lies beside `private`."""
    from strands_robots.agent import SimulationTool

    write(tmp_path, {"in/corner.obj": CORNER, "private/m.mtl": "newmtl m\nKd 1 0 0", "private/b.bin": "0" * 36})
    trimesh.creation.box([0.1] * 3).export(tmp_path / "private/cube.stl")
    Image.new("RGB", (2, 2)).save(tmp_path / "private/t.png")
    tool = SimulationTool(sim, read=[tmp_path / "in"])
    return lambda action, **arguments: tool.call({"action": action, "arguments": arguments})


TEXTURED = '<material name="m"><texture filename="{}"/></material>'
OUTSIDE = {
    "a relative mesh": {"r.urdf": robot("../private/cube.stl")},
    "a mesh from the folder above": {"r.urdf": robot("private/cube.stl")},
    "a package beside": {"r.urdf": robot("package://private/cube.stl")},
    "an escaped name": {"r.urdf": robot("%2e%2e/private/cube.stl")},
    "a meshdir": {"r.urdf": robot("x/cube.stl", top='<mujoco><compiler meshdir="../private"/></mujoco>')},
    "a texture": {"r.urdf": robot(material=TEXTURED.format("private/t.png"))},
    "a named material's texture": {"r.urdf": robot(top=TEXTURED.format("../private/t.png"))},
    "an MTL": {"r.urdf": robot("a.obj"), "a.obj": "mtllib ../private/m.mtl\n" + CORNER},
    "an MTL's texture": {
        "r.urdf": robot("a.obj"),
        "a.obj": "mtllib a.mtl\n" + CORNER,
        "a.mtl": "newmtl m\nmap_Kd ../private/t.png",
    },
    "a glTF buffer": {"r.urdf": robot("a.gltf"), "a.gltf": gltf("../private/b.bin")},
}


@pytest.mark.parametrize("case", OUTSIDE)
def test_a_file_outside_is_refused(sim, call, tmp_path, case):
    write(tmp_path / "in", OUTSIDE[case])
    refused(call("add_robot", name="r", urdf_path="r.urdf", fixed_base=True), "only under")
    refused(call("add_object", name="r", model_path="r.urdf"), "only under")
    refused(call("load_scene", scene_path="r.urdf"), "only under")
    assert (sim.list_robots(), unwrap(sim.list_objects())["objects"]) == ([], {})


@pytest.mark.parametrize(("link", "mesh"), [("CUBE.STL", "cube.stl"), ("package.xml", "package://p/corner.obj")])
def test_a_link_that_leads_outside_is_refused(call, tmp_path, link, mesh):
    write(tmp_path / "in", {"r.urdf": robot(mesh)})
    (tmp_path / "in" / link).symlink_to(tmp_path / "private/cube.stl")
    refused(call("add_robot", name="r", urdf_path="r.urdf", fixed_base=True), "only under")


def test_a_spec_that_names_a_link_is_judged_from_the_links_folder(call, tmp_path):
    spec = "default_robot: demo_arm\nobjects: {thing: {model_path: r.urdf}}"
    write(tmp_path / "in", {"deep/r.urdf": robot("../private/cube.stl"), "private/cube.stl": "", "task.yaml": spec})
    (tmp_path / "in/r.urdf").symlink_to("deep/r.urdf")
    refused(call("register_benchmark_from_file", benchmark_name="t", spec_path="task.yaml"), "only under")


def test_a_package_inside_loads_whole(call, tmp_path):
    urdf = robot("package://kit/meshes/a.obj", top="<drake:note/>")
    files = {"urdf/r.urdf": urdf, "meshes/a.obj": "mtllib a.mtl\n" + CORNER, "meshes/a.mtl": "newmtl m\nmap_Kd t.png"}
    write(tmp_path / "in/kit", files)
    Image.new("RGB", (2, 2)).save(tmp_path / "in/kit/meshes/t.png")
    added = unwrap(call("add_robot", name="r", urdf_path="kit/urdf/r.urdf", fixed_base=True))
    assert not any("looks" in note for note in added["notes"])
