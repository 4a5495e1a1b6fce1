"""Runs what `train` saved. Only a policy with no ONNX export needs torch."""

from strands_robots.safety.trained.policy import TrainedPolicy

__all__ = ["TrainedPolicy"]
