extends: ../tabletop/cubes.yaml
instruction: Pick up the red cube.
wordings:
  - Lift the red block off the table.
  - Grab the cube that is red, and hold it up.
  - Of the three blocks, raise the red one.
goal: {skill: lift, body: red_cube}
max_seconds: 10
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.04}
  - name: grasped
    when:
      all:
        - {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
        - {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.03}
  - name: lifted
    when:
      all:
        - {predicate: body_above_z, body: red_cube, z: 0.065, relative_to: workspace}
        - {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
success:
  all:
    - {predicate: body_above_z, body: red_cube, z: 0.065, relative_to: workspace}  # 5 cm above where it rests
    - {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
    - {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.03}  # between the fingers
failure:
  any:
    - {predicate: body_above_z, body: green_cube, z: 0.03, relative_to: workspace}  # the wrong one is lifted
    - {predicate: body_above_z, body: blue_cube, z: 0.03, relative_to: workspace}  # the wrong one is lifted
    - {predicate: body_below_z, body: green_cube, z: -0.02, relative_to: workspace}  # off the table
    - {predicate: body_below_z, body: blue_cube, z: -0.02, relative_to: workspace}  # off the table
    - all:  # thrown or knocked away
        - not: {predicate: body_slower_than, body: red_cube, speed: 0.5}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.08}
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: red_cube}
