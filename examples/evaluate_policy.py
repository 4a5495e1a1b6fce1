"""Evaluate a policy of your own on a shipped benchmark."""

import numpy as np

from strands_robots.policies import Policy
from strands_robots.simulation import Robot, result_text, unwrap


class GoToBall(Policy):
    """Put your network in `get_actions`. This one reads the ball's true position, and steps toward it."""

    provider_name = "go_to_ball"
    declared_interface = "libero"  # actions move the tool, where 1 is 5 cm
    requires_images = False
    required_bodies = ("target",)

    def set_robot_state_keys(self, robot_state_keys):
        pass

    def get_actions(self, observation_dict, instruction, **goal):
        tool = observation_dict["observation/state"][:3]
        move = np.clip((observation_dict["body.target.pos"] - tool) / 0.05, -1, 1)
        return [[*move, 0, 0, 0, -1]]  # a chunk of one action, with no turn and an open gripper

    def clone(self):
        return GoToBall()  # so that episodes can run side by side


with Robot("demo_arm") as sim:
    result = sim.evaluate_benchmark("reach", policy_object=GoToBall(), n_episodes=10, seed=0)

report = unwrap(result)  # it raises if the evaluation was not sound
print(result_text(result))
print(f"An episode took {report['avg_steps'] / report['control_frequency']:.1f} s on average.")
