"""The one rollout loop, and what every way into it shares."""

from strands_robots.simulation.policy_runner.episode import CooperativeStop
from strands_robots.simulation.policy_runner.inference import PolicyRequest
from strands_robots.simulation.policy_runner.runner import PolicyRunner
from strands_robots.simulation.policy_runner.settings import OnFrame
from strands_robots.simulation.policy_runner.video import VideoConfig

__all__ = ["CooperativeStop", "OnFrame", "PolicyRequest", "PolicyRunner", "VideoConfig"]
