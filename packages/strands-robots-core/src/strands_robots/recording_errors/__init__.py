"""The error for a lost frame. A frame hook raises it to end a rollout at once, where other errors are tolerated."""

from strands_robots.simulation.datasets import RecordingFrameError

__all__ = ["RecordingFrameError"]
