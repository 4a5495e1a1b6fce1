"""Reads how a compiled model looks, for renderers and viewers that draw it in their own terms."""

from __future__ import annotations

from typing import Any, NamedTuple

import mujoco
import numpy as np

from strands_robots.engine.loader.inspection import geom_kind, height_field_mesh, tendon_shares

UNSEEN_GROUP = 3
"""The first of the groups that are not drawn, where MJCF files keep collision shapes."""
DEFAULT_SKY = "sky"
"""The name of the texture that a world has unless a scene gives it its look."""

_FLOOR_HALF_SIZE = 100.0  # m
_PLAIN_FINISH = (0.0, 0.5, 0.5)
_LEAST_TRIANGLES = 2000
"""Of a shape that the edges of a cube texture cross."""
_MOST_SKY_ROWS = 1024
_CUBE_FACES = np.array(
    [
        [[1, 0, 0], [0, 0, -1], [0, -1, 0]],
        [[-1, 0, 0], [0, 0, 1], [0, -1, 0]],
        [[0, 1, 0], [1, 0, 0], [0, 0, 1]],
        [[0, -1, 0], [1, 0, 0], [0, 0, -1]],
        [[0, 0, 1], [1, 0, 0], [0, -1, 0]],
        [[0, 0, -1], [-1, 0, 0], [0, -1, 0]],
    ]
)
"""For each face of an OpenGL cube map, in the order of its texture's rows: outwards, to the right, and down."""


class Surface(NamedTuple):
    """A triangle mesh in a geom's frame. Texture coordinates have their origin at the bottom left."""

    vertices: Any
    faces: Any
    uvs: Any


def colors(model: Any, rgba: Any) -> Any:
    """Each geom's colour: its material's, unless it has one of its own."""
    return _worn_colors(model, model.geom_matid, rgba)


def _worn_colors(model: Any, materials: Any, rgba: Any) -> Any:
    inherits = (materials >= 0) & np.all(rgba == [0.5, 0.5, 0.5, 1], axis=1)
    return np.where(inherits[:, None], model.mat_rgba[materials], rgba) if model.nmat else rgba


def finishes(model: Any) -> Any:
    """Each geom's emission, specular and shininess: its material's, or else MuJoCo's own."""
    by_material = np.column_stack([model.mat_emission, model.mat_specular, model.mat_shininess])
    return np.vstack([by_material, _PLAIN_FINISH])[model.geom_matid]


def visible_geoms(model: Any) -> list[int]:
    """The geoms that are drawn."""
    drawn = (model.geom_group < UNSEEN_GROUP) & (colors(model, model.geom_rgba)[:, 3] > 0)
    return list(np.flatnonzero(drawn).tolist())


def visible_sites(model: Any) -> list[int]:
    """The sites that MuJoCo's renderer draws. In a world, only a scene has any."""
    drawn = (model.site_group < UNSEEN_GROUP) & (_worn_colors(model, model.site_matid, model.site_rgba)[:, 3] > 0)
    return list(np.flatnonzero(drawn).tolist())


def ornaments(model: Any) -> list[str]:
    """What MuJoCo's renderer draws of a model besides its geoms, lights and sky, as noun phrases."""
    planes = [geom for geom in visible_geoms(model) if geom_kind(model, geom) == "plane"]
    has_horizon = skybox(model) is not None and any(not model.geom_size[plane, :2].any() for plane in planes)
    tendons = np.flatnonzero((model.tendon_group < UNSEEN_GROUP) & (model.tendon_rgba[:, 3] > 0)).tolist()
    casts_shadow = getattr(model, "geom_castshadow", np.ones(model.ngeom))  # MuJoCo 3 has no such field
    found = {
        "haze": has_horizon and model.vis.map.haze > 0,
        "geoms without shadows": not casts_shadow[visible_geoms(model)].all(),
        "the look of sites": visible_sites(model),
        "the look of skins": np.any(model.skin_group < UNSEEN_GROUP),
        "the look of tendons": any(not tendon_shares(model, tendon) for tendon in tendons),
    }
    return [effect for effect, is_there in found.items() if is_there]


def has_scenes_look(model: Any) -> bool:
    """Whether a world's sky, haze and clip planes are a scene's, and not the default ones."""
    return bool(mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_TEXTURE, DEFAULT_SKY) < 0)


def skybox(model: Any) -> int | None:
    """The id of the texture that is drawn as the sky. Without one the background is black."""
    skies = np.flatnonzero(model.tex_type == int(mujoco.mjtTexture.mjTEXTURE_SKYBOX))
    return int(skies[0]) if len(skies) else None


