# For the G1 network in mujoco_playground/experimental/sim2sim/onnx of github.com/google-deepmind/mujoco_playground.
sha256: db2eb258494c1297c43d2b9ffa94cdbde97654c2a44cbab0b40fd4b990752a5b
control_frequency: 50
joints: [
  left_hip_pitch_joint, left_hip_roll_joint, left_hip_yaw_joint,
  left_knee_joint, left_ankle_pitch_joint, left_ankle_roll_joint,
  right_hip_pitch_joint, right_hip_roll_joint, right_hip_yaw_joint,
  right_knee_joint, right_ankle_pitch_joint, right_ankle_roll_joint,
  waist_yaw_joint, waist_roll_joint, waist_pitch_joint,
  left_shoulder_pitch_joint, left_shoulder_roll_joint, left_shoulder_yaw_joint, left_elbow_joint,
  left_wrist_roll_joint, left_wrist_pitch_joint, left_wrist_yaw_joint,
  right_shoulder_pitch_joint, right_shoulder_roll_joint, right_shoulder_yaw_joint, right_elbow_joint,
  right_wrist_roll_joint, right_wrist_pitch_joint, right_wrist_yaw_joint,
]
default_pose: [
  -0.312, 0, 0, 0.669, -0.363, 0,
  -0.312, 0, 0, 0.669, -0.363, 0,
  0, 0, 0.073,
  0.2, 0.2, 0, 0.6, 0, 0, 0,
  0.2, -0.2, 0, 0.6, 0, 0, 0,
]
action_scale: 0.5
kp: [
  75, 75, 75, 75, 20, 2,
  75, 75, 75, 75, 20, 2,
  75, 75, 75,
  75, 75, 75, 75, 2, 2, 2,
  75, 75, 75, 75, 2, 2, 2,
]
kd: [
  2, 2, 2, 2, 1, 0.2,
  2, 2, 2, 2, 1, 0.2,
  2, 2, 2,
  2, 2, 2, 2, 0.2, 0.2, 0.2,
  2, 2, 2, 2, 0.2, 0.2, 0.2,
]
observation:
  - base_linear_velocity
  - base_angular_velocity
  - gravity
  - command
  - joint_offsets
  - joint_velocities
  - last_action
  - {term: gait_phase, frequency: 1.5, start: [0, 3.141592653589793]}
