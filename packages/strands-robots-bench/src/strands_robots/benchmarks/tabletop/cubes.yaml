# Three cubes that are drawn from one area, so that no place tells which is wanted.
extends: table.yaml
objects:
  red_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.85, 0.15, 0.15]
    relative_to: workspace
    position: [0, 0, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-3.1416, 3.1416], clearance: 0.045}
  green_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.7, 0.25]
    relative_to: workspace
    position: [0, 0, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-3.1416, 3.1416], clearance: 0.045}
  blue_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.35, 0.85]
    relative_to: workspace
    position: [0, 0, 0.015]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-3.1416, 3.1416], clearance: 0.045}
