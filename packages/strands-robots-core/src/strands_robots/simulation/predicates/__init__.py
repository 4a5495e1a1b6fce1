"""Named conditions and reward terms: one clause language for `stop_when`, success, failure and rewards.

The registry is closed. A clause only names entries in it, so compiling one runs no code of its author's.
"""

from strands_robots.simulation.predicates import _rewards, _staged  # noqa: F401 (they register)
from strands_robots.simulation.predicates._api_state import ApiState, contact_is_active
from strands_robots.simulation.predicates._clauses import compile_clause, compile_reward
from strands_robots.simulation.predicates._conditions import contact
from strands_robots.simulation.predicates._milestones import Milestones
from strands_robots.simulation.predicates._registry import (
    PREDICATE_REGISTRY,
    PredicateFactory,
    built_in_predicates,
    make_predicate,
    register_predicate,
)
from strands_robots.simulation.predicates._terms import Condition, Reward, Term, as_condition, read_state
from strands_robots.simulation.predicates.state import Base, Bools, Side, StateView

__all__ = [
    "PREDICATE_REGISTRY",
    "ApiState",
    "Base",
    "Bools",
    "Condition",
    "Milestones",
    "PredicateFactory",
    "Reward",
    "Side",
    "StateView",
    "Term",
    "as_condition",
    "built_in_predicates",
    "compile_clause",
    "compile_reward",
    "contact",
    "contact_is_active",
    "make_predicate",
    "read_state",
    "register_predicate",
]
