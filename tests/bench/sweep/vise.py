"""A vise that holds a cube in the air with a known force, so that it is known when the cube must slip."""

import json

from helpers import write

MASS = 0.1
"""The cube's, in kg."""
GRIP = 4.0
"""Each jaw's force, in N: a servo of 200 N/m whose target is 2 cm inside the cube."""
GRAVITY = 9.81

MODEL = """
<mujoco>
  <option integrator="implicitfast" cone="elliptic" impratio="10"/>
  <default>
    <joint type="slide" range="-0.05 0.05" damping="4"/>
    <geom type="box" size="0.005 0.04 0.1" mass="0.05" solref="0.005 1"/>
  </default>
  <worldbody>
    <body name="frame" pos="0 0 0.3">
      <geom size="0.05 0.04 0.005" pos="0 0 0.11"/>
      <body name="left" pos="-0.0251 0 0"><joint name="left" axis="1 0 0"/><geom/></body>
      <body name="right" pos="0.0251 0 0"><joint name="right" axis="-1 0 0"/><geom/></body>
    </body>
  </worldbody>
  <actuator>
    <position name="left" joint="left" kp="200"/>
    <position name="right" joint="right" kp="200"/>
  </actuator>
</mujoco>
"""
SPEC = {
    "name": "vise",
    "instruction": "Hold it.",
    "default_robot": "vise.xml",
    "max_seconds": 0.7,
    "objects": {
        "cube": {"size": [0.04] * 3, "mass": MASS, "position": [0, 0, 0.3], "randomize": {"y": [-0.01, 0.01]}},
    },
    "success": {
        "all": [
            {"predicate": "body_above_z", "body": "cube", "z": 0.25},
            {"predicate": "joint_above", "joint": "left", "value": 0.00005},
        ]
    },
    "hold_seconds": 0.6,
}
POLICY = """
from strands_robots.policies import Policy

class Grip(Policy):
    provider_name = "grip"
    requires_images = False
    reads_instruction = False

    def set_robot_state_keys(self, keys):
        pass

    def clone(self):
        return type(self)()

    def get_actions(self, observation, instruction, **goal):
        return [{"left": 0.0201, "right": 0.0201}] * 8
"""
ARGUMENTS = ["vise.json", "--policy", "grip:Grip"]


def write_vise(folder, **spec):
    write(folder, {"vise.xml": MODEL, "vise.json": json.dumps(SPEC | spec), "grip.py": POLICY})


def grip(observation):
    return {"left": 0.0201, "right": 0.0201}
