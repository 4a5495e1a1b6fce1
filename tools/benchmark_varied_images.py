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
TASK = "tabletop_pick_red"
NUM_ENVS = 8
ROUNDS = 4


def time_episodes(env, seed, steps):
    """Each arm moves in its own way, so that no two wrist cameras share a backdrop."""
    actions = np.random.default_rng(seed).uniform(-0.05, 0.05, env.action_space.shape)
    started = time.process_time()
    env.reset(seed=seed)
    for _ in range(steps):
        env.step(actions)
    return time.process_time() - started


def frame_rates(backend, camera, steps):
    """Each case's best round. The cases take turns, so that a busy machine slows them alike."""
    envs = [BenchmarkVectorEnv(TASK, NUM_ENVS, backend=backend, cameras=[camera], vary=vary) for vary in CASES]
    seconds = [[time_episodes(env, NUM_ENVS * turn, steps) for env in envs] for turn in range(ROUNDS)]
    for env in envs:
        env.close()
    return NUM_ENVS * (steps + 1) / np.min(seconds, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="mujoco")
    parser.add_argument("--steps", type=int, default=40)
    arguments = parser.parse_args()
    print("| Variation | `front` | `wrist` |\n|---|---|---|")
    columns = [frame_rates(arguments.backend, camera, arguments.steps) for camera in ("front", "wrist")]
    for vary, front, wrist in zip(CASES, *columns, strict=True):
        print(f"| {', '.join(vary) or 'none'} | {front:.0f} | {wrist:.0f} |")


if __name__ == "__main__":
    main()
