instruction: Stand still.
default_robot: demo_quadruped
max_steps: 8
start: {keyframe: $home, joint_noise: 0.02}
cameras:
  front: {position: [1, 0.6, 0.6], target: [0, 0, 0.2], width: 32, height: 32}
