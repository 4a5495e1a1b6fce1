# What every task of the suite shares.
default_robot: demo_arm
control_frequency: 50
start: {keyframe: $home}
hold_seconds: 0.5
table: {color: [0.66, 0.55, 0.42]}
ambient: 0.35
lights:
  key: {relative_to: workspace, direction: [-0.45, 0.3, -1], color: 0.6}
  fill: {relative_to: workspace, direction: [-0.2, -1, -0.4], color: 0.2, shadows: false}
cameras:
  front: {view: front, width: 224, height: 224}
  wrist: {view: wrist, width: 224, height: 224}
