# mypy: ignore-errors
"""Warp kernels that light a traced image by MJCF's rules, which are those of OpenGL's Phong model.

Newton's sensor has one directional light. So it only finds what each pixel sees, and these kernels light that.
"""

import warp as wp

DIRECTIONAL = wp.constant(1)
SPOT = wp.constant(0)
"""Of `mjtLightType`. Any other light shines all round."""
_CLEARANCE = wp.constant(1.0e-3)
"""How far from its surface a shadow ray starts, in metres."""

Lens = wp.types.vector(5, wp.float32)
"""fx, fy, cx and cy in pixels, and the near plane in metres."""


@wp.struct
class Light:
    """In the world's frame. `cone` is the cosine of the cutoff."""

    kind: int
    position: wp.vec3
    direction: wp.vec3
    ambient: wp.vec3
    diffuse: wp.vec3
    specular: wp.vec3
    attenuation: wp.vec3
    cone: float
    exponent: float


@wp.struct
class Hits:
    """What the sensor found along the rays of each view. The distance is zero or less where there is nothing."""

    views: wp.array[wp.transform]
    lenses: wp.array[Lens]
    distance: wp.array3d[float]
    shape: wp.array3d[wp.uint32]
    normal: wp.array3d[wp.vec3]
    texel: wp.array3d[wp.uint32]


@wp.struct
class Materials:
    """By shape. A finish holds the emission, the specular and the shininess."""

    colors: wp.array[wp.vec3]
    finishes: wp.array[wp.vec3]


@wp.func
def _through_pixel(lens: Lens, row: int, column: int):
    """The point of a pixel's centre that is 1 m in front of the camera, in its frame."""
    return wp.vec3((float(column) + 0.5 - lens[2]) / lens[0], (lens[3] - float(row) - 0.5) / lens[1], -1.0)


@wp.kernel
def aim_through_pixels(lens: Lens, rays: wp.array4d[wp.vec3]):
    """A ray in the camera's frame from the near plane through each pixel's centre."""
    row, column = wp.tid()
    through = _through_pixel(lens, row, column)
    rays[row, column, 0, 0] = lens[4] * through
    rays[row, column, 0, 1] = wp.normalize(through)


@wp.func
def _sight(hits: Hits, view: int, row: int, column: int):
    return wp.transform_vector(hits.views[view], wp.normalize(_through_pixel(hits.lenses[view], row, column)))


@wp.func
def _point(hits: Hits, view: int, row: int, column: int):
    lens = hits.lenses[view]
    start = wp.transform_point(hits.views[view], lens[4] * _through_pixel(lens, row, column))
    return start + hits.distance[view, row, column] * _sight(hits, view, row, column)


@wp.func
def _towards(light: Light, point: wp.vec3):
    if light.kind == DIRECTIONAL:
        return -light.direction
    return wp.normalize(light.position - point)


@wp.func
def _falloff(light: Light, point: wp.vec3):
    """The share of a light that reaches a point with nothing in the way."""
    if light.kind == DIRECTIONAL:
        return 1.0
    distance = wp.length(light.position - point)
    share = 1.0 / wp.dot(light.attenuation, wp.vec3(1.0, distance, distance * distance))
    if light.kind != SPOT:
        return share
    alignment = -wp.dot(_towards(light, point), light.direction)
    if alignment <= wp.max(light.cone, 0.0):
        return 0.0
    return share * wp.pow(alignment, light.exponent)


@wp.kernel
def aim_at_light(hits: Hits, view: int, lights: wp.array[Light], rays: wp.array4d[wp.vec3]):
    """A ray in the world's frame from what each pixel sees towards a light."""
    row, column = wp.tid()
    point = _point(hits, view, row, column)
    rays[row, column, 0, 0] = point + _CLEARANCE * hits.normal[view, row, column]
    rays[row, column, 0, 1] = _towards(lights[view], point)


@wp.kernel
def add_light(
    hits: Hits, materials: Materials, lights: wp.array[Light], blockers: wp.array3d[float], total: wp.array3d[wp.vec3]
):
    """Add each view's light to its total. `blockers` are the distances along the rays of `aim_at_light`, or empty."""
    view, row, column = wp.tid()
    if hits.distance[view, row, column] <= 0.0:
        return
    light = lights[view]
    shape = int(hits.shape[view, row, column])
    point = _point(hits, view, row, column)
    normal = wp.normalize(hits.normal[view, row, column])
    towards = _towards(light, point)
    facing = wp.dot(normal, towards)
    if blockers.shape[0] > 0:
        blocker = blockers[view, row, column]
        if blocker > 0.0 and (light.kind == DIRECTIONAL or blocker < wp.length(light.position - point)):
            return
    lit = wp.cw_mul(materials.colors[shape], light.ambient)
    if facing > 0.0:
        finish = materials.finishes[shape]
        halfway = wp.normalize(towards - _sight(hits, view, row, column))
        highlight = wp.pow(wp.max(wp.dot(normal, halfway), 1.0e-6), 128.0 * finish[2])
        lit += facing * wp.cw_mul(materials.colors[shape], light.diffuse) + highlight * finish[1] * light.specular
    total[view, row, column] = total[view, row, column] + _falloff(light, point) * lit


@wp.func
def _saturated(light: wp.vec3):
    return wp.min(light, wp.vec3(1.0))


@wp.kernel
def develop(
    hits: Hits, materials: Materials, passes: wp.array4d[wp.vec3], sky: wp.array3d[wp.uint8], rgb: wp.array4d[wp.uint8]
):
    """The picture: each surface's light times its texture, and the sky where there is none.

    As in MuJoCo, each of `passes` saturates alone: first all the lights without shadows, and then each other light.
    `sky` is a map of directions: its columns go round z from -x, and its rows from straight up to straight down.
    """
    view, row, column = wp.tid()
    if hits.distance[view, row, column] <= 0.0:
        sight = _sight(hits, view, row, column)
        down = wp.acos(wp.clamp(sight[2], -1.0, 1.0)) / wp.pi
        around = 0.5 + wp.atan2(sight[1], sight[0]) / wp.tau
        sky_row = wp.clamp(int(down * float(sky.shape[0])), 0, sky.shape[0] - 1)
        sky_column = wp.clamp(int(around * float(sky.shape[1])), 0, sky.shape[1] - 1)
        for channel in range(3):
            rgb[view, row, column, channel] = sky[sky_row, sky_column, channel]
        return
    shape = int(hits.shape[view, row, column])
    lit = _saturated(passes[0, view, row, column] + materials.finishes[shape][0] * materials.colors[shape])
    for index in range(1, passes.shape[0]):
        lit += _saturated(passes[index, view, row, column])
    for channel in range(3):
        texel = (hits.texel[view, row, column] >> wp.uint32(8 * channel)) & wp.uint32(255)
        rgb[view, row, column, channel] = wp.uint8(wp.round(wp.min(lit[channel] * float(texel), 255.0)))
