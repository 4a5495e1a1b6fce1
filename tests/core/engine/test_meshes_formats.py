"""Each mesh format is read as its reference says, and what is not kept is refused or named."""

import base64
import io
import json
import math
import struct
from pathlib import Path

import numpy as np
import pytest
import trimesh
from PIL import Image

from helpers import python, refused, snapshot
from strands_robots.engine.loader.meshes import mesh_files
from strands_robots.engine.loader.meshes.formats import read_mesh
from strands_robots.simulation import result_text, unwrap

pytestmark = pytest.mark.usefixtures("scratch")

TRIANGLE = "v 0 0 0\nv 1 0 0\nv 0 1 0\n"
ELL = [(2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0)]
"""An outline of area 3. A fan from its first corner covers 4."""


def put(name, content):
    path = Path(name).absolute()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def png(color=(255, 0, 0)):
    stream = io.BytesIO()
    Image.new("RGB", (2, 2), color).save(stream, "PNG")
    return stream.getvalue()


def triangles(path):
    return np.concatenate([part.positions.corners() for part in read_mesh(path).parts])


def facing(path):
    """The sum of its triangles' areas as vectors, and as numbers."""
    vectors = trimesh.triangles.cross(triangles(path)) / 2
    return [*vectors.sum(axis=0), np.linalg.norm(vectors, axis=1).sum()]


def add(sim, path, **arguments):
    return sim.add_object("it", "mesh", mesh_path=str(path), **{"convex_hull": True} | arguments)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply", "STL"])
def test_another_librarys_file_has_its_triangles(suffix):
    torus = trimesh.creation.torus(0.1, 0.03, major_sections=8, minor_sections=5)
    path = put(f"a ring.{suffix}", torus.export(file_type=suffix.lower()))
    assert triangles(path) == pytest.approx(torus.triangles, abs=1e-7)


# OBJ and MTL


def test_obj_negative_indices_count_from_their_own_line():
    path = put("a.obj", f"{TRIANGLE}f -3 -2 -1\nv 0 0 5\nv 1 0 5\nv 0 1 5\nf -3 -2 -1\n")
    assert triangles(path)[..., 2].tolist() == [[0] * 3, [5] * 3]


def test_obj_concave_polygons_are_not_filled_in():
    path = put("a.obj", "".join(f"v {x} {y} 0\n" for x, y in ELL) + "f 1 2 3 4 5 6\n")
    assert facing(path) == [0, 0, 3, 3]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TRIANGLE + "f 1 2 3",
        (TRIANGLE + "f 1 2 3\n").replace("\n", "\r\n"),
        (TRIANGLE + "f 1 2 3\n").replace("\n", "\r"),
        (TRIANGLE + "f 1 2 3\n").replace(" ", "\t "),
        TRIANGLE + "  f 1 \\\n 2 3 # the only face\n",
        TRIANGLE + "vt 0\nvn 0 0 1\nf 1/1 2//1 3/1/1\n",
        "v 0 0 0 1\nv 1e0 0 0\nv 0 +1. 0\nf 1/ 2/ 3/\n\0\0",
    ],
)
def test_obj_as_exporters_spell_it(text):
    assert triangles(put("a.obj", text)).tolist() == [[[0, 0, 0], [1, 0, 0], [0, 1, 0]]]


def test_obj_materials_go_on_their_own_faces():
    put("a b.mtl", "newmtl red one\nKd 1 0 0\nd 0.5\nnewmtl grey\nKd 0.25\nTr 0.25\n")
    path = put("a.obj", f"mtllib a b.mtl\n{TRIANGLE}f 1 2 3\nusemtl red one\nf 1 2 3\nf 3 2 1\nusemtl grey\nf 1 2 3\n")
    found = {part.material.color: len(part.objects) for part in read_mesh(path).parts}
    assert found == {None: 1, (1, 0, 0, 0.5): 2, (0.25, 0.25, 0.25, 0.75): 1}


