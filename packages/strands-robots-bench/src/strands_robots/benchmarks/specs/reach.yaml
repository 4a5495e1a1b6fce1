name: reach
version: 2
instruction: Move the gripper to the green ball.
goal: {skill: reach, target_body: target}
default_robot: demo_arm
max_seconds: 4
control_frequency: 50
start: {keyframe: $home}
objects:
  target:
    shape: sphere
    size: [0.02]
    color: [0.15, 0.75, 0.3]
    is_static: true
    collides: false
    relative_to: workspace
    position: [0, 0, 0.035]
    randomize: {x: [-0.06, 0.06], y: [-0.08, 0.08], z: [-0.01, 0.01]}
success: {predicate: distance_less_than, body_a: $tool, body_b: target, threshold: 0.015}
hold_seconds: 0.2
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: target}
