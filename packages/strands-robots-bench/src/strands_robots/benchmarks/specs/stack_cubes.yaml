name: stack_cubes
version: 2
instruction: Put the red cube on the blue cube.
goal: {skill: stack, body: red_cube, target_body: blue_cube}
default_robot: demo_arm
max_seconds: 10
control_frequency: 50
start: {keyframe: $home}
objects:
  red_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, -0.085, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.05, 0.05], yaw: [-3.1416, 3.1416]}
  blue_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.35, 0.85]
    relative_to: workspace
    position: [0, 0.085, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.05, 0.05], yaw: [-3.1416, 3.1416]}
success:
  all:
    - {predicate: body_on, body_a: red_cube, body_b: blue_cube, z_offset: 0.025, xy_tol: 0.015, require_contact: true}
    - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
    - not: {predicate: grasped, body: blue_cube, gripper_prefix: $gripper}
    - {predicate: body_below_z, body: blue_cube, z: 0.017, relative_to: workspace}  # lying flat
    - {predicate: body_slower_than, body: red_cube, speed: 0.02}
hold_seconds: 0.5
dense_reward:
  - predicate: staged_reward
    stages:
      - reward: {predicate: distance_neg, body_a: $tool, body_b: red_cube}
        advance_when: {predicate: body_above_z, body: red_cube, z: 0.04, relative_to: workspace}
        bonus: 1.0
      - reward: {predicate: distance_neg, body_a: red_cube, body_b: blue_cube}