@pytest.mark.parametrize(
    ("written", "file"),
    [
        ("../looks/my skin.png", "looks/my skin.png"),
        ("..\\looks\\Skin.PNG", "looks/skin.png"),
        ("C:\\Users\\me\\skin.png", "meshes/skin.png"),
    ],
)
def test_obj_textures_are_found_placed_and_listed(written, file):
    image = put(file, png())
    library = put("meshes/a.mtl", f"newmtl m\nKd 0 0 0\nmap_Kd -s 2 3 1 -o 0.5 0 0 {written}\n")
    path = put("meshes/a.obj", f"mtllib a.mtl\nusemtl m\n{TRIANGLE}vt 1 1\nf 1/1 2/1 3/1\n")
    (part,) = read_mesh(path).parts
    assert (part.material.color, part.material.texture.data) == ((1, 1, 1, 1), png())
    assert part.uvs.values.tolist() == [[2.5, 3]]
    assert [file.resolve() for file in mesh_files(path)] == [path, library, image]


def test_obj_names_what_is_not_used(sim):
    put("a.mtl", "# made by hand\nnewmtl m\nKd 1 0 0\nKa 0 0 0\nKs 1 1 1\nKe 1 0 0\nmap_Bump b.png\n")
    path = put("a.obj", f"mtllib a.mtl\nusemtl m\ns off\n{TRIANGLE}f 1 2 3\nl 1 2\nlod 5\n")
    result = add(sim, path)
    expected = "mesh file contents (lines, 'lod' statements, gloss, emission, map_bump textures)"
    assert unwrap(result)["unused"] == [expected]
    assert expected in result_text(result)


@pytest.mark.parametrize(
    ("library", "face", "note"),
    [
        (None, "1/1 2/1 3/1", "a.mtl is missing"),
        ("newmtl other\n", "1/1 2/1 3/1", "the material 'm' is not defined"),
        ("newmtl m\nKd spectral x.rfl\n", "1/1 2/1 3/1", "the material 'm' in a.mtl cannot be read"),
        ("newmtl m\nmap_Kd gone.png\n", "1/1 2/1 3/1", "the texture gone.png is missing"),
        ("newmtl m\nmap_Kd a.mtl\n", "1/1 2/1 3/1", "the texture a.mtl cannot be read"),
        ("newmtl m\nmap_Kd skin.png\n", "1 2 3", "no texture coordinates"),
    ],
)
def test_looks_that_are_lost_get_a_note(sim, library, face, note):
    put("skin.png", png())
    if library:
        put("a.mtl", library)
    assert note in result_text(add(sim, put("a.obj", f"mtllib a.mtl\nusemtl m\n{TRIANGLE}vt 0 0\nf {face}\n")))


# PLY


def ply(encoding, vertex, vertices, faces, face="", comment=""):
    """Each vertex is three floats and then bytes, and each face a list of indices and then bytes."""
    header = f"ply\nformat {encoding} 1.0\n{comment}element vertex {len(vertices)}\n"
    header += "".join(f"property float {axis}\n" for axis in "xyz")
    header += "".join(f"property uchar {name}\n" for name in vertex.split())
    header += f"element face {len(faces)}\nproperty list uchar int vertex_indices\n"
    header += "".join(f"property uint8 {name}\n" for name in face.split()) + "end_header\n"
    rows = [("3f" + "B" * (len(row) - 3), row) for row in vertices]
    rows += [(f"B{len(corners)}i{len(rest)}B", (len(corners), *corners, *rest)) for corners, *rest in faces]
    if encoding == "ascii":
        return header + "".join(" ".join(map(str, row)) + "\n" for _, row in rows)
    order = "<" if "little" in encoding else ">"
    return header.encode() + b"".join(struct.pack(order + layout, *row) for layout, row in rows)


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_ply_mixes_polygons_and_colours_its_faces(encoding):
    faces = [((4, 5, 0), 255, 0, 0), (range(6), 0, 0, 51)]
    path = put("a.ply", ply(encoding, "quality", [(x, y, 0, 7) for x, y in ELL], faces, "red green blue"))
    mesh = read_mesh(path)
    assert facing(path) == [0, 0, 4, 4]
    assert mesh.parts[0].colors.corners()[:, 0].tolist() == [[1, 0, 0, 1]] + [[0, 0, 0.2, 1]] * 4
    assert mesh.unused == ["the property quality"]


