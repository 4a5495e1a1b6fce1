# LIBERO's conventions, under the keys of openpi's client.
control_frequency: 20
horizon: 5
instruction_key: prompt
action_key: actions
tool: {orientation: [0.7071067811865476, 0, 0, -0.7071067811865476]}  # the Panda's hand, whose y runs across the fingers
cameras:  # robosuite draws upside down, and the client turns that by half a turn, which leaves it mirrored
  observation/image: {view: front, width: 224, height: 224, mirror: true}
  observation/wrist_image: {view: wrist, width: 224, height: 224, mirror: true}
state:
  observation/state:
    - {term: tool_position}
    - {term: tool_orientation, format: rotation_vector}
    - {term: gripper, open: 0.04, closed: 0, names: [left_finger]}
    - {term: gripper, open: -0.04, closed: 0, names: [right_finger]}
action:
  - {term: tool_position, mode: delta, relative_to: measured, scale: 0.05, limit: 1}
  - {term: tool_orientation, format: rotation_vector, mode: delta, relative_to: measured, scale: 0.5, limit: 1}
  - {term: gripper, open: -1, closed: 1, binary: true}
