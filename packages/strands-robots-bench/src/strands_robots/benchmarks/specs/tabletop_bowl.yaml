extends: ../tabletop/table.yaml
instruction: Put the red cube in the bowl.
wordings:
  - Place the red block inside the bowl.
  - Pick up the red cube and leave it in the white bowl.
  - The red block goes into the dish.
goal: {skill: place, body: red_cube, target_body: bowl}
max_seconds: 15
objects:
  bowl:
    model_path: ../tabletop/objects/bowl.xml
    relative_to: workspace
    position: [0, 0, 0.006]
    randomize: {x: [-0.04, 0.04], y: [-0.1, 0.1], clearance: 0.068}
  red_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, 0, 0.015]
    randomize: {x: [-0.06, 0.05], y: [-0.13, 0.13], yaw: [-3.1416, 3.1416], clearance: 0.045}
  green_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.7, 0.25]
    relative_to: workspace
    position: [0, 0, 0.015]
    randomize: {x: [-0.06, 0.05], y: [-0.13, 0.13], yaw: [-3.1416, 3.1416], clearance: 0.045}
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.04}
  - name: lifted
    when:
      all:
        - {predicate: body_above_z, body: red_cube, z: 0.03, relative_to: workspace}
        - {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
  - name: carried
    when: {predicate: body_on, body_a: red_cube, body_b: bowl, z_offset: 0.01, xy_tol: 0.045}
  - name: placed
    when:
      all:
        - {predicate: body_on, body_a: red_cube, body_b: bowl, z_offset: 0.01, xy_tol: 0.045}
        - {predicate: body_below_z, body: red_cube, z: 0.035, relative_to: workspace}
        - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
success:
  all:
    - {predicate: body_on, body_a: red_cube, body_b: bowl, z_offset: 0.01, xy_tol: 0.045}
    - {predicate: body_below_z, body: red_cube, z: 0.035, relative_to: workspace}
    - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
    - {predicate: body_slower_than, body: red_cube, speed: 0.02}
    - {predicate: body_upright, body: bowl, tol: 0.02}
failure:
  any:
    - {predicate: body_above_z, body: green_cube, z: 0.03, relative_to: workspace}  # the wrong one is lifted
    - {predicate: body_below_z, body: green_cube, z: -0.02, relative_to: workspace}  # off the table
    - {predicate: body_below_z, body: bowl, z: -0.02, relative_to: workspace}  # off the table
    - all:  # thrown or knocked away
        - not: {predicate: body_slower_than, body: red_cube, speed: 0.5}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.08}
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: red_cube}
  - {predicate: distance_neg, body_a: red_cube, body_b: bowl}
