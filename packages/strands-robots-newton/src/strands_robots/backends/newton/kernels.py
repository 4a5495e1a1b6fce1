# mypy: ignore-errors
"""Warp kernels that convert between the port's conventions and Newton's, on the device.

Newton has xyzw quaternions, measures a hinge from its reference angle, and gives a free joint's velocity at the
centre of mass with both parts in the world frame. Its arrays are viewed here with a leading world axis.
"""

import warp as wp

from strands_robots.simulation.device_physics import Outcome

FREE = wp.constant(0)
BALL = wp.constant(1)
HUGE = wp.constant(1.0e10)
NOT_FINITE = wp.constant(1 << 30)
"""In a fault, beside the solver's overflow bits."""
STEPPED = wp.constant(float(Outcome.STEPPED))
DIVERGED = wp.constant(float(Outcome.DIVERGED))
OUT_OF_ROOM = wp.constant(float(Outcome.OUT_OF_ROOM))
UNSETTLED = wp.constant(float(Outcome.UNSETTLED))
UNITS_PER_NEWTON = wp.constant(float(1 << 28))
"""Forces are summed as integers, since a sum of floats would depend on the order of a GPU's threads."""


@wp.func
def vec3_at(array: wp.array2d[float], world: int, i: int):
    return wp.vec3(array[world, i], array[world, i + 1], array[world, i + 2])


@wp.func
def put_vec3(array: wp.array2d[float], world: int, i: int, value: wp.vec3):
    for k in range(3):
        array[world, i + k] = value[k]


@wp.kernel
def import_joints(
    chosen: wp.array[wp.bool],
    joints: wp.array2d[int],
    reference: wp.array[float],
    com: wp.array2d[wp.vec3],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
    q: wp.array2d[float],
    qd: wp.array2d[float],
):
    world, j = wp.tid()
    if not chosen[world]:
        return
    kind = joints[j, 0]
    p = joints[j, 1]
    v = joints[j, 2]
    at = joints[j, 3]
    dat = joints[j, 4]
    if kind > BALL:
        q[world, at] = qpos[world, p] - reference[p]
        qd[world, dat] = qvel[world, v]
        return
    skip = wp.where(kind == FREE, 3, 0)
    rotation = wp.normalize(wp.quat(vec3_at(qpos, world, p + skip + 1), qpos[world, p + skip]))
    spin = wp.quat_rotate(rotation, vec3_at(qvel, world, v + skip))
    for k in range(4):
        q[world, at + skip + k] = rotation[k]
    put_vec3(qd, world, dat + skip, spin)
    if kind == FREE:
        arm = wp.quat_rotate(rotation, com[world, joints[j, 5]])
        put_vec3(q, world, at, vec3_at(qpos, world, p))
        put_vec3(qd, world, dat, vec3_at(qvel, world, v) + wp.cross(spin, arm))


@wp.kernel
def export_joints(
    joints: wp.array2d[int],
    reference: wp.array[float],
    com: wp.array2d[wp.vec3],
    q: wp.array2d[float],
    qd: wp.array2d[float],
    qpos: wp.array2d[float],
    qvel: wp.array2d[float],
):
    world, j = wp.tid()
    kind = joints[j, 0]
    p = joints[j, 1]
    v = joints[j, 2]
    at = joints[j, 3]
    dat = joints[j, 4]
    if kind > BALL:
        qpos[world, p] = q[world, at] + reference[p]
        qvel[world, v] = qd[world, dat]
        return
    skip = wp.where(kind == FREE, 3, 0)
    rotation = wp.quat(vec3_at(q, world, at + skip), q[world, at + skip + 3])
    spin = vec3_at(qd, world, dat + skip)
    for k in range(4):
        qpos[world, p + skip + (k + 1) % 4] = rotation[k]
    put_vec3(qvel, world, v + skip, wp.quat_rotate_inv(rotation, spin))
    if kind == FREE:
        arm = wp.quat_rotate(rotation, com[world, joints[j, 5]])
        put_vec3(qpos, world, p, vec3_at(q, world, at))
        put_vec3(qvel, world, v, vec3_at(qd, world, dat) - wp.cross(spin, arm))


@wp.func
def as_transform(pose: wp.array[float]):
    return wp.transform(wp.vec3(pose[0], pose[1], pose[2]), wp.quat(pose[4], pose[5], pose[6], pose[3]))


@wp.kernel
def import_anchors(anchors: wp.array[int], mocap: wp.array3d[float], frames: wp.array2d[wp.transform]):
    world, i = wp.tid()
    frames[world, anchors[i]] = as_transform(mocap[world, i])


@wp.kernel
def import_floors(
    shapes: wp.array[int],
    owners: wp.array[int],
    offsets: wp.array2d[float],
    mocap: wp.array3d[float],
    frames: wp.array2d[wp.transform],
):
    world, i = wp.tid()
    frames[world, shapes[i]] = as_transform(mocap[world, owners[i]]) * as_transform(offsets[i])


