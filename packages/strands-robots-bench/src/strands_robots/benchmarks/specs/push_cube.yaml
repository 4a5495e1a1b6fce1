name: push_cube
version: 2
instruction: Push the red cube onto the green disc.
goal: {skill: push, body: cube, target_body: target}
default_robot: demo_arm
max_seconds: 16
control_frequency: 50
start: {keyframe: $home}
objects:
  cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, -0.075, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.05, 0.05], yaw: [-3.1416, 3.1416]}
  target:
    shape: cylinder
    size: [0.05, 0.05, 0.002]
    color: [0.15, 0.75, 0.3]
    is_static: true
    collides: false
    relative_to: workspace
    position: [0, 0.075, 0.001]
    randomize: {x: [-0.05, 0.05], y: [-0.05, 0.05]}
success:
  all:
    - {predicate: body_on, body_a: cube, body_b: target, z_offset: 0, xy_tol: 0.02}
    - {predicate: body_below_z, body: cube, z: 0.017, relative_to: workspace}  # lying flat
    - {predicate: body_slower_than, body: cube, speed: 0.02}
hold_seconds: 0.5
failure:
  any:
    - {predicate: body_above_z, body: cube, z: 0.03, relative_to: workspace}  # higher than it gets by tumbling
    - all:  # carried
        - {predicate: body_above_z, body: cube, z: 0.018, relative_to: workspace}
        - {predicate: grasped, body: cube, gripper_prefix: $gripper}
        - {predicate: body_upright, body: cube, tol: 0.005}  # within 6 degrees, so it is not on an edge
    - all:  # gripped, or dragged from above
        - {predicate: body_on, body_a: $tool, body_b: cube, z_offset: -0.03, xy_tol: 0.01}
        - {predicate: grasped, body: cube, gripper_prefix: $gripper}
    - not: {predicate: body_slower_than, body: cube, speed: 1.0}  # struck
dense_reward:
  - {predicate: distance_neg, body_a: cube, body_b: target}
  - {predicate: distance_neg, body_a: $tool, body_b: cube, weight: 0.25}
