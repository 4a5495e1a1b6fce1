# LeRobot's SO-100 and SO-101, in degrees from the middle of each joint's range.
control_frequency: 30
cameras:
  front: {view: front, width: 640, height: 480}
  wrist: {view: wrist, width: 640, height: 480}
state: &motors
  - term: joints
    joints: [shoulder_pan, shoulder_lift, elbow_flex, wrist_flex, wrist_roll]
    names: [shoulder_pan.pos, shoulder_lift.pos, elbow_flex.pos, wrist_flex.pos, wrist_roll.pos]
    unit: degrees
    zero: middle
  - {term: gripper, closed: 0, open: 100, span: limits, names: [gripper.pos]}
action: *motors
