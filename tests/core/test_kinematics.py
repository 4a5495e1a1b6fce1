"""The tool's kinematics agree with MuJoCo's, and the inverse with SciPy's bounded least squares."""

import mujoco
import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from helpers import mjcf
from strands_robots.core import rotations
from strands_robots.core.kinematics import Kinematics, Poses
from strands_robots.core.robots import Gripper, Roles
from strands_robots.engine.loader import load_robot

BALL = '<geom size="0.02"/>'
ARM = f"""
<body pos="0.1 0 0.2" euler="10 20 30">{BALL}<joint name="rail" type="slide" axis="1 1 0" range="-0.2 0.3" ref="0.1"/>
  <body name="antenna" pos="0 0.1 0">{BALL}<joint name="aside"/></body>
  <body pos="0 0 0.1">{BALL}
    <joint name="yaw" pos="0.02 0 0"/><joint name="pitch" axis="0 1 0" range="-60 80" ref="20"/>
    <body pos="0.3 0 0" euler="0 15 0">{BALL}
      <body pos="0 0.05 0">{BALL}<joint name="elbow" axis="0 -1 0" pos="0 0 0.03" range="-100 30"/>
        <body pos="0.25 0 0">{BALL}<joint name="roll" axis="1 0 0" range="-150 150"/>
          <body pos="0.05 0 0">{BALL}<joint name="bend" axis="0 1 0" range="-90 90"/>
            <body name="palm" pos="0.05 0 0">{BALL}<joint name="twist" axis="1 0 0" range="-150 150"/>
              <site name="tool" pos="0.07 0.01 0" quat="0.5 0.5 -0.5 0.5"/>
              <body pos="0.05 0 0">{BALL}<joint name="finger" type="slide"/></body>
</body></body></body></body></body></body></body>
"""
FINGER = '<actuator><position name="finger" joint="finger"/></actuator>'
TOOL = {"tool_position": (0.07, 0.01, 0), "tool_orientation": (0.5, 0.5, -0.5, 0.5)}
ROLES = Roles(gripper=Gripper(body="palm", action_key="finger", open=1, closed=0, **TOOL))
BASE = (1.0, -2.0, 0.5)
TURNED = Rotation.from_rotvec([0.3, -0.2, 2.0])


class Arm:
    """Our kinematics, and MuJoCo's of the same file."""

    def __init__(self, path):
        self.chain = load_robot(path, ROLES).tool_chain
        self.ours = Kinematics(self.chain, BASE, tuple(TURNED.as_quat(scalar_first=True)))
        self.model = mujoco.MjModel.from_xml_path(str(path))
        self.data = mujoco.MjData(self.model)
        self.columns = [self.model.joint(joint.name).id for joint in self.chain.joints]

    def pose(self, joints):
        self.data.qpos[self.columns] = joints
        mujoco.mj_forward(self.model, self.data)
        site = self.data.site("tool")
        return TURNED.apply(site.xpos) + BASE, TURNED * Rotation.from_matrix(site.xmat.reshape(3, 3))

    def poses(self, rows):
        positions, turns = zip(*map(self.pose, rows), strict=True)
        return Poses(np.array(positions), Rotation.concatenate(turns).as_quat(scalar_first=True))

    def miss(self, joints, position, quaternion):
        reached, turn = self.pose(joints)
        wanted = Rotation.from_quat(quaternion, scalar_first=True)
        return np.concatenate([position - reached, 0.1 * (wanted * turn.inv()).as_rotvec()])

    def draw(self, count, seed):
        bounds = np.clip([self.ours.low, self.ours.high], -3, 3)
        return np.random.default_rng(seed).uniform(*bounds, (count, len(self.columns)))


@pytest.fixture
def arm(tmp_path):
    return Arm(mjcf(tmp_path, ARM, FINGER))


def test_poses_and_jacobians_are_mujocos(arm):
    assert [joint.name for joint in arm.chain.joints] == ["rail", "yaw", "pitch", "elbow", "roll", "bend", "twist"]
    rows = arm.draw(10, 0)
    poses, jacobians = arm.ours.forward(rows)
    for joints, position, quaternion, jacobian in zip(rows, *poses, jacobians, strict=True):
        assert arm.miss(joints, position, quaternion) == pytest.approx(0, abs=1e-12)
        theirs = np.zeros((2, 3, arm.model.nv))
        mujoco.mj_jacSite(arm.model, arm.data, *theirs, 0)
        assert jacobian == pytest.approx(np.vstack(TURNED.as_matrix() @ theirs)[:, arm.columns], abs=1e-12)


