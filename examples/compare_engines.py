"""Run the same episodes in several engines: `python compare_engines.py [BACKEND ...]`."""

import sys

from strands_robots.simulation import Robot, unwrap

backends = sys.argv[1:] or ["mujoco", "physx"]

print(f"{'engine':10}{'successes':12}each episode's reward")
for backend in backends:
    with Robot("demo_arm", backend=backend) as sim:
        # One seed gives the same starts in every engine.
        report = unwrap(sim.evaluate_benchmark("pick_cube", policy_provider="scripted", n_episodes=4, seed=0))
    successes = f"{report['n_success']} of {report['episodes_completed']}"
    rewards = " ".join(f"{episode['cumulative_reward']:.2f}" for episode in report["episodes"])
    print(f"{report['engine']:10}{successes:12}{rewards}")

print("To test whether they differ, with more episodes:")
print(f"  strands-robots compare pick_cube --policy scripted --backends {','.join(backends)}")
