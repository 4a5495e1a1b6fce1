name: g1_walk_forward
version: 2
instruction: Walk forward at 1 m/s.
goal: {target_velocity: [1.0, 0.0, 0.0]}
default_robot: unitree_g1
supported_robots: [unitree_g1]
max_seconds: 5
control_frequency: 50
start: {keyframe: $home, joint_noise: 0.02}
success:
  all:
    - {predicate: base_beyond_x, x: 2.0}
    - {predicate: base_velocity_near, vx: 1.0, lin_tol: 0.5, ang_tol: 1.5}
    - not: {predicate: base_tipped, tol: 0.06}  # upright within 20 degrees
hold_seconds: 0.5  # which a fall or a leap over the line does not last
failure:
  any:
    - {predicate: base_tipped, tol: 0.7}
    - {predicate: base_below_z, z: 0.4}
    - {predicate: base_beyond_y, y: 1.0}  # out of the lane
    - not: {predicate: base_beyond_y, y: -1.0}
    - {predicate: base_yaw_beyond, yaw: 1.0}  # turned away
    - not: {predicate: base_yaw_beyond, yaw: -1.0}
dense_reward:
  - {predicate: base_velocity_tracking, vx: 1.0, vy: 0.0, wz: 0.0}
  - {predicate: base_height, target: 0.78, weight: 0.5}
  - {predicate: base_orientation, weight: 0.5}