def test_ply_has_vertex_colours_and_a_texture():
    image = put("skin.png", png())
    vertices = [(0, 0, 0, 255, 0, 0, 0, 0), (1, 0, 0, 0, 255, 0, 1, 0), (0, 1, 0, 0, 0, 255, 0, 1)]
    text = ply("ascii", "red green blue s t", vertices, [((0, 1, 2),)], comment="comment TextureFile skin.png\n")
    path = put("a.ply", text.replace("\n", "\r\n"))
    (part,) = read_mesh(path).parts
    assert part.colors.corners()[0, :, :3].tolist() == np.eye(3).tolist()
    assert (part.uvs.corners().tolist(), part.material.texture.data) == ([[[0, 0], [1, 0], [0, 1]]], png())
    assert mesh_files(path) == [path, image]


# glTF


def gltf(arrays=(), primitive=None, node=None, **tree):
    """One node with one primitive. Accessor 0 is a unit square in x and y, whose corners go round."""
    arrays = [np.float32([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]), np.uint16([[0], [1], [2]]), *arrays]
    kinds = {"float32": 5126, "uint16": 5123, "uint8": 5121}
    shapes = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4"}
    return {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0, **(node or {})}],
        "meshes": [{"primitives": [primitive or {"attributes": {"POSITION": 0}, "indices": 1}]}],
        "buffers": [{"uri": f"data:;base64,{base64.b64encode(a).decode()}", "byteLength": a.nbytes} for a in arrays],
        "bufferViews": [{"buffer": i, "byteLength": a.nbytes} for i, a in enumerate(arrays)],
        "accessors": [
            {"bufferView": i, "count": len(a), "componentType": kinds[a.dtype.name], "type": shapes[a.shape[1]]}
            for i, a in enumerate(arrays)
        ],
        **tree,
    }


def saved(tree):
    return put("a.gltf", json.dumps(tree))


def test_gltf_nodes_nest_and_y_is_up():
    half = math.sqrt(0.5)
    parent = {"children": [1], "translation": [0, 5, 0], "rotation": [0, half, 0, half]}  # it turns x to -z
    path = saved(gltf(nodes=[parent, {"mesh": 0, "scale": [2, 3, 1]}, {"mesh": 0, "name": "in no scene"}]))
    assert triangles(path) == pytest.approx(np.array([[[0, 0, 5], [0, 2, 5], [0, 2, 8]]]))


def test_gltf_mirror_images_face_outwards():
    assert facing(saved(gltf(node={"scale": [-1, 1, 1]}))) == facing(saved(gltf())) == [0, -0.5, 0, 0.5]


@pytest.mark.parametrize(("mode", "order"), [(5, [0, 1, 3, 2]), (6, [0, 1, 2, 3])])
def test_gltf_strips_and_fans(mode, order):
    primitive = {"attributes": {"POSITION": 0}, "indices": 2, "mode": mode}
    assert facing(saved(gltf([np.uint8(order).reshape(4, 1)], primitive))) == [0, -1, 0, 1]


def test_gltf_sparse_accessors_replace_rows():
    tree = gltf([np.uint8([[2]]), np.float32([[1, 7, 0]])])
    indices = {"bufferView": 2, "componentType": 5121}
    tree["accessors"][0]["sparse"] = {"count": 1, "indices": indices, "values": {"bufferView": 3}}
    assert triangles(saved(tree))[0, 2].tolist() == [1, 0, 7]


