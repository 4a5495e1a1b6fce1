"""What is kept between loads and between resets is never stale."""

import os

import numpy as np
import trimesh

from strands_robots.engine.loader.meshes import recent
from strands_robots.engine.loader.meshes.convex import convex_parts
from strands_robots.engine.loader.meshes.formats import obj, read_mesh
from strands_robots.policies import PDGains
from strands_robots.simulation import Robot, unwrap

TRIANGLE = "mtllib it.mtl\nusemtl paint\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n"


def rewrite(path, text):
    """With the same size and time, as a quick edit or an unpacked archive may leave."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_mesh_is_parsed_again_only_if_it_or_its_material_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(recent, "_kept", type(recent._kept)())
    parsed = []
    parse = obj.read
    monkeypatch.setattr(obj, "read", lambda *given: parsed.append(1) or parse(*given))
    mesh = tmp_path / "it.obj"
    mesh.write_text(TRIANGLE)
    (tmp_path / "it.mtl").write_text("newmtl paint\nKd 1 0 0\n")
    read_mesh(mesh).parts[0].positions.values[:] = 7
    read_mesh(mesh).parts[0].positions.values[:] = 8
    assert (read_mesh(mesh).parts[0].positions.values.max(), len(parsed)) == (1, 1)
    rewrite(tmp_path / "it.mtl", "newmtl paint\nKd 0 0 1\n")
    assert read_mesh(mesh).parts[0].material.color[:3] == (0, 0, 1)
    rewrite(mesh, TRIANGLE.replace("v 1", "v 2"))
    assert read_mesh(mesh).parts[0].positions.values.max() == 2


def test_hulls_follow_the_scale(tmp_path):
    trimesh.creation.box([2, 2, 2]).export(tmp_path / "box.stl")
    [part] = read_mesh(tmp_path / "box.stl").parts
    for scale in (1, 3, 1):
        [hull] = convex_parts([part.transformed(scale * np.eye(3))], decompose=False).hulls
        assert hull.values.max() == scale


def test_what_was_used_longest_ago_is_dropped(monkeypatch):
    monkeypatch.setattr(recent, "_kept", type(recent._kept)())
    monkeypatch.setattr(recent, "_MOST_BYTES", 2500)
    made = []
    for name, size in [("a", 1), ("b", 1), ("a", 1), ("c", 1), ("huge", 9), ("a", 1), ("b", 1)]:
        recent.recall(name, lambda name=name, size=size: made.append(name) or bytes(1000 * size))
    assert made == ["a", "b", "c", "huge", "b"]


def test_a_reset_follows_new_joint_drives():
    def settled(*, reset_first):
        sim = Robot("demo_quadruped", keyframe="home")
        if reset_first:
            unwrap(sim.reset())
        keys = sim.robot_action_keys("demo_quadruped")
        unwrap(sim.set_joint_drives(dict.fromkeys(keys, PDGains(60, 2))))
        unwrap(sim.reset())
        unwrap(sim.step(50))
        return sim.get_observation(skip_images=True)

    assert settled(reset_first=True) == settled(reset_first=False)


def test_a_reset_follows_new_random_positions(sim):
    unwrap(sim.add_object("cube", position=[1, 0, 0.025]))
    starts = []
    for seed in (1, 2, 1):
        unwrap(sim.randomize(randomize_positions=True, seed=seed))
        unwrap(sim.reset())
        starts.append(unwrap(sim.get_body_state("cube"))["position"])
    assert starts[0] == starts[2] != starts[1]
