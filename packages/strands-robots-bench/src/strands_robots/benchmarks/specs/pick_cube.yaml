name: pick_cube
version: 2
instruction: Pick up the red cube.
goal: {skill: pick, body: cube}
default_robot: demo_arm
max_seconds: 8
control_frequency: 50
start: {keyframe: $home}
objects:
  cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, 0, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.05, 0.05], yaw: [-3.1416, 3.1416]}
success:
  all:
    - {predicate: body_above_z, body: cube, z: 0.065, relative_to: workspace}  # 5 cm above where it rests
    - {predicate: grasped, body: cube, gripper_prefix: $gripper}
    - {predicate: distance_less_than, body_a: $tool, body_b: cube, threshold: 0.03}  # between the fingers
hold_seconds: 0.5
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: cube}
