# LeRobot's SO-100 and SO-101 with use_degrees off: each joint's range runs from -100 to 100.
extends: so_follower
state: &motors
  - term: joints
    joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
    names: [shoulder_pan.pos, shoulder_lift.pos, elbow_flex.pos, wrist_flex.pos, wrist_roll.pos]
    unit: percent
  - {term: gripper, closed: 0, open: 100, span: limits, names: [gripper.pos]}
action: *motors
