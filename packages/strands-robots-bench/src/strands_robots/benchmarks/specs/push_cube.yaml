name: push_cube
instruction: Push the red cube onto the green disc.
goal: {skill: push, body: cube, target_body: target}
default_robot: demo_arm
max_steps: 800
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
success: {predicate: body_on, body_a: cube, body_b: target, z_offset: 0, xy_tol: 0.02}
hold_seconds: 0.5
failure: {predicate: body_above_z, body: cube, z: 0.03}  # carried, not pushed
dense_reward:
  - {predicate: distance_neg, body_a: cube, body_b: target}
  - {predicate: distance_neg, body_a: $tool, body_b: cube, weight: 0.25}
