extends: ../tabletop/table.yaml
instruction: Put the blue peg in the hole.
wordings:
  - Insert the blue peg into the socket.
  - Stand the blue bar in the square hole.
  - Pick up the blue peg and fit it into the white block.
goal: {skill: place, body: blue_peg, target_body: socket, width: 0.024}
max_seconds: 15
objects:
  socket:
    model_path: ../tabletop/objects/socket.xml
    is_static: true
    relative_to: workspace
    position: [0, 0, 0]
    randomize: {x: [-0.04, 0.03], y: [-0.1, 0.1], yaw: [-0.8, 0.8], clearance: 0.055}
  blue_peg:
    size: [0.024, 0.024, 0.06]
    mass: 0.04
    color: [0.15, 0.35, 0.85]
    relative_to: workspace
    position: [0, 0, 0.03]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-3.1416, 3.1416], clearance: 0.045}
  red_peg:
    size: [0.024, 0.024, 0.06]
    mass: 0.04
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, 0, 0.03]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-3.1416, 3.1416], clearance: 0.045}
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: blue_peg, threshold: 0.04}
  - name: lifted
    when:
      all:
        - {predicate: body_above_z, body: blue_peg, z: 0.045, relative_to: workspace}
        - {predicate: grasped, body: blue_peg, gripper_prefix: $gripper}
  - name: aligned
    when: {predicate: body_on, body_a: blue_peg, body_b: socket, z_offset: 0.01, xy_tol: 0.005}
  - name: inserted
    when:
      all:
        - {predicate: body_on, body_a: blue_peg, body_b: socket, z_offset: 0.01, xy_tol: 0.005}
        - {predicate: body_below_z, body: blue_peg, z: 0.038, relative_to: workspace}
        - {predicate: body_upright, body: blue_peg, tol: 0.03}
success:
  all:
    - {predicate: body_on, body_a: blue_peg, body_b: socket, z_offset: 0.01, xy_tol: 0.005}
    - {predicate: body_below_z, body: blue_peg, z: 0.038, relative_to: workspace}  # within 3 mm of the bottom
    - {predicate: body_upright, body: blue_peg, tol: 0.03}
    - not: {predicate: grasped, body: blue_peg, gripper_prefix: $gripper}
    - {predicate: body_slower_than, body: blue_peg, speed: 0.02}
failure:
  any:
    - {predicate: body_above_z, body: red_peg, z: 0.045, relative_to: workspace}  # the wrong one is lifted
    - {predicate: body_below_z, body: red_peg, z: -0.02, relative_to: workspace}  # off the table
    - all:  # thrown or knocked away
        - not: {predicate: body_slower_than, body: blue_peg, speed: 0.5}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: blue_peg, threshold: 0.08}
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: blue_peg}
  - {predicate: distance_neg, body_a: blue_peg, body_b: socket}
