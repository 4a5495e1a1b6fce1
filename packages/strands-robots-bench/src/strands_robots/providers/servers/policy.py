"""The provider behind `openpi://`, `groot://` and `vla-eval://`."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.core.robots import RobotDescription
from strands_robots.core.rotations import Floats
from strands_robots.interfaces import BoundInterface, InterfaceLike
from strands_robots.policies import BatchPolicy, Observation, Policy
from strands_robots.policies.base import DEFAULT_ACTION_HORIZON
from strands_robots.providers.servers.address import Server
from strands_robots.providers.servers.chunks import Chunks
from strands_robots.providers.servers.client import Client, Greeting, Options
from strands_robots.providers.servers.groot import GrootClient
from strands_robots.providers.servers.layout import Layout
from strands_robots.providers.servers.openpi import OpenpiClient
from strands_robots.providers.servers.turns import sole_use
from strands_robots.providers.servers.vla_eval import VlaEvalClient

T = TypeVar("T")

_CLIENTS: dict[str, type[Client]] = {"openpi": OpenpiClient, "groot": GrootClient, "vla-eval": VlaEvalClient}


class ServerPolicy(Policy):
    """Asks a server for its actions. It is connected only while a rollout runs.

    Args:
        url: `openpi://HOST:PORT`, `groot://HOST:PORT` or `vla-eval://HOST:PORT`.
        api_key: The server's key. By default the `KEY@` before the URL's host, or `STRANDS_POLICY_API_KEY`.
        tls: Whether to connect with TLS. GR00T's protocol has none.
        timeout: The seconds to wait for a reply.
        connect_timeout: The seconds to wait for the server's greeting.
        side_by_side: Whether the server may get several episodes at once. By default its protocol decides.
        cameras: For GR00T and vla-eval: our cameras' keys, by the server's names for them.
        state: For GR00T: the names of our state's values, by its keys.
        actions: For GR00T: our action's columns, by its keys. A key with none is not used.
        batch_size: For GR00T: the most environments in one request, 32 by default.
        check_specs: For vla-eval: False runs a server whose declared specs do not fit.
    """

    def __init__(
        self,
        url: str,
        *,
        api_key: str | None = None,
        tls: bool = False,
        timeout: float = 120.0,
        connect_timeout: float = 10.0,
        side_by_side: bool | None = None,
        cameras: Mapping[str, str] | None = None,
        state: Mapping[str, Sequence[str]] | None = None,
        actions: Mapping[str, Sequence[str]] | None = None,
        batch_size: int | None = None,
        check_specs: bool | None = None,
    ) -> None:
        self._server = Server.at(url, api_key, tls=tls, timeout=timeout, connect_timeout=connect_timeout)
        self._options = Options(
            side_by_side=checks.optional(checks.flag, "side_by_side", side_by_side),
            cameras=_by_key("cameras", cameras, checks.name),
            state=_by_key("state", state, checks.names),
            actions=_by_key("actions", actions, checks.names),
            batch_size=checks.optional(checks.integer, "batch_size", batch_size),
            check_specs=checks.optional(checks.flag, "check_specs", check_specs),
        )
        self._client = _CLIENTS[self._server.scheme](self._server, self._options)
        self._require_its_own_options()
        self._greeting: Greeting | None = None
        self._greeting_is_old = True
        self._action_keys: list[str] = []
        self._interface: BoundInterface | None = None
        self._horizon = DEFAULT_ACTION_HORIZON
        self._is_bound = False
        self._alone: Chunks | None = None
        self._turn = contextlib.ExitStack()

    def _require_its_own_options(self) -> None:
        given = {name for name, value in self._options._asdict().items() if value is not None}
        given |= {"tls"} if self._server.tls else set()
        if foreign := sorted(given - {"side_by_side", *self._client.OPTIONS}):
            raise ArgumentError(f"A {self._server.scheme}:// policy has no option {foreign[0]!r}.")

    def __repr__(self) -> str:
        return f"ServerPolicy({str(self._server)!r})"

    @property
    def provider_name(self) -> str:
        return self._server.scheme

    # What the server declares

    def _greet(self) -> Greeting:
        """Anew for each rollout, since another server may have taken the address. It leaves no connection open."""
        if self._greeting is None or self._greeting_is_old:
            with contextlib.closing(self._client):
                self._greeting = self._client.greet()
            self._greeting_is_old = False
        return self._greeting

    @property
    def identity(self) -> str:
        facts = (self._greeting or self._greet()).facts
        return f"{self._server.scheme} {hashlib.sha256(repr(_in_order(facts)).encode()).hexdigest()[:16]}"

    @property
    def declared_frequency(self) -> float | None:
        return self._greet().frequency

    @property
    def declared_interface(self) -> InterfaceLike | None:
        return self._greet().interface

    def why_one_process(self) -> str | None:
        """Why several processes must not run episodes on the server at once, if they must not."""
        if self._options.side_by_side is not None:
            return None if self._options.side_by_side else "side_by_side is false"
        self._greet()
        reason = self._client.why_alone()
        return reason and f"{reason}; if it keeps none, pass the policy option side_by_side=true"

    @property
    def sequential_reason(self) -> str | None:
        reason = self.why_one_process()
        is_open_question = reason and self._options.side_by_side is None and self._is_bound
        return None if is_open_question and self._client.shows_no_memory() else reason

    # A rollout

    def set_robot_state_keys(self, robot_state_keys: list[str]) -> None:
        self._action_keys = list(robot_state_keys)
        self._interface = None

    def bind_interface(self, interface: BoundInterface) -> None:
        self._interface = interface

    def bind_robot(self, robot: RobotDescription) -> None:
        horizon = self._greet().horizon
        cameras = self._client.fit(Layout(robot, self._action_keys, self._interface))
        vars(self)["required_cameras"] = list(dict.fromkeys(cameras))
        vars(self).pop("execution_horizon", None)
        if horizon and not (self._interface and self._interface.interface.horizon):
            vars(self)["execution_horizon"] = horizon
        self._turn.close()
        if reason := self.why_one_process():
            self._turn.enter_context(sole_use(self._server, reason))
        self._is_bound = True

    def set_action_horizon(self, steps: int) -> None:
        self._horizon = steps

    def bind_stop(self, raise_if_stopped: Callable[[], None]) -> None:
        self._server.raise_if_stopped = raise_if_stopped

    def batched(self, num_envs: int) -> BatchPolicy:
        return Chunks(self._client, self._horizon)

    def reset(self, seed: int | None = None) -> None:
        if self._is_bound:
            self._alone = Chunks(self._client, self._horizon)
            self._alone.reset(0, seed)

    def get_actions(self, observation_dict: Observation, instruction: str, **kwargs: Any) -> Floats:
        if self._alone is None:
            raise StateError(
                "A server's policy needs bind_robot and reset first. Pass it to run_policy or eval_policy."
            )
        chunks = self._alone.next_actions({0: observation_dict}, instruction, kwargs)
        return np.asarray(chunks[0])

    def after_rollout(self) -> None:
        self._greeting_is_old = True
        self._is_bound = False
        self._alone = None
        self._server.raise_if_stopped = lambda: None
        with self._turn:
            self._client.close()


def _by_key(label: str, given: object, check: Callable[[str, object], T]) -> dict[str, T] | None:
    if given is None:
        return None
    return {key: check(f"{label}[{key!r}]", value) for key, value in checks.mapping(label, given).items()}


def _in_order(value: Any) -> Any:
    """With each map as a sorted list."""
    if isinstance(value, dict):
        return [(key, _in_order(value[key])) for key in sorted(value, key=repr)]
    return list(map(_in_order, value)) if isinstance(value, list) else value
