"""Each way to write an orientation, against SciPy's."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from strands_robots.interfaces._rotation_formats import FORMATS

AWKWARD = Rotation.from_euler(
    "xyz", [[0, 0, 0], [180, 0, 0], [0, 180, 0], [0, 0, 180], [30, 90, 10], [30, -90, 10]], True
)
ROTATIONS = Rotation.concatenate([Rotation.random(200, rng=0), AWKWARD])
QUATERNIONS = ROTATIONS.as_quat(scalar_first=True)
WRITTEN = {
    "rotation_vector": ROTATIONS.as_rotvec(),
    "euler": np.vstack([ROTATIONS[:-2].as_euler("xyz"), np.radians([[30, 90, 10], [30, -90, 10]])]),
    "quaternion_wxyz": QUATERNIONS,
    "quaternion_xyzw": ROTATIONS.as_quat(),
    "matrix_columns": ROTATIONS.as_matrix().swapaxes(1, 2)[:, :2].reshape(-1, 6),
    "matrix_rows": ROTATIONS.as_matrix()[:, :2].reshape(-1, 6),
}


def angles_from_truth(quaternions):
    return (Rotation.from_quat(quaternions, scalar_first=True) * ROTATIONS.inv()).magnitude()


@pytest.mark.parametrize("name", FORMATS)
def test_it_reads_what_scipy_writes_and_what_it_writes_itself(name):
    assert angles_from_truth(FORMATS[name].read(WRITTEN[name])).max() < 1e-9
    assert angles_from_truth(FORMATS[name].read(FORMATS[name].write(QUATERNIONS))).max() < 1e-9


@pytest.mark.parametrize("name", FORMATS)
def test_a_quaternions_sign_does_not_show(name):
    some = QUATERNIONS[:200]
    assert FORMATS[name].write(some) == pytest.approx(FORMATS[name].write(-some), abs=1e-9)


def test_euler_angles_are_in_their_usual_ranges():
    assert FORMATS["euler"].write(QUATERNIONS[:200]) == pytest.approx(WRITTEN["euler"][:200], abs=1e-9)


@pytest.mark.parametrize("name", ["rotation_vector", "quaternion_wxyz", "quaternion_xyzw"])
@pytest.mark.parametrize("middle", [[0, 0, 0], [180, 0, 0], [180, 0, 90], [180, 0, -90]])
def test_nothing_jumps_near_the_identity_or_near_a_tool_that_points_down(name, middle):
    wobbles = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.02, (100, 3)))
    near = wobbles * Rotation.from_euler("xyz", middle, degrees=True)
    assert np.ptp(FORMATS[name].write(near.as_quat(scalar_first=True, canonical=True)), axis=0).max() < 0.25


def test_axes_that_are_not_square_are_made_so():
    skewed = WRITTEN["matrix_columns"] * 3
    skewed[:, 3:] += 0.4 * skewed[:, :3]
    assert angles_from_truth(FORMATS["matrix_columns"].read(skewed)).max() < 1e-9
