extends: ../tabletop/table.yaml
instruction: Open the door.
wordings:
  - Swing the cupboard's door open.
  - Take the yellow handle and pull the door open.
  - Open up the cupboard.
goal: {skill: swing, body: cupboard/handle, target_body: cupboard/open, hinge: cupboard/hinge, width: 0.02}
max_seconds: 12
objects:
  cupboard:
    model_path: ../tabletop/objects/cupboard.xml
    relative_to: workspace
    position: [-0.02, 0.085, 0]
    randomize: {x: [-0.02, 0.02], y: [-0.01, 0.01], yaw: [0.2, 0.6]}
  green_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.7, 0.25]
    relative_to: workspace
    position: [0, -0.125, 0.015]
    randomize: {x: [-0.06, 0.05], y: [-0.012, 0.012], yaw: [-3.1416, 3.1416], clearance: 0.045}
stages:
  - name: reached
    when: {predicate: distance_less_than, body_a: $tool, body_b: cupboard/handle, threshold: 0.04}
  - name: ajar
    when: {predicate: joint_above, joint: cupboard/swing, value: 0.2}
  - name: open
    when: {predicate: joint_above, joint: cupboard/swing, value: 1.05}
success:
  all:
    - {predicate: joint_above, joint: cupboard/swing, value: 1.05}  # 60 degrees
    - {predicate: body_slower_than, body: cupboard/handle, speed: 0.02}
failure:
  any:
    - all:  # it moves with the hand away from it, as after a knock
        - not: {predicate: body_slower_than, body: cupboard/handle, speed: 0.05}
        - not: {predicate: distance_less_than, body_a: $tool, body_b: cupboard/handle, threshold: 0.08}
    - not: {predicate: body_slower_than, body: cupboard/handle, speed: 0.6}  # slammed
    - all:  # the cube is taken instead
        - {predicate: grasped, body: green_cube, gripper_prefix: $gripper}
        - {predicate: distance_less_than, body_a: $tool, body_b: green_cube, threshold: 0.02}
    - {predicate: contact_between, geom_a: green_cube, geom_b: cupboard}
dense_reward:
  - {predicate: distance_neg, body_a: $tool, body_b: cupboard/handle}
  - {predicate: distance_neg, body_a: cupboard/handle, body_b: cupboard/open}
