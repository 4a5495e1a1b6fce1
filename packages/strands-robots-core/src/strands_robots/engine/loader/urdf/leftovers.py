"""Reports whatever a URDF has that the loader did not read."""

from __future__ import annotations

import re
from collections import Counter

from strands_robots.engine.loader.urdf.nodes import Node, Remarks

_LABELS = re.compile(r"@(xmlns(:.*)?|version)|.*/(visual|collision|geometry)@name")
_PHYSICS = re.compile(
    r"/link/contact(/.*)?|/link/collision@(group|mask)|/link/collision/drake:.*|/mujoco/[^@]*"
    r"|/link/(inertial|collision/geometry)(/[^@]*)?|/joint/(limit|mimic|dynamics|origin|axis)"
    r"|/gazebo/(mu1|mu2|fdir1|kp|kd|maxVel|minDepth|dampingFactor|stopCfm|stopErp|kinematic|collision|joint(:.*)?)"
)


def report_unread(robot: Node, remarks: Remarks) -> None:
    """What would change the motion in the simulator that it was written for gets a note. The rest is `unused`."""
    counts = Counter[str]()
    for path, node in robot.unread():
        if _LABELS.fullmatch(path) or ("@" not in path and _says_nothing(node)):
            continue
        if _PHYSICS.fullmatch(path):
            remarks.add("Settings of the physics that are not simulated", _spelled(path))
        else:
            counts[path] += 1
    for path, count in counts.items():
        noun = "attribute" if "@" in path else "element"
        remarks.unused.append(f"{count} {_spelled(path)} {noun}{'s' * (count > 1)}")


def _says_nothing(node: Node) -> bool:
    """PyBullet's rolling friction, restitution and the like are often given as zero."""
    return (
        node.tag.endswith(("_friction", "restitution")) and re.fullmatch(r"[0.]+", node.peek("value") or "") is not None
    )


def _spelled(path: str) -> str:
    """`/joint/limit@velocity` as `<limit velocity>`, and `/gazebo/plugin` as `<gazebo><plugin>`."""
    elements, _, attribute = path.partition("@")
    tags = elements.split("/")[1:] or ["robot"]
    return f"<{tags[-1]} {attribute}>" if attribute else "".join(f"<{tag}>" for tag in tags[-2:])