def test_gltf_morphs_skins_and_instances_stand_as_saved():
    lift = np.float32([[0, 2, 0]] * 4)
    plain = {"attributes": {"POSITION": 0}, "indices": 1}
    morphed = gltf([lift], plain | {"targets": [{"POSITION": 2}]}, {"weights": [0.5]})
    assert triangles(saved(morphed))[..., 2].min() == 1

    weights = [np.zeros((4, 4), np.uint8), np.float32([[1, 0, 0, 0]] * 4)]
    skinned = gltf(weights, plain | {"attributes": {"POSITION": 0, "JOINTS_0": 2, "WEIGHTS_0": 3}})
    skinned["nodes"] = [{"mesh": 0, "skin": 0, "children": [1]}, {"translation": [0, 3, 0]}]
    assert triangles(saved(skinned | {"skins": [{"joints": [1]}]}))[..., 2].min() == 3

    instancing = {"EXT_mesh_gpu_instancing": {"attributes": {"TRANSLATION": 2}}}
    instanced = gltf([np.float32([[0, 0, 0], [0, 4, 0]])], node={"extensions": instancing})
    assert triangles(saved(instanced))[:, 0, 2].tolist() == [0, 4]


def test_gltf_colours_are_linear_and_uvs_start_at_the_top():
    image = put("my skin.png", png())
    use = {"index": 0, "extensions": {"KHR_texture_transform": {"scale": [2, 1]}}}
    pbr = {"baseColorFactor": [0.214041, 1, 0, 0.5], "baseColorTexture": use, "metallicFactor": 1}
    tree = gltf(
        [np.float32([[0.25, 0.25]] * 4)],
        {"attributes": {"POSITION": 0, "TEXCOORD_0": 2}, "indices": 1, "material": 0},
        materials=[{"pbrMetallicRoughness": pbr, "normalTexture": {"index": 0}}],
        textures=[{"source": 0}],
        images=[{"uri": "my%20skin.png"}],
        animations=[{}],
    )
    mesh = read_mesh(saved(tree))
    (part,) = mesh.parts
    assert part.material.color == pytest.approx([0.5, 1, 0, 1], abs=1e-5)  # it is opaque unless alphaMode says so
    assert (part.uvs.values[0].tolist(), part.material.texture.data) == ([0.5, 0.75], png())
    assert mesh.unused == ["animations", "normalTexture", "gloss"]
    assert mesh_files(saved(tree))[1:] == [image]


def test_another_librarys_glb_stands_up_with_its_texture(sim):
    bottle = trimesh.creation.box([0.05, 0.3, 0.1])
    bottle.visual = trimesh.visual.TextureVisuals(np.zeros((8, 2)), image=Image.new("RGB", (2, 2), (9, 8, 7)))
    path = put("a.glb", bottle.export(file_type="glb"))
    assert unwrap(add(sim, path))["size"] == pytest.approx([0.05, 0.1, 0.3])
    assert Image.open(io.BytesIO(read_mesh(path).parts[0].material.texture.data)).getpixel((0, 0)) == (9, 8, 7)


# COLLADA

INSTANCE = """<instance_geometry url="#g"><bind_material><technique_common>
  <instance_material symbol="s" target="#m"/></technique_common></bind_material></instance_geometry>"""


def collada(asset="<up_axis>Z_UP</up_axis>", node=INSTANCE, diffuse="<color>0.5 0 1 1</color>", more=""):
    """The L in x and y, as one polygon."""
    return f"""<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1"><asset>{asset}</asset>
    {more}
    <library_effects><effect id="e"><profile_COMMON><technique sid="t">
      <phong><diffuse>{diffuse}</diffuse><specular><color>1 1 1 1</color></specular></phong>
    </technique></profile_COMMON></effect></library_effects>
    <library_materials><material id="m"><instance_effect url="#e"/></material></library_materials>
    <library_geometries><geometry id="g"><mesh>
      <source id="p"><float_array id="a" count="18">{" ".join(f"{x}.0 {y}.0 0" for x, y in ELL)}</float_array>
        <technique_common><accessor source="#a" count="6" stride="3">
          <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
        </accessor></technique_common></source>
      <vertices id="v"><input semantic="POSITION" source="#p"/></vertices>
      <polylist count="1" material="s">
        <input semantic="VERTEX" source="#v" offset="0"/><vcount>6</vcount><p>0 1 2 3 4 5</p></polylist>
    </mesh></geometry></library_geometries>
    <library_visual_scenes><visual_scene id="w"><node id="n">{node}</node></visual_scene></library_visual_scenes>
    <scene><instance_visual_scene url="#w"/></scene></COLLADA>"""


