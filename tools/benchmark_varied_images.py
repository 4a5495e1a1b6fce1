"""Frames for each second of processor time under the variations of images, as docs/variations.md gives them."""

import argparse
import time

import numpy as np

from strands_robots.gym import BenchmarkVectorEnv

CASES = [
    {},
    {"light": (0.5, 2)},
    {"colors": 1},
    {"textures": 1},
    {"camera_position": 0.05, "camera_rotation": 0.1},
    {"distractors": 4},
]
NUM_ENVS = 8
ROUNDS = 3


def frame_rate(backend, camera, vary, steps):
    """The best of some rounds, each of which begins new episodes."""
    env = BenchmarkVectorEnv("tabletop_pick_red", NUM_ENVS, backend=backend, cameras=[camera], vary=vary)
    actions = np.full(env.action_space.shape, 0.05)
    seconds = []
    for seed in range(0, ROUNDS * NUM_ENVS, NUM_ENVS):
        started = time.process_time()
        env.reset(seed=seed)
        for _ in range(steps):
            env.step(actions)
        seconds.append(time.process_time() - started)
    env.close()
    return NUM_ENVS * (steps + 1) / min(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()
    print("| Variation | `front` | `wrist` |\n|---|---|---|")
    for vary in CASES:
        rates = [frame_rate(arguments.backend, camera, vary, arguments.steps) for camera in ("front", "wrist")]
        print(f"| {', '.join(vary) or 'none'} | {rates[0]:.0f} | {rates[1]:.0f} |", flush=True)


if __name__ == "__main__":
    main()
