"""The one loop that runs a policy in an `Env`, with its actors and listeners, and the ways into it."""

from strands_robots.simulation.policy_runner._background import RolloutThread, run_together
from strands_robots.simulation.policy_runner._episode import CooperativeStop, OnFrame
from strands_robots.simulation.policy_runner._inference import Inference, PolicyRequest
from strands_robots.simulation.policy_runner._runner import PolicyRunner
from strands_robots.simulation.policy_runner._traces import OnEpisode, Trace
from strands_robots.simulation.policy_runner._video import VideoConfig
from strands_robots.simulation.policy_runner._video_file import VideoFile

__all__ = [
    "CooperativeStop",
    "Inference",
    "OnEpisode",
    "OnFrame",
    "PolicyRequest",
    "PolicyRunner",
    "RolloutThread",
    "Trace",
    "VideoConfig",
    "VideoFile",
    "run_together",
]
