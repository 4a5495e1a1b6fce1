extends: ../tabletop/table.yaml
instruction: Put each cube in the tray of its color.
wordings:
  - Sort the blocks into the trays by color.
  - Put the red cube in the red tray and the blue cube in the blue tray.
  - Match each block to the tray of the same color.
goal:
  skill: place
  body: red_cube
  target_body: red_tray
  then:
    - {skill: place, body: blue_cube, target_body: blue_tray}
max_seconds: 25
objects:
  red_tray:
    model_path: ../tabletop/objects/tray.xml
    is_static: true
    color: [0.95, 0.42, 0.4]
    relative_to: workspace
    position: [-0.06, 0, 0]
    randomize: {x: [-0.01, 0.01], y: [-0.11, 0.11], yaw: [-0.3, 0.3], clearance: 0.055}
  blue_tray:
    model_path: ../tabletop/objects/tray.xml
    is_static: true
    color: [0.42, 0.6, 0.95]
    relative_to: workspace
    position: [-0.06, 0, 0]
    randomize: {x: [-0.01, 0.01], y: [-0.11, 0.11], yaw: [-0.3, 0.3], clearance: 0.055}
  red_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0.045, 0, 0.015]
    randomize: {x: [-0.015, 0.015], y: [-0.1, 0.1], yaw: [-3.1416, 3.1416], clearance: 0.045}
  blue_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.35, 0.85]
    relative_to: workspace
    position: [0.045, 0, 0.015]
    randomize: {x: [-0.015, 0.015], y: [-0.1, 0.1], yaw: [-3.1416, 3.1416], clearance: 0.045}
stages:  # either cube may go first
  - name: one lifted
    when:
      any:
        - {predicate: body_above_z, body: red_cube, z: 0.03, relative_to: workspace}
        - {predicate: body_above_z, body: blue_cube, z: 0.03, relative_to: workspace}
  - name: one sorted
    when:
      any:
        - all:
            - {predicate: body_on, body_a: red_cube, body_b: red_tray, z_offset: 0.01, xy_tol: 0.045}
            - {predicate: body_below_z, body: red_cube, z: 0.024, relative_to: workspace}
            - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
        - all:
            - {predicate: body_on, body_a: blue_cube, body_b: blue_tray, z_offset: 0.01, xy_tol: 0.045}
            - {predicate: body_below_z, body: blue_cube, z: 0.024, relative_to: workspace}
            - not: {predicate: grasped, body: blue_cube, gripper_prefix: $gripper}
  - name: both sorted
    when:
      all:
        - {predicate: body_on, body_a: red_cube, body_b: red_tray, z_offset: 0.01, xy_tol: 0.045}
        - {predicate: body_below_z, body: red_cube, z: 0.024, relative_to: workspace}
        - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
        - {predicate: body_on, body_a: blue_cube, body_b: blue_tray, z_offset: 0.01, xy_tol: 0.045}
        - {predicate: body_below_z, body: blue_cube, z: 0.024, relative_to: workspace}
        - not: {predicate: grasped, body: blue_cube, gripper_prefix: $gripper}
success:
  all:
    - {predicate: body_on, body_a: red_cube, body_b: red_tray, z_offset: 0.01, xy_tol: 0.045}
    - {predicate: body_below_z, body: red_cube, z: 0.024, relative_to: workspace}
    - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
    - {predicate: body_slower_than, body: red_cube, speed: 0.02}
    - {predicate: body_on, body_a: blue_cube, body_b: blue_tray, z_offset: 0.01, xy_tol: 0.045}
    - {predicate: body_below_z, body: blue_cube, z: 0.024, relative_to: workspace}
    - not: {predicate: grasped, body: blue_cube, gripper_prefix: $gripper}
    - {predicate: body_slower_than, body: blue_cube, speed: 0.02}
failure:
  any:
    - all:  # thrown or knocked away
        - not: {predicate: body_slower_than, body: red_cube, speed: 0.5}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.08}
    - all:  # thrown or knocked away
        - not: {predicate: body_slower_than, body: blue_cube, speed: 0.5}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: blue_cube, threshold: 0.08}
dense_reward:
  - {predicate: distance_neg, body_a: red_cube, body_b: red_tray}
  - {predicate: distance_neg, body_a: blue_cube, body_b: blue_tray}
