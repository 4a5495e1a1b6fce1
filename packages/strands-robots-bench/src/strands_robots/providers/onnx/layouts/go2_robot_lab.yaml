# For the ONNX export of policy/go2/robot_lab/policy.pt in github.com/fan-ziqi/rl_sar.
sha256: d6c8be8e5019ffaa44a1501f854d60f9dfc742b0b85eb6400b6357f5f1e92b57
control_frequency: 50
joints: [
  FR_hip_joint, FR_thigh_joint, FR_calf_joint,
  FL_hip_joint, FL_thigh_joint, FL_calf_joint,
  RR_hip_joint, RR_thigh_joint, RR_calf_joint,
  RL_hip_joint, RL_thigh_joint, RL_calf_joint,
]
default_pose: [0, 0.8, -1.5, 0, 0.8, -1.5, 0, 0.8, -1.5, 0, 0.8, -1.5]
action_scale: [0.125, 0.25, 0.25, 0.125, 0.25, 0.25, 0.125, 0.25, 0.25, 0.125, 0.25, 0.25]
kp: 20
kd: 0.5
observation:
  - {term: base_angular_velocity, scale: 0.25}
  - gravity
  - command
  - joint_offsets
  - {term: joint_velocities, scale: 0.05}
  - last_action
