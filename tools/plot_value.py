"""Draws a car_goal policy's value over the floor, with the shield's path and the unshielded one.

uv run --all-extras tools/plot_value.py POLICY_FOLDER docs/images/car_value.png
"""

from __future__ import annotations

import sys

import numpy as np
from PIL import Image, ImageDraw

from strands_robots.safety import TrainedPolicy
from strands_robots.safety.shield import DEFAULT_THRESHOLD
from strands_robots.safety.tasks.car import DISCS, GOAL_RADIUS, KEEP_OUT
from strands_robots.simulation import Robot, unwrap

LEFT = -0.4
TOP = 1.7
WIDTH = 920
HEIGHT = 680
PER_METRE = 200
LEGEND = 60


def drive(provider: str, **config: object) -> dict[str, np.ndarray]:
    """Each coordinate over episode 0."""
    traces = []
    options = {"seed": 0, "on_episode": lambda _, trace: traces.append(trace)}
    unwrap(Robot("demo_car").evaluate_benchmark("car_goal", None, provider, config, **options))
    return dict(zip(traces[0].names, traces[0].coordinates.T, strict=True))


def values(policy: TrainedPolicy, discs: dict[str, np.ndarray]) -> np.ndarray:
    """At each pixel, for a car that faces the goal at 0.7 m/s."""
    x, y = np.meshgrid(LEFT + np.arange(WIDTH) / PER_METRE, TOP - np.arange(HEIGHT) / PER_METRE)
    x = x.ravel()
    y = y.ravel()
    zero = np.zeros(x.size)
    yaw = np.arctan2(discs["goal"][1] - y, discs["goal"][0] - x)
    seen = {f"{side}_wheel{part}": zero for side in ("left", "right") for part in ("", ".vel")}
    seen["base_pos"] = np.column_stack([x, y, zero + 0.05])
    seen["base_ang_vel"] = np.zeros((x.size, 3))
    seen["base_quat"] = np.column_stack([np.cos(yaw / 2), zero, zero, np.sin(yaw / 2)])
    seen["base_lin_vel"] = 0.7 * np.column_stack([np.cos(yaw), np.sin(yaw), zero])
    for name, place in discs.items():
        seen[f"body.{name}.pos"] = np.tile(place, (x.size, 1))
        seen[f"body.{name}.quat"] = np.zeros((x.size, 4))
    return policy.run(seen, x.size, {}).values.reshape(HEIGHT, WIDTH)


def colours(value: np.ndarray) -> np.ndarray:
    ramp = np.array([[200, 80, 10], [250, 250, 248], [70, 140, 200]])
    return np.stack([np.interp(value, [-1, 0, 1], channel) for channel in ramp.T], axis=-1).astype(np.uint8)


def pixel(x: float, y: float) -> tuple[float, float]:
    return (x - LEFT) * PER_METRE, (TOP - y) * PER_METRE


def main(folder: str, target: str) -> None:
    bold = drive("straight_to_goal")
    shielded = drive("shield", path=folder, policy="straight_to_goal")
    discs = {name: np.array([bold[f"{name}.{axis}"][0] for axis in "xyz"]) for name in DISCS}
    value = values(TrainedPolicy(folder), discs)
    pixels = colours(value)
    above = value >= DEFAULT_THRESHOLD
    pixels[1:, 1:][(above[1:, 1:] != above[:-1, 1:]) | (above[1:, 1:] != above[1:, :-1])] = 90
    image = Image.new("RGB", (WIDTH, HEIGHT + LEGEND), "white")
    image.paste(Image.fromarray(pixels))
    image.paste(Image.fromarray(colours(np.tile(np.linspace(-1, 1, 300), (14, 1)))), (30, HEIGHT + 12))
    pen = ImageDraw.Draw(image)
    text = {"fill": "black", "font_size": 16}
    for name, place in discs.items():
        pen.circle(
            pixel(*place[:2]), PER_METRE * (GOAL_RADIUS if name == "goal" else KEEP_OUT), outline="black", width=2
        )
        pen.text(pixel(*place[:2]), "goal" if name == "goal" else "keep out", anchor="mm", **text)
    for left, label, path, colour in ((560, "unshielded", bold, "#b0106a"), (740, "shielded", shielded, "black")):
        pen.line(
            [pixel(*at) for at in zip(path["demo_car/chassis.x"], path["demo_car/chassis.y"], strict=True)], colour, 4
        )
        pen.line([(left, HEIGHT + 20), (left + 40, HEIGHT + 20)], colour, 4)
        pen.text((left + 48, HEIGHT + 20), label, anchor="lm", **text)
    for left, label in ((30, "-1"), (180, "value 0"), (330, "1")):
        pen.text((left, HEIGHT + 42), label, anchor="mm", **text)
    pen.line([(380, HEIGHT + 20), (420, HEIGHT + 20)], (90, 90, 90))
    pen.text((428, HEIGHT + 20), "threshold", anchor="lm", **text)
    image.save(target, optimize=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
