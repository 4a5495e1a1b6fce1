"""Policies: what turns observations into actions."""

from strands_robots.core.robots import PDGains, RobotDescription
from strands_robots.policies.base import Action, Chunk, Observation, Policy, resolve_chunk_length
from strands_robots.policies.batch import BatchPolicy
from strands_robots.policies.factory import create_policy, list_providers, register_policy
from strands_robots.policies.function import FunctionPolicy, PolicyLike, as_policy
from strands_robots.policies.hold import HoldPolicy
from strands_robots.policies.mock import MockPolicy

__all__ = [
    "Action",
    "BatchPolicy",
    "Chunk",
    "FunctionPolicy",
    "HoldPolicy",
    "MockPolicy",
    "Observation",
    "PDGains",
    "Policy",
    "PolicyLike",
    "RobotDescription",
    "as_policy",
    "create_policy",
    "list_providers",
    "register_policy",
    "resolve_chunk_length",
]
