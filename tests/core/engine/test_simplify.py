"""Simplified meshes, against the shapes that they stand for."""

import hashlib

import numpy as np
import pytest
import trimesh

from strands_robots.engine.renderer._simplify import simplify


def sheet(cells, height=lambda x, y: 0 * x):
    """A unit square of `cells` by `cells`, facing up."""
    x, y = np.mgrid[: cells + 1, : cells + 1].reshape(2, -1) / cells
    corners = np.arange((cells + 1) ** 2).reshape(cells + 1, -1)[:-1, :-1].ravel()
    faces = corners[:, None] + [0, cells + 1, cells + 2, 0, cells + 2, 1]
    return np.column_stack([x, y, height(x, y)]), faces.reshape(-1, 3)


def as_trimesh(shape):
    return trimesh.Trimesh(shape.vertices[:, :3], shape.faces, process=False)


def test_a_ball_loses_triangles_and_stays_within_each_tolerance():
    ball = trimesh.creation.icosphere(subdivisions=5)
    tolerances = [0.004, 0.016, 0.064]
    counts = [len(ball.faces)]
    for tolerance, shape in zip(tolerances, simplify(ball.vertices, ball.faces, tolerances), strict=True):
        mesh = as_trimesh(shape)
        points = np.vstack([mesh.vertices, mesh.triangles_center, mesh.vertices[mesh.edges].mean(axis=1)])
        assert np.abs(np.linalg.norm(points, axis=1) - 1).max() < tolerance
        assert mesh.is_watertight
        assert (np.einsum("ij,ij->i", mesh.face_normals, ball.face_normals[shape.sources]) > 0.9).all()
        counts.append(len(shape.faces))
    assert counts == sorted(counts, reverse=True)
    assert counts[-1] < counts[0] / 10


@pytest.mark.parametrize("extents", [(1, 1, 1), (1, 1, 0.001), (1, 0.001, 0.001)])
def test_a_box_keeps_its_size_however_thin(extents):
    box = trimesh.creation.box(extents).subdivide().subdivide().subdivide()
    [shape] = simplify(box.vertices, box.faces, [0.02])
    assert len(shape.faces) < len(box.faces)
    np.testing.assert_allclose(as_trimesh(shape).extents, extents, atol=0.02)


def test_an_open_sheet_keeps_its_border_and_a_vertex_every_few_pixels():
    vertices, faces = sheet(64)
    [shape] = simplify(vertices, faces, [0.002])
    mesh = as_trimesh(shape)
    assert len(shape.faces) < len(faces) / 5
    assert mesh.area == pytest.approx(1)
    assert np.isin(mesh.vertices[:, :2], [0, 1]).any(axis=1).sum() == 4 * 64
    assert mesh.edges_unique_length.max() < 0.3


def test_a_texture_slides_no_farther_than_the_tolerance():
    def place(points):
        return np.column_stack([points[:, 0] + 0.1 * np.sin(6 * points[:, 0]), points[:, 1]])

    vertices, faces = sheet(64)
    [plain] = simplify(vertices, faces, [0.004])
    [shape] = simplify(np.hstack([vertices, place(vertices)]), faces, [0.004])
    centres = shape.vertices[shape.faces].mean(axis=1)
    assert np.abs(centres[:, 3:] - place(centres)).max() < 0.004
    assert len(plain.faces) < len(shape.faces) < len(faces) / 3


def test_loose_triangles_are_joined_and_those_without_area_do_no_harm():
    ball = trimesh.creation.icosphere(subdivisions=3)
    loose = np.vstack([ball.triangles.reshape(-1, 3), np.zeros((3, 3)), [[0, 0, 0], [0.1, 0, 0], [0.2, 0, 0]]])
    [shape] = simplify(loose, np.arange(len(loose)).reshape(-1, 3), [0.1])
    assert np.isfinite(shape.vertices).all()
    assert len(shape.faces) < len(ball.faces) / 2
    [nothing] = simplify(np.zeros((3, 3)), np.array([[0, 1, 2]]), [0.1])
    assert nothing.faces.shape == (0, 3)


def test_every_machine_makes_the_same_mesh():
    """If the method changes on purpose, change `_METHOD` in `_meshes.py` too, so that no stale mesh is read."""
    [shape] = simplify(*sheet(32, lambda x, y: x * x * y), [0.004])
    digest = hashlib.sha256(b"".join(array.tobytes() for array in shape)).hexdigest()
    assert digest[:16] == "eb830c4b379ce289"
