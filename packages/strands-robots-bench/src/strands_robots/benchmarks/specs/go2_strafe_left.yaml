name: go2_strafe_left
instruction: Step sideways to the left at 0.5 m/s.
goal: {target_velocity: [0.0, 0.5, 0.0]}
default_robot: unitree_go2
supported_robots: [unitree_go2, demo_quadruped]
max_steps: 1000
start: {keyframe: $home, joint_noise: 0.02}
success: {predicate: base_beyond_y, y: 1.0}
failure:
  any:
    - {predicate: base_tipped, tol: 0.7}
    - {predicate: base_below_z, z: 0.22}
dense_reward:
  - {predicate: base_velocity_tracking, vx: 0.0, vy: 0.5, wz: 0.0}
  - {predicate: base_height, target: 0.27, weight: 0.5}
  - {predicate: base_orientation, weight: 0.5}
