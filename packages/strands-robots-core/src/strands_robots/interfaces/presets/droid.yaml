# DROID's conventions, under the keys of openpi's client.
control_frequency: 15
horizon: 8
instruction_key: prompt
action_key: actions
cameras:
  observation/exterior_image_1_left: {view: front, width: 224, height: 224, aspect: [16, 9]}
  observation/wrist_image_left: {view: wrist, width: 224, height: 224, aspect: [16, 9]}
state:
  observation/joint_position:
    - {term: joints}
  observation/gripper_position:
    - {term: gripper, open: 0, closed: 1}
action:
  - {term: joints, mode: velocity, relative_to: measured, scale: 3, limit: 1}  # 1 aims 0.2 rad ahead, at 15 Hz
  - {term: gripper, open: 0, closed: 1, binary: true}