@wp.kernel
def export_bodies(
    bodies: wp.array[int],
    poses: wp.array2d[wp.transform],
    twists: wp.array2d[wp.spatial_vector],
    position: wp.array3d[float],
    orientation: wp.array3d[float],
    linear: wp.array3d[float],
    angular: wp.array3d[float],
):
    world, i = wp.tid()
    pose = wp.transform_identity()
    twist = wp.spatial_vector()
    if bodies[i] >= 0:
        pose = poses[world, bodies[i]]
        twist = twists[world, bodies[i]]
    orientation[world, i, 0] = pose[6]
    for k in range(3):
        position[world, i, k] = pose[k]
        orientation[world, i, k + 1] = pose[k + 3]
        linear[world, i, k] = twist[k]
        angular[world, i, k] = twist[k + 3]


@wp.kernel
def import_wrenches(bodies: wp.array[int], wrenches: wp.array3d[float], forces: wp.array2d[wp.spatial_vector]):
    world, i = wp.tid()
    if bodies[i] >= 0:
        w = wrenches[world, i]
        forces[world, bodies[i]] = wp.spatial_vector(w[0], w[1], w[2], w[3], w[4], w[5])


@wp.kernel
def choose(envs: wp.array[float], chosen: wp.array[wp.bool]):
    chosen[int(envs[wp.tid()])] = True


@wp.kernel
def scatter_rows(envs: wp.array[float], rows: wp.array2d[float], target: wp.array2d[float]):
    row, i = wp.tid()
    target[int(envs[row]), i] = rows[row, i]


@wp.kernel
def clear_chosen(chosen: wp.array[wp.bool], target: wp.array2d[float]):
    world, i = wp.tid()
    if chosen[world]:
        target[world, i] = 0.0


@wp.kernel
def find_faults(
    overflow: wp.array[int],
    serious: int,
    force: wp.array2d[float],
    qacc: wp.array2d[float],
    qvel: wp.array2d[float],
    faults: wp.array[int],
):
    world, i = wp.tid()
    fault = overflow[world] & serious
    # A force whose square overflows makes the solver give up, and keep the last acceleration.
    if not (wp.abs(qacc[world, i]) < HUGE and wp.abs(qvel[world, i]) < HUGE and wp.abs(force[world, i]) < HUGE):
        fault = fault | NOT_FINITE
    if fault != 0:
        wp.atomic_or(faults, world, fault)


@wp.kernel
def find_outcomes(faults: wp.array[int], shared: int, unstable: int, outcomes: wp.array[float]):
    world = wp.tid()
    outcome = STEPPED
    if (faults[world] & shared) != 0:
        outcome = UNSETTLED
    elif (faults[world] & unstable) != 0:
        outcome = DIVERGED
    elif faults[world] != 0:
        outcome = OUT_OF_ROOM
    outcomes[world] = outcome


@wp.kernel
def mark_unsettled(overflow: wp.array[int], shared: int, outcomes: wp.array[float]):
    world = wp.tid()
    if (overflow[world] & shared) != 0:
        outcomes[world] = UNSETTLED


@wp.kernel
def restore_faulty(faults: wp.array[int], saved: wp.array2d[float], current: wp.array2d[float]):
    world, i = wp.tid()
    if faults[world] != 0:
        current[world, i] = saved[world, i]


@wp.kernel
def find_crowded(
    total: wp.array[int], worlds: wp.array[int], room: int, counts: wp.array[int], crowded: wp.array[wp.bool]
):
    slot = wp.tid()
    if slot >= total[0]:
        return
    earlier = wp.atomic_add(counts, worlds[slot], 1)
    if earlier >= room:
        crowded[worlds[slot]] = True


@wp.kernel
def sum_watched(
    count: wp.array[int],
    worlds: wp.array[int],
    geoms: wp.array[wp.vec2i],
    wrenches: wp.array[wp.spatial_vector],
    sides: wp.array3d[wp.bool],
    net: wp.array3d[wp.int64],
):
    contact, pair = wp.tid()
    if contact >= count[0]:
        return
    first = geoms[contact][0]
    second = geoms[contact][1]
    is_forward = sides[pair, 0, first] and sides[pair, 1, second]
    is_backward = sides[pair, 0, second] and sides[pair, 1, first]
    if not (is_forward or is_backward):
        return
    scale = wp.where(is_forward, UNITS_PER_NEWTON, -UNITS_PER_NEWTON)
    for k in range(3):
        wp.atomic_add(net, worlds[contact], pair, k, wp.int64(scale * wrenches[contact][k]))


@wp.kernel
def tabulate_contacts(
    count: wp.array[int],
    worlds: wp.array[int],
    geoms: wp.array[wp.vec2i],
    positions: wp.array[wp.vec3],
    distances: wp.array[float],
    wrenches: wp.array[wp.spatial_vector],
    table: wp.array2d[float],
):
    contact = wp.tid()
    table[contact, 0] = wp.where(contact < count[0], float(worlds[contact]), -1.0)
    table[contact, 1] = float(geoms[contact][0])
    table[contact, 2] = float(geoms[contact][1])
    put_vec3(table, contact, 3, positions[contact])
    table[contact, 6] = distances[contact]
    table[contact, 7] = wrenches[contact][0]


@wp.kernel
def net_sizes(net: wp.array3d[wp.int64], out: wp.array2d[float]):
    world, pair = wp.tid()
    units = wp.vec3(float(net[world, pair, 0]), float(net[world, pair, 1]), float(net[world, pair, 2]))
    out[world, pair] = wp.length(units / UNITS_PER_NEWTON)