def test_a_pose_in_reach_is_reached(arm):
    goals = arm.draw(20, 1)
    start = goals + np.random.default_rng(2).uniform(-0.3, 0.3, goals.shape)
    targets = arm.poses(goals)
    solved = arm.ours.inverse(targets, start, start, 1e-6, 200)
    assert np.all((arm.ours.low <= solved) & (solved <= arm.ours.high))
    assert max(np.linalg.norm(arm.miss(*row)) for row in zip(solved, *targets, strict=True)) < 1e-4


def test_past_the_joint_limits_it_gets_as_near_as_scipy_does(arm):
    goals = arm.draw(12, 3)
    goals[:, [0, 3]] = [0.5, 1.0]  # the rail ends at 0.3, and the elbow at 0.52
    targets = arm.poses(goals)
    start = np.clip(goals, arm.ours.low, arm.ours.high)
    solved = arm.ours.inverse(targets, start, start, 1e-7, 2000)
    assert np.all((arm.ours.low <= solved) & (solved <= arm.ours.high))
    misses = []
    for joints, *target in zip(solved, *targets, strict=True):
        best = least_squares(arm.miss, joints, bounds=(arm.ours.low, arm.ours.high), args=target)
        misses.append(np.linalg.norm(arm.miss(joints, *target)))
        assert misses[-1] == pytest.approx(np.linalg.norm(best.fun), abs=5e-4)
    assert np.median(misses) > 0.01


def test_a_joint_leaves_its_limit_when_the_target_lets_it(arm):
    goals = arm.draw(20, 4)
    goals[:, [2, 3]] = arm.ours.high[[2, 3]] - 0.1
    start = goals.copy()
    start[:, [2, 3]] = arm.ours.high[[2, 3]]
    targets = arm.poses(goals)
    solved = arm.ours.inverse(targets, start, goals, 1e-6, 200)
    assert max(np.linalg.norm(arm.miss(*row)) for row in zip(solved, *targets, strict=True)) < 1e-4


def test_a_spare_joint_returns_to_the_rest_pose(arm):
    rest = np.array([[0.0, 0.5, 0.3, -0.8, 0.4, 0.7, 0.0]])
    solved = arm.ours.inverse(arm.poses(rest), rest + 0.15, rest, 0, 1000)
    assert solved == pytest.approx(rest, abs=1e-3)


def test_an_arms_answer_does_not_depend_on_the_others(arm):
    start = arm.draw(37, 5)
    targets = arm.poses(start + np.geomspace(1e-3, 2, 37)[:, None])  # some stop at once, and some meet their limits
    targets.positions[7] = np.nan
    together = arm.ours.inverse(targets, start, start, 0.01, 8)
    for row in ([i] for i in range(37) if i != 7):
        target = Poses(targets.positions[row], targets.orientations[row])
        assert np.array_equal(arm.ours.inverse(target, start[row], start[row], 0.01, 8), together[row])


@pytest.mark.parametrize("angle", [0, 1e-9, 1, np.pi, 4])
@pytest.mark.parametrize("sign", [1, -1])
def test_turns_take_the_short_way(angle, sign):
    end = Rotation.from_rotvec([0, angle, 0]) * TURNED
    turn = rotations.turns_between(TURNED.as_quat(scalar_first=True), sign * end.as_quat(scalar_first=True))
    assert np.linalg.norm(turn) == pytest.approx(min(angle, 2 * np.pi - angle), abs=1e-12)
    assert (Rotation.from_rotvec(turn) * TURNED).approx_equal(end)


def test_down_is_gravity_in_the_bodys_frame():
    assert rotations.down(TURNED.as_quat(scalar_first=True)) == pytest.approx(TURNED.inv().apply([0, 0, -1]))


def test_a_ball_joint_leaves_no_chain(tmp_path):
    arm = ARM.replace('name="roll" axis="1 0 0" range="-150 150"', 'name="roll" type="ball"')
    assert load_robot(mjcf(tmp_path, arm, FINGER), ROLES).tool_chain is None
