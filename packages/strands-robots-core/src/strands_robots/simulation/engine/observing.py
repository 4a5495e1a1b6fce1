"""One environment's observation of one robot."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.simulation.capabilities import CapabilityNotSupported
from strands_robots.simulation.engine.noise import Noise
from strands_robots.simulation.engine.placed import PlacedRobot
from strands_robots.simulation.engine.view import PortState
from strands_robots.simulation.engine.viewpoints import camera_view
from strands_robots.simulation.models import SimCamera

logger = logging.getLogger(__name__)


def observe(
    view: PortState, robot: PlacedRobot, cameras: Mapping[str, SimCamera], noise: Noise | None, env: int = 0
) -> dict[str, Any]:
    """A camera that cannot be rendered is left out, with one warning."""
    live = view.live
    state, span = live.state(), live.layout.spans[robot.record.name]
    observation = robot.observe(state.qpos[env, span.qpos].tolist(), state.qvel[env, span.qvel].tolist())
    if noise:
        noise.disturb_joints(observation, [joint.name for joint in robot.scalar_joints])
    for key, camera in cameras.items():
        try:
            lens = camera_view(view, camera, camera.width, camera.height, env)
            if noise:
                noise.disturb_camera(lens)
            observation[key] = live.physics.render(env, lens, depth=False)[0]
        except (StrandsRobotsError, CapabilityNotSupported) as error:
            if not live.memo.get(("warned", camera.name)):
                live.memo["warned", camera.name] = True
                logger.warning("The camera %r is left out of observations. %s", camera.name, error)
    return observation
