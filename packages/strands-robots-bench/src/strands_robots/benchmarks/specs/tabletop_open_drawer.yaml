extends: ../tabletop/drawer.yaml
instruction: Open the drawer.
wordings:
  - Pull the drawer out.
  - Take the yellow handle and slide the drawer open.
  - Pull out the drawer of the cabinet.
goal: {skill: slide, body: cabinet/handle, target_body: cabinet/open, width: 0.02}
max_seconds: 12
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: cabinet/handle, threshold: 0.04}
  - name: ajar
    when: {predicate: joint_above, joint: cabinet/slide, value: 0.015}
  - name: open
    when: {predicate: joint_above, joint: cabinet/slide, value: 0.06}
success:
  all:
    - {predicate: joint_above, joint: cabinet/slide, value: 0.06}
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
  - {predicate: distance_neg, body_a: cabinet/handle, body_b: cabinet/open}
