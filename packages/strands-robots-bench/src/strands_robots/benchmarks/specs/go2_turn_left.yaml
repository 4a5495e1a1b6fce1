name: go2_turn_left
version: 2
instruction: Turn left on the spot at 0.5 rad/s.
goal: {target_velocity: [0.0, 0.0, 0.5]}
default_robot: unitree_go2
supported_robots: [unitree_go2, demo_quadruped]
max_seconds: 5
control_frequency: 50
start: {keyframe: $home, joint_noise: 0.02}
success:
  all:
    - {predicate: base_yaw_beyond, yaw: 1.0}
    - {predicate: base_velocity_near, wz: 0.5, lin_tol: 0.3, ang_tol: 0.45}
    - not: {predicate: base_tipped, tol: 0.06}  # upright within 20 degrees
hold_seconds: 0.5  # which a fall or a leap over the line does not last
failure:
  any:
    - {predicate: base_tipped, tol: 0.7}
    - {predicate: base_below_z, z: 0.22}
    - not: {predicate: base_yaw_beyond, yaw: -0.5}  # turned right, where the heading would wrap
    - {predicate: base_beyond_x, x: 0.5}  # off the spot
    - not: {predicate: base_beyond_x, x: -0.5}
    - {predicate: base_beyond_y, y: 0.5}  # off the spot
    - not: {predicate: base_beyond_y, y: -0.5}
dense_reward:
  - {predicate: base_velocity_tracking, vx: 0.0, vy: 0.0, wz: 0.5}
  - {predicate: base_height, target: 0.27, weight: 0.5}
  - {predicate: base_orientation, weight: 0.5}
