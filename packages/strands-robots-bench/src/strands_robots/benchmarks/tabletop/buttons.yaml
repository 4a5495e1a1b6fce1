# Three buttons that are drawn from one area, so that no place tells which is wanted.
extends: table.yaml
objects:
  red_button:
    model_path: objects/red_button.xml
    relative_to: workspace
    position: [0, 0, 0]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-0.8, 0.8], clearance: 0.045}
  green_button:
    model_path: objects/green_button.xml
    relative_to: workspace
    position: [0, 0, 0]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-0.8, 0.8], clearance: 0.045}
  blue_button:
    model_path: objects/blue_button.xml
    relative_to: workspace
    position: [0, 0, 0]
    randomize: {x: [-0.05, 0.05], y: [-0.12, 0.12], yaw: [-0.8, 0.8], clearance: 0.045}
