"""Named conditions and reward terms: one clause language for `stop_when`, success, failure and rewards.

The registry is closed. A clause only names entries in it, so compiling one runs no code of its author's.
"""

from strands_robots.simulation.predicates import conditions, rewards, staged  # noqa: F401 (they register)
from strands_robots.simulation.predicates.api_state import contact_is_active
from strands_robots.simulation.predicates.clauses import compile_clause, compile_reward
from strands_robots.simulation.predicates.registry import (
    PREDICATE_REGISTRY,
    PredicateFactory,
    make_predicate,
    register_predicate,
)
from strands_robots.simulation.predicates.state import Base, Side, StateView
from strands_robots.simulation.predicates.terms import Condition, Reward, as_condition, read_state

__all__ = [
    "PREDICATE_REGISTRY",
    "Base",
    "Condition",
    "PredicateFactory",
    "Reward",
    "Side",
    "StateView",
    "as_condition",
    "compile_clause",
    "compile_reward",
    "contact_is_active",
    "make_predicate",
    "read_state",
    "register_predicate",
]
