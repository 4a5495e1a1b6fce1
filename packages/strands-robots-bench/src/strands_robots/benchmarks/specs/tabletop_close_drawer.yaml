extends: ../tabletop/drawer.yaml
instruction: Close the drawer.
wordings:
  - Push the drawer in.
  - Slide the open drawer shut.
  - Shut the drawer of the cabinet.
goal: {skill: slide, body: cabinet/handle, target_body: cabinet/closed, width: 0.02}
max_seconds: 12
start:
  joints: {cabinet/slide: 0.07}
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: cabinet/handle, threshold: 0.05}
  - name: halfway
    when: {predicate: joint_below, joint: cabinet/slide, value: 0.035}
  - name: closed
    when: {predicate: joint_below, joint: cabinet/slide, value: 0.005}
success:
  all:
    - {predicate: joint_below, joint: cabinet/slide, value: 0.005}
    - {predicate: body_slower_than, body: cabinet/handle, speed: 0.02}
failure:
  any:
    - all:  # it moves with the hand away from it, as after a knock
        - not: {predicate: body_slower_than, body: cabinet/handle, speed: 0.05}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: cabinet/handle, threshold: 0.08}
    - not: {predicate: body_slower_than, body: cabinet/handle, speed: 0.6}  # slammed
    - all:  # the cube is taken instead
        - {predicate: grasped, body: green_cube, gripper_prefix: $gripper}
        - {predicate: distance_less_than, body_a: $tool, body_b: green_cube, threshold: 0.02}
    - {predicate: contact_between, geom_a: green_cube, geom_b: cabinet}
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: cabinet/handle}
  - {predicate: distance_neg, body_a: cabinet/handle, body_b: cabinet/closed}