def sky_map(model: Any) -> Any:
    """The sky as an RGB image. Its columns go round z from -x, and its rows from straight up to straight down."""
    texture = skybox(model)
    if texture is None:
        return np.zeros((1, 1, 3), dtype=np.uint8)
    rows = int(np.clip(2 * model.tex_width[texture], 256, _MOST_SKY_ROWS))
    steps = (np.arange(2 * rows) + 0.5) * np.pi / rows
    down, around = np.meshgrid(steps[:rows], steps - np.pi, indexing="ij")
    y_is_up = np.stack([np.sin(down) * np.cos(around), np.cos(down), -np.sin(down) * np.sin(around)], axis=-1)
    places = _on_cube(model, texture, y_is_up, y_is_up)
    pixels = texture_pixels(model, texture)
    column, row = np.moveaxis((places * [pixels.shape[1], pixels.shape[0]]).astype(int), -1, 0)
    return pixels[row, column]


def _on_cube(model: Any, texture: int, directions: Any, middles: Any) -> Any:
    """Where directions fall in a cube texture's image, from its top left, each on the face that its middle is on."""
    faces = np.argmax(middles @ _CUBE_FACES[:, 0].T, axis=-1)
    along = np.einsum("...ij,...j->...i", _CUBE_FACES[faces], directions)
    margin = 0.5 / model.tex_width[texture]  # so that no other face is blended in
    places = np.clip(0.5 + 0.5 * along[..., 1:] / np.maximum(along[..., :1], 1e-9), margin, 1 - margin)
    if model.tex_height[texture] > model.tex_width[texture]:  # otherwise all six are one image
        places[..., 1] = (faces + places[..., 1]) / 6
    return places


def clip_planes(model: Any) -> tuple[float, float]:
    """The near and far distances that a model states, in metres."""
    extent = float(model.stat.extent)
    return model.vis.map.znear * extent, model.vis.map.zfar * extent


def texture_of(model: Any, geom: int) -> int | None:
    """The id of a geom's colour texture."""
    material = model.geom_matid[geom]
    texture = int(model.mat_texid[material, int(mujoco.mjtTextureRole.mjTEXROLE_RGB)]) if material >= 0 else -1
    return texture if texture >= 0 else None


def texture_pixels(model: Any, texture: int) -> Any:
    """A texture's RGB as MuJoCo's renderer shows it in full light. That decodes sRGB, and never encodes it again."""
    data = model.texture(texture).data
    rgb = np.broadcast_to(data[..., :3], (*data.shape[:2], 3))
    if model.tex_colorspace[texture] != int(mujoco.mjtColorSpace.mjCOLORSPACE_SRGB):
        return rgb.copy()
    codes = np.arange(256) / 255
    linear = np.where(codes <= 0.04045, codes / 12.92, ((codes + 0.055) / 1.055) ** 2.4)
    return np.round(255 * linear).astype(np.uint8)[rgb]


def surface(model: Any, geom: int, *, textured: bool = True) -> Surface:
    """How any geom looks. If `textured`, its material's texture is laid on as MuJoCo's renderer lays it."""
    kind = geom_kind(model, geom)
    texture = texture_of(model, geom) if textured else None
    mesh = model.geom_dataid[geom]
    size = model.geom_size[geom]
    is_mesh = kind in ("mesh", "sdf")
    if is_mesh:
        shape = _mesh(model, mesh, texture is not None)
    elif kind == "hfield":
        shape = _seen_from_above(*height_field_mesh(model, geom))
    else:
        shape = _primitive(kind, size)
    if texture is None or (is_mesh and model.mesh_texcoordadr[mesh] >= 0):
        return shape
    material = model.geom_matid[geom]
    is_uniform = model.mat_texuniform[material]
    reach = np.maximum(np.abs(shape.vertices).max(axis=0), 1e-9)
    if model.tex_type[texture] != int(mujoco.mjtTexture.mjTEXTURE_2D):
        own_units = 1 if is_mesh or kind in ("plane", "hfield") else 1 / reach  # MuJoCo scales a unit primitive
        spans_faces = is_mesh or kind == "plane" or (kind == "box" and is_uniform)
        corners = _split(shape.vertices[shape.faces], _LEAST_TRIANGLES if spans_faces else 0)
        return _in_cube(model, texture, corners, own_units * (reach if is_uniform else 1))
    is_endless = (kind == "plane") & (size[:2] == 0)
    repeats = model.mat_texrepeat[material] * np.where(is_uniform | is_endless, reach[:2], 1)
    anchor = np.array([0.5, 0.5] if is_mesh or kind == "hfield" or is_endless.any() else [0, 1])
    return shape._replace(uvs=anchor + (shape.uvs - anchor) * repeats)


