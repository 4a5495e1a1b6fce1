extends: ../tabletop/drawer.yaml
instruction: Put the red cube in the drawer and close it.
wordings:
  - Open the drawer, put the red cube in, and close the drawer.
  - Store the red block in the cabinet, and leave the drawer shut.
  - Put the red block away in the drawer, and shut it.
goal:
  skill: stow
  body: red_cube
  target_body: cabinet/inside
  handle: cabinet/handle
  open: cabinet/open
  closed: cabinet/closed
  handle_width: 0.02
max_seconds: 30
objects:
  red_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, -0.125, 0.015]
    randomize: {x: [-0.06, 0.05], y: [-0.012, 0.012], yaw: [-3.1416, 3.1416], clearance: 0.045}
stages:
  - name: opened
    when: {predicate: joint_above, joint: cabinet/slide, value: 0.045}
  - name: lifted
    when:
      all:
        - {predicate: body_above_z, body: red_cube, z: 0.03, relative_to: workspace}
        - {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
  - name: placed
    when:
      all:
        - {predicate: body_on, body_a: red_cube, body_b: cabinet/inside, z_offset: 0.01, xy_tol: 0.055}
        - {predicate: body_below_z, body: red_cube, z: 0.032, relative_to: workspace}
        - not: {predicate: grasped, body: red_cube, gripper_prefix: $gripper}
  - name: closed
    when:
      all:
        - {predicate: body_on, body_a: red_cube, body_b: cabinet/inside, z_offset: 0.01, xy_tol: 0.055}
        - {predicate: body_below_z, body: red_cube, z: 0.032, relative_to: workspace}
        - {predicate: joint_below, joint: cabinet/slide, value: 0.005}
success:
  all:
    - {predicate: body_on, body_a: red_cube, body_b: cabinet/inside, z_offset: 0.012, xy_tol: 0.055}
    - {predicate: body_below_z, body: red_cube, z: 0.032, relative_to: workspace}
    - {predicate: contact_between, geom_a: red_cube, geom_b: cabinet/drawer}
    - {predicate: joint_below, joint: cabinet/slide, value: 0.005}
    - {predicate: body_slower_than, body: red_cube, speed: 0.02}
failure:
  any:
    - {predicate: body_above_z, body: green_cube, z: 0.03, relative_to: workspace}  # the wrong one is lifted
    - {predicate: body_below_z, body: green_cube, z: -0.02, relative_to: workspace}  # off the table
    - not: {predicate: body_slower_than, body: cabinet/handle, speed: 0.6}  # slammed
    - all:  # thrown or knocked away
        - not: {predicate: body_slower_than, body: red_cube, speed: 0.5}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: red_cube, threshold: 0.08}
dense_reward:
  - {predicate: distance_neg, body_a: red_cube, body_b: cabinet/inside}
