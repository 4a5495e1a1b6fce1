"""Each of the kit's URDF checks fails on a backend with its fault."""

import numpy as np
import pytest

from broken_engines import model
from strands_robots.conformance import check

FAULTS = {
    "urdf.missing_limit": model(lambda m: m.jnt_limited.fill(False)),
    "urdf.placeholder_inertia": model(lambda m: m.body_inertia.fill(1)),
    "urdf.massless_link": model(lambda m: m.actuator_gear[0].fill(0)),
    "urdf.flat_collision_mesh": model(lambda m: m.geom_conaffinity.fill(0)),
    "urdf.convex_parts": model(lambda m: np.copyto(m.geom_pos[:, 0], 0)),
}


@pytest.mark.parametrize("check_id", FAULTS)
def test_the_check_catches_its_fault(check_id):
    [failure] = check(FAULTS[check_id], only=[check_id]).failures
    assert not failure.measurements[-1].within, failure.message