def _split(corners: Any, least: int) -> Any:
    """Cut triangles into four until there are this many."""
    while len(corners) < least:
        points = np.concatenate([corners, (corners + np.roll(corners, -1, axis=1)) / 2], axis=1)
        corners = points[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]].reshape(-1, 3, 3)
    return corners


def _in_cube(model: Any, texture: int, corners: Any, scale: Any) -> Surface:
    """Wrap a cube texture round triangles. Each takes it from one face."""
    directions = corners * scale
    middles = np.broadcast_to(directions.mean(axis=1, keepdims=True), directions.shape)
    places = _on_cube(model, texture, directions, middles).reshape(-1, 2)
    return Surface(corners.reshape(-1, 3), np.arange(len(places)).reshape(-1, 3), [0, 1] + places * [1, -1])


def _seen_from_above(vertices: Any, faces: Any) -> Surface:
    """With one image projected along z."""
    return Surface(vertices, faces, 0.5 + vertices[:, :2] / (2 * np.abs(vertices[:, :2]).max(axis=0) + 1e-12))


def _mesh(model: Any, mesh: int, textured: bool) -> Surface:
    own = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    faces = model.mesh_face[own]
    if not textured or model.mesh_texcoordadr[mesh] < 0:
        return _seen_from_above(vertices, faces)
    uvs = model.mesh_texcoord[model.mesh_texcoordadr[mesh] + model.mesh_facetexcoord[own].ravel()]
    return Surface(vertices[faces.ravel()], np.arange(faces.size).reshape(-1, 3), [0, 1] + uvs * [1, -1])


def _primitive(kind: str, size: Any) -> Surface:
    x, y, _ = size
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    halves = np.array([[0, 1, 2], [0, 2, 3]])
    if kind == "plane":
        flat = corners * [x or _FLOOR_HALF_SIZE, y or _FLOOR_HALF_SIZE]
        return Surface(np.column_stack([flat, np.zeros(4)]), halves, (corners + 1) / 2)
    if kind == "box":
        top = np.column_stack([corners, np.ones(4)])
        sides = [np.roll(top * [side, 1, side], axis, axis=1) for axis in range(3) for side in (1, -1)]
        across = [np.delete(side, (2 + index // 2) % 3, axis=1) for index, side in enumerate(sides)]
        faces = np.vstack([halves + 4 * side for side in range(6)])
        return Surface(np.vstack(sides) * size, faces, (np.vstack(across) + 1) / 2)
    if kind == "cylinder":
        can = _revolved(np.array([[0, -y], [x, -y], [x, -y], [x, y], [x, y], [0, y]]), [0, 0, 0, 1, 1, 1])
        is_on_lid = np.repeat([True, False, True], len(can.uvs) // 3)[:, None]
        return can._replace(uvs=np.where(is_on_lid, 0.5 + can.vertices[:, :2] / [2 * x, -2 * x], can.uvs))
    steps = np.linspace(0, 1, 17)
    profile = np.column_stack([np.sin(np.pi * steps), -np.cos(np.pi * steps)])
    if kind == "capsule":  # each cap and the side has the whole image
        rows = [x * profile[:9] - [0, y], [[x, -y], [x, y]], x * profile[8:] + [0, y]]
        return _revolved(np.vstack(rows), [*steps[::2], 0, 1, *steps[::2]])
    ball = _revolved(profile, steps)
    return ball._replace(vertices=ball.vertices * (size if kind == "ellipsoid" else x))


def _revolved(profile: Any, levels: Any, segments: int = 32) -> Surface:
    """Turn rows of radius and height, from the bottom up, about z. `levels` has each row's height in the image."""
    turns = np.linspace(0, 1, segments + 1)
    (radii, heights) = profile.T[..., None]
    across = np.stack(
        np.broadcast_arrays(radii * np.cos(2 * np.pi * turns), radii * np.sin(2 * np.pi * turns), heights)
    )
    uvs = np.stack(np.meshgrid(turns, levels))
    index = np.arange(across[0].size).reshape(across[0].shape)
    a = index[:-1, :-1]
    b = index[:-1, 1:]
    c = index[1:, 1:]
    d = index[1:, :-1]
    return Surface(across.reshape(3, -1).T, np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3), uvs.reshape(2, -1).T)
