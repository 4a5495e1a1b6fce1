# A cabinet at one side, whose drawer opens towards the middle, and a cube at the other.
extends: table.yaml
objects:
  cabinet:
    model_path: objects/cabinet.xml
    relative_to: workspace
    position: [-0.01, 0.08, 0]
    randomize: {x: [-0.025, 0.025], y: [-0.01, 0.01], yaw: [-0.1, 0.3]}
  green_cube:
    size: [0.03, 0.03, 0.03]
    mass: 0.03
    color: [0.15, 0.7, 0.25]
    relative_to: workspace
    position: [0, -0.125, 0.015]
    randomize: {x: [-0.06, 0.05], y: [-0.012, 0.012], yaw: [-3.1416, 3.1416], clearance: 0.045}
