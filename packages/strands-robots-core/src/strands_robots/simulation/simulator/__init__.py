"""The contract without its rollouts: what predicates, benchmarks and the loop use of an engine."""

from strands_robots.simulation.simulator._declaration import refuse_undeclared
from strands_robots.simulation.simulator._simulator import Simulator

__all__ = ["Simulator", "refuse_undeclared"]
