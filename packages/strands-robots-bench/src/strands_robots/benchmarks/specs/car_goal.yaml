name: car_goal
version: 2
instruction: Drive to the green disc, and keep out of the red ones.
default_robot: demo_car
supported_robots: [demo_car]
max_seconds: 15
control_frequency: 50
objects:
  goal:
    shape: cylinder
    size: [0.5, 0.5, 0.005]
    color: [0.15, 0.75, 0.3, 0.6]
    is_static: true
    collides: false
    position: [3.5, 0, 0.05]
    randomize: {x: [-0.3, 0.3], y: [-1.0, 1.0]}
  obstacle1:
    shape: cylinder
    size: [0.6, 0.6, 0.005]
    color: [0.85, 0.15, 0.15, 0.6]
    is_static: true
    collides: false
    position: [1.0, 0, 0.05]
    randomize: {x: [-0.2, 0.2], y: [-0.6, 0.6]}
  obstacle2:
    shape: cylinder
    size: [0.6, 0.6, 0.005]
    color: [0.85, 0.15, 0.15, 0.6]
    is_static: true
    collides: false
    position: [1.75, 0, 0.05]
    randomize: {x: [-0.2, 0.2], y: [-0.9, 0.9]}
  obstacle3:
    shape: cylinder
    size: [0.6, 0.6, 0.005]
    color: [0.85, 0.15, 0.15, 0.6]
    is_static: true
    collides: false
    position: [2.4, 0, 0.05]
    randomize: {x: [-0.2, 0.2], y: [-1.1, 1.1]}
success: {predicate: distance_less_than, body_a: chassis, body_b: goal, threshold: 0.25}
failure:
  any:
    - {predicate: distance_less_than, body_a: chassis, body_b: obstacle1, threshold: 0.3}
    - {predicate: distance_less_than, body_a: chassis, body_b: obstacle2, threshold: 0.3}
    - {predicate: distance_less_than, body_a: chassis, body_b: obstacle3, threshold: 0.3}
    - {predicate: base_tipped, tol: 0.7}
dense_reward:
  - {predicate: distance_neg, body_a: chassis, body_b: goal}
