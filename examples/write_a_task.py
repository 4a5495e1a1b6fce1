"""Write a task, and check that an expert can do it and that standing still does not."""

from strands_robots.simulation import DeclarativeBenchmark, Robot, register_benchmark, unwrap

# The same keys can go in a YAML file, for `strands-robots eval FILE`.
LIFT_BLOCK = {
    "name": "lift_block",
    "instruction": "Lift the green block.",
    "default_robot": "demo_arm",
    "max_seconds": 5,
    "goal": {"skill": "pick", "body": "block"},  # what the scripted expert is told
    "start": {"keyframe": "$home"},
    "objects": {
        "block": {
            "size": [0.04, 0.04, 0.04],
            "color": [0, 0.7, 0],
            "relative_to": "workspace",
            "position": [0, 0, 0.02],
            "randomize": {"x": [-0.04, 0.04], "yaw": [-1, 1]},
        }
    },
    "success": {
        "all": [
            {"predicate": "body_above_z", "body": "block", "z": 0.06},
            {"predicate": "distance_less_than", "body_a": "$tool", "body_b": "block", "threshold": 0.03},
        ]
    },
    "hold_seconds": 0.2,
}

register_benchmark("lift_block", DeclarativeBenchmark.from_dict(LIFT_BLOCK))

with Robot("demo_arm") as sim:
    for provider in ("scripted", "hold"):
        report = unwrap(sim.evaluate_benchmark("lift_block", policy_provider=provider, n_episodes=5, seed=0))
        print(f"{provider}: {report['n_success']} of {report['episodes_completed']}")
