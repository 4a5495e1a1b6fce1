"""Where a server is, and the key that it asks for, which no message may show."""

from __future__ import annotations

import dataclasses
import ipaddress
import math
import os
import re
import time
import urllib.parse
from collections.abc import Callable

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError, StateError
from strands_robots.providers.servers import SCHEMES

KEY_OPTION = "api_key"
KEY_VARIABLE = "STRANDS_POLICY_API_KEY"
URL = re.compile(
    r"(?P<scheme>[\w+.-]+)://(?:(?P<key>.*?)@)??(?P<host>\[[\da-fA-F:.]+\]|[\w.-]+):(?P<port>\d{1,5})"
    r"(?P<path>/[\w./~%-]*)?(?=:\w+=|\Z)",
    re.ASCII,
)
"""Options may follow it as `:KEY=VALUE`. The port is required, since it tells a key in front from an option behind."""
MOST_REPLY_BYTES = 64 * 2**20
LONGEST_WAIT_S = 1e6
_MOST_QUOTED = 800
_WAKE_S = 0.25


class ServerError(StateError):
    """A policy's server cannot be reached, or its answer cannot be used."""


@dataclasses.dataclass
class Server:
    """A server's address, and how to talk to it. The timeouts are in seconds."""

    scheme: str
    host: str
    port: int
    path: str
    key: str | None = dataclasses.field(repr=False)
    tls: bool
    timeout: float
    connect_timeout: float
    raise_if_stopped: Callable[[], None] = lambda: None
    """The present rollout's."""

    @classmethod
    def at(cls, url: object, key: object, *, tls: object, timeout: object, connect_timeout: object) -> Server:
        """From what a user gave. No error quotes the URL or the key."""
        parts = URL.fullmatch(url) if isinstance(url, str) else None
        if not parts or parts["scheme"] not in SCHEMES:
            forms = ", ".join(f"{scheme}://HOST:PORT" for scheme in SCHEMES)
            raise ArgumentError(
                f"A server's URL must be one of {forms}, with a port and no query. For TLS, add tls=true."
            )
        reply_wait = checks.positive("timeout", timeout, LONGEST_WAIT_S)
        return cls(
            scheme=parts["scheme"],
            host=parts["host"],
            port=checks.integer("The port", int(parts["port"]), 1, 65535),
            path=parts["path"] or "",
            key=_choose_key(key, parts["key"]),
            tls=checks.flag("tls", tls),
            timeout=reply_wait,
            connect_timeout=min(reply_wait, checks.positive("connect_timeout", connect_timeout, LONGEST_WAIT_S)),
        )

    def __str__(self) -> str:
        return f"{self.scheme}://{self.host}:{self.port}{self.path}"

    @property
    def is_local(self) -> bool:
        """Whether the host is this machine, as far as its spelling shows."""
        try:
            address = ipaddress.ip_address(self.host.strip("[]"))
        except ValueError:
            return f".{self.host.lower().rstrip('.')}".endswith(".localhost")
        return address.is_loopback or address.is_unspecified

    @property
    def doubt(self) -> str:
        """What to ask when a reply is not of the protocol."""
        return f"Does it speak {self.scheme}'s protocol?"

    def wait(self, is_ready: Callable[[float], object], seconds: float = math.inf) -> bool:
        """Whether something came in time. `is_ready` waits for the seconds that it gets. A stop ends the wait."""
        deadline = time.monotonic() + seconds
        while not is_ready(min(_WAKE_S, seconds)):
            self.raise_if_stopped()
            if time.monotonic() >= deadline:
                return False
        return True

    def quote(self, said: object) -> str:
        """The end of what the server or a library said, without the key and without a terminal's control codes."""
        text = self._without_key(str(said)).strip()
        shown = "".join(letter if letter.isprintable() or letter == "\n" else "?" for letter in text[-_MOST_QUOTED:])
        return f"...{shown}" if len(text) > _MOST_QUOTED else shown

    def error(self, what: str) -> ServerError:
        """`what` goes on from the server's name. Raise it `from None`, since a library's error may hold the key."""
        return ServerError(f"The server at {self} {self._without_key(what)}")

    def refusal(self, what: str) -> ArgumentError:
        """The same, for a server that works but does not fit the robot or the interface."""
        return ArgumentError(str(self.error(what)))

    def too_slow(self) -> ServerError:
        """The error for a reply that does not come."""
        return self.error(f"did not answer in {self.timeout:g} s. If it is only slow, raise the policy option timeout.")

    def no_greeting(self) -> ServerError:
        """The error for a port that is silent from the start."""
        return self.error(
            f"did not greet in {self.connect_timeout:g} s. {self.doubt} "
            "If it is only busy, raise the policy option connect_timeout."
        )

    def _without_key(self, text: str) -> str:
        return text.replace(self.key, "***") if self.key else text


def _choose_key(option: object, in_url: str | None) -> str | None:
    if option is not None and in_url:
        raise ArgumentError(f"Give the server's key in the URL or as {KEY_OPTION}, not both.")
    key = urllib.parse.unquote(in_url) if in_url else option
    if key is None:
        key = os.environ.get(KEY_VARIABLE) or None
    if key is not None and not (isinstance(key, str) and re.fullmatch(r"[!-~]+", key)):
        raise ArgumentError("The server's key must be a string of printable ASCII, with no space and no line end.")
    return key