@pytest.mark.parametrize("mark", [".", ","])
def test_collada_has_a_unit_transforms_and_colours(mark):
    node = f'<translate>0 0 1.5</translate><node id="k"><scale>2 2 2</scale>{INSTANCE}</node>'
    text = collada('<unit meter="0.5"/>', node, more="<library_physics_models><a/></library_physics_models>")
    path = put("a.dae", text.replace(".5", f"{mark}5").replace(".0", f"{mark}0"))
    mesh = read_mesh(path)
    assert facing(path) == [0, 0, 3, 3]
    assert np.all(triangles(path)[..., 2] == 0.75)
    assert (mesh.parts[0].material.color, mesh.unused) == ((0.5, 0, 1, 1), ["physics models", "gloss"])


@pytest.mark.parametrize(("up", "size"), [("Z_UP", [1, 2, 0]), ("Y_UP", [1, 0, 2]), ("X_UP", [2, 0, 1])])
def test_collada_objects_stand_on_their_up_axis(sim, up, size):
    path = put("a.dae", collada(f"<up_axis>{up}</up_axis>", f"<scale>0.5 1 1</scale>{INSTANCE}"))
    assert unwrap(add(sim, path))["size"] == size


def test_collada_textures_are_found_and_listed():
    image = put("my skin.png", png())
    images = '<library_images><image id="i"><init_from>file://my%20skin.png</init_from></image></library_images>'
    path = put("a.dae", collada(diffuse='<texture texture="i" texcoord="uv"/>', more=images))
    assert read_mesh(path).parts[0].material.texture.data == png()
    assert mesh_files(path) == [path, image]


# STL

FACET = "facet normal 0 0 1\nouter loop\nvertex 0 0 {0}\nvertex 1 0 {0}\nvertex 0 1 {0}\nendloop\nendfacet\n"


def binary_stl(count=1, attribute=0):
    return b"solid, and yet binary".ljust(80) + struct.pack("<I12fH", count, *[0] * 6, 1, 0, 0, 0, 1, 0, attribute)


def test_stl_as_text_has_several_solids():
    text = "".join(f"solid part\n{FACET.format(z)}endsolid part\n" for z in (0, 2))
    for spelled in (text, text.upper(), "\ufeff" + text.replace("\n", "\r\n")):
        assert triangles(put("a.stl", spelled))[:, 0, 2].tolist() == [0, 2]


def test_stl_may_be_padded_and_names_its_colours():
    path = put("a.stl", binary_stl(attribute=0x801F) + b"\0\0")
    assert (facing(path), read_mesh(path).unused) == ([0, 0, 0.5, 0.5], ["STL colours"])


# All formats

