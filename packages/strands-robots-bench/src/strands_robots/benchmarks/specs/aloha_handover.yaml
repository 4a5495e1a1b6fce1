name: aloha_handover
instruction: Pick up the red baton with the left arm, and hand it to the right arm.
wordings:
  - Pass the red baton from the left gripper to the right gripper.
  - Lift the baton with your left hand and give it to your right hand.
  - Hand the red bar over from left to right, without putting it down.
goal: {skill: handover, body: baton, length: 0.14}
default_robot: aloha
supported_robots: [aloha]
max_seconds: 16
control_frequency: 50
start: {keyframe: $home}
robot: {position: [0, 0, 0.73]}  # the model's bases are 2 cm above its origin
table: {size: [1.3, 0.8], height: 0.75, position: [0, 0], color: [0.66, 0.55, 0.42]}
ambient: 0.4
lights:
  key: {direction: [0.25, 0.45, -1], color: 0.6}
  fill: {direction: [-0.3, 1, -0.4], color: 0.3, shadows: false}
cameras:
  front: {position: [0, -1.1, 1.6], target: [0, 0, 0.9], fov: 44, width: 320, height: 240}
  top: {position: [0, -0.02, 1.8], target: [0, -0.02, 0.75], up: [0, 1, 0], fov: 45, width: 320, height: 240}
objects:
  baton:
    size: [0.14, 0.03, 0.03]
    mass: 0.04
    color: [0.85, 0.15, 0.15]
    position: [-0.1, -0.02, 0.765]
    randomize: {x: [-0.03, 0.03], y: [-0.1, 0.1], yaw: [-0.4, 0.4]}
stages:
  - name: grasp
    when: &left_holds
      all:
        - {predicate: grasped, body: baton, gripper_prefix: left/left_finger}
        - {predicate: grasped, body: baton, gripper_prefix: left/right_finger}
  - name: lift
    when: &left_lifts
      all:
        - &aloft {predicate: body_above_z, body: baton, z: 0.85}  # too high to touch the table, even on end
        - *left_holds
      not: {predicate: grasped, body: baton, gripper_prefix: right/}
  - name: both hold
    when: &both_hold
      all:
        - *aloft
        - *left_holds
        - &right_holds
          all:
            - {predicate: grasped, body: baton, gripper_prefix: right/left_finger}
            - {predicate: grasped, body: baton, gripper_prefix: right/right_finger}
  - name: release
    when: &right_alone
      all: [*aloft, *right_holds]
      not:
        any:
          - &near_left {predicate: distance_less_than, body_a: left/gripper, body_b: baton, threshold: 0.1}
          - {predicate: grasped, body: baton, gripper_prefix: left/}
success: {predicate: in_order, clauses: [*left_lifts, *both_hold, *right_alone]}
hold_seconds: 0.5
failure:
  any:
    - {predicate: body_below_z, body: baton, z: 0.7}
    - predicate: in_order  # once it has been lifted, it is put down or left somewhere
      clauses:
        - *aloft
        - any:
            - {predicate: contact_between, geom_a: baton, geom_b: table}
            - not:
                any:
                  - *near_left
                  - {predicate: distance_less_than, body_a: right/gripper, body_b: baton, threshold: 0.1}
