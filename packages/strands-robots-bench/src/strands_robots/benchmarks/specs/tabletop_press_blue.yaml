extends: ../tabletop/buttons.yaml
instruction: Press the blue button.
wordings:
  - Push the blue button down.
  - Of the three buttons, press the blue one.
  - Hold down the switch that is blue.
goal: {skill: press, body: blue_button/cap, depth: 0.006}
max_seconds: 8
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: blue_button/cap, threshold: 0.04}
  - name: touched
    when: {predicate: grasped, body: blue_button/cap, gripper_prefix: $gripper}
  - name: pressed
    when: {predicate: joint_above, joint: blue_button/travel, value: 0.005}
success:
  all:
    - {predicate: joint_above, joint: blue_button/travel, value: 0.005}
    - {predicate: grasped, body: blue_button/cap, gripper_prefix: $gripper}
    - {predicate: body_on, body_a: $tool, body_b: blue_button/cap, z_offset: -0.01, xy_tol: 0.025}
    - {predicate: distance_less_than, body_a: $tool, body_b: blue_button/cap, threshold: 0.035}  # by the fingertips
    - {predicate: body_slower_than, body: $tool, speed: 0.02}
failure:
  any:
    - {predicate: joint_above, joint: red_button/travel, value: 0.003}
    - {predicate: joint_above, joint: green_button/travel, value: 0.003}
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: blue_button/cap}
