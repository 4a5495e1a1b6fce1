name: go2_walk_forward
instruction: Walk forward at 1 m/s.
goal: {target_velocity: [1.0, 0.0, 0.0]}
default_robot: unitree_go2
supported_robots: [unitree_go2, demo_quadruped]
max_steps: 1000
start: {keyframe: $home, joint_noise: 0.02}
success: {predicate: base_beyond_x, x: 2.0}
failure:
  any:
    - {predicate: base_tipped, tol: 0.7}
    - {predicate: base_below_z, z: 0.22}
dense_reward:
  - {predicate: base_velocity_tracking, vx: 1.0, vy: 0.0, wz: 0.0}
  - {predicate: base_height, target: 0.27, weight: 0.5}
  - {predicate: base_orientation, weight: 0.5}