CORNERS = [(0, 0, 0), (1, 0, 0), (0, 1, 0)]
DRACO = "KHR_draco_mesh_compression"
DOUBLING = "".join(f'<node id="d{i + 1}">' + f'<instance_node url="#d{i}"/>' * 2 + "</node>" for i in range(30))
BOMB = f'<library_nodes><node id="d0">{INSTANCE}</node>{DOUBLING}</library_nodes>'
BROKEN = [
    ("a.fbx", "", "must be one of"),
    ("a.dae", "", "it is empty"),
    ("a.ply", ply("ascii", "", CORNERS, []).replace("float x", "real x"), "'property real x'"),
    ("a.obj", TRIANGLE, "point cloud"),
    ("a.obj", "version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ("a.obj", f"{TRIANGLE}f 1 2 3\n".encode("utf-16"), "UTF-16"),
    ("a.obj", f"{TRIANGLE}f 1 2 4\n", "outside the 3"),
    ("a.obj", f"{TRIANGLE}f 0 1 2\n", "outside the 3"),
    ("a.obj", f"{TRIANGLE}v 1 2\nf 1 2 3\n", "'v 1 2' has too few"),
    ("a.obj", f"{TRIANGLE}v nan 0 0\nf 1 2 4\n", "not a finite number"),
    ("a.obj", f"{TRIANGLE}v 2 0 0\nf 1 2 4\n", "no area"),
    ("a.obj", f"{TRIANGLE}f 1 2 3\nsurf 0 1 0 1 1 2 3\n", "free-form"),
    ("a.obj", f"{TRIANGLE}f 1 2 3\ncall b.obj\n", "`call`"),
    ("a.ply", ply("binary_little_endian", "", CORNERS, [((0, 1, 2),)])[:-2], "ends before"),
    ("a.ply", ply("ascii", "", CORNERS, [((0, 1, 2),)]).replace("face 1", "face 2000000000"), "ends before"),
    ("a.ply", ply("ascii", "", CORNERS, [((0, 1, 3),)]), "outside the 3"),
    ("a.ply", ply("ascii", "", CORNERS, [((0, 1, 2),)]).replace("face", "tristrips"), "strips"),
    ("a.stl", binary_stl(count=2), "promises 184 bytes"),
    ("a.stl", f"solid a\n{FACET.format(0)}", "endsolid"),
    ("a.stl", f"solid a\n{FACET.format(0)}endsolid".encode("utf-16"), "UTF-16"),
    ("a.stl", bytes(84), "no triangles"),
    ("a.gltf", json.dumps(gltf(extensionsRequired=[DRACO])), DRACO),
    ("a.gltf", json.dumps(gltf(asset={"version": "1.0"})), "glTF 1.0"),
    ("a.gltf", json.dumps(gltf(node={"children": [0]})), "two parents"),
    ("a.gltf", json.dumps(gltf(buffers=[{"uri": "gone.bin"}])), "gone.bin is missing"),
    ("a.glb", trimesh.creation.box().export(file_type="glb")[:-9], "ends before"),
    ("a.dae", collada(node='<instance_controller url="#c"/>'), "a skin"),
    ("a.dae", collada(node=f"<skew>45 0 1 0 1 0 0</skew>{INSTANCE}"), "transform that cannot be read"),
    ("a.dae", collada(node='<instance_geometry url="#gone"/>'), "'gone'"),
    ("a.dae", collada(node='<instance_node url="#d30"/>', more=BOMB), "more than 20,000 instances"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BROKEN, ids=[f"{name}: {cause}" for name, _, cause in BROKEN])
def test_a_file_that_cannot_be_kept_is_refused_by_its_cause(sim, name, content, cause):
    path = put(name, content)
    before = snapshot(sim)
    refused(add(sim, path), name, cause)
    assert snapshot(sim) == before
    assert mesh_files(path) == [path]


def test_a_file_past_the_limit_is_refused_unread(sim):
    with put("a.obj", "").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    refused(add(sim, "a.obj"), "256 MiB")


def test_reading_opens_just_the_files_that_are_listed():
    put("looks/skin.png", png())
    put("looks/bump.png", png())
    put("looks/a.mtl", "newmtl m\nmap_Kd skin.png\nbump bump.png\n")
    path = put("a.obj", f"# mtllib b.mtl\nmtllib looks/a.mtl\nusemtl m\n{TRIANGLE}vt 0 0\nf 1/1 2/1 3/1\n")
    put("b.mtl", "")
    script = f"""
        import pathlib, sys
        from strands_robots.engine.loader.meshes.formats import read_mesh
        sys.addaudithook(lambda event, of: event == "open" and print(of[0]))
        read_mesh(pathlib.Path({str(path)!r}))
    """
    opened = {Path(line) for line in python(script).splitlines() if line.startswith(str(path.parent))}
    assert opened == set(mesh_files(path))
    assert len(opened) == 3
