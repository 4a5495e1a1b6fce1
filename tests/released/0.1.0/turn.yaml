instruction: Turn the base to the left.
default_robot: demo_arm
max_steps: 12
start: {keyframe: $home, joint_noise: 0.3}
objects:
  block:
    size: [0.03, 0.03, 0.03]
    position: [0.6, 0.3, 0.015]
    randomize: {x: [-0.04, 0.04], yaw: [-1, 1]}
success: {predicate: joint_above, joint: base_yaw, value: 0.15}
hold_steps: 2
failure: {predicate: body_below_z, body: block, z: 0}
dense_reward:
  - {predicate: joint_progress, joint: base_yaw, target: 0.5}
