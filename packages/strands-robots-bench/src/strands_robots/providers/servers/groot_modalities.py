"""A GR00T server's modality config, and which of our values each of its keys stands for."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from strands_robots.core import checks
from strands_robots.core.errors import ArgumentError
from strands_robots.interfaces import Interface
from strands_robots.providers.servers import codec
from strands_robots.providers.servers.address import Server
from strands_robots.providers.servers.client import Options
from strands_robots.providers.servers.groot_embodiments import Embodiment, embodiment_of
from strands_robots.providers.servers.layout import Layout, Reader, find, listed

_ENCODERS: dict[str, codec.ArrayEncoder] = {
    "__ModalityConfig__": codec.msgpack_numpy_array,
    "__ModalityConfig_class__": codec.npy_array,
}
"""By the mark on a config, which changed together with the form of arrays."""
_LONGEST_HISTORY = 10_000


class Modality(NamedTuple):
    """`steps` are GR00T's `delta_indices`: control steps from the present one."""

    keys: list[str]
    steps: list[int]


class Config:
    """The reply to `get_modality_config`."""

    def __init__(self, server: Server, reply: Any) -> None:
        try:
            self.video = _modality(reply, "video")
            self.state = _modality(reply, "state")
            self.language = _modality(reply, "language")
            self.action = _modality(reply, "action")
            self.encode_array = next(encode for mark, encode in _ENCODERS.items() if mark in reply["action"])
        except (ArgumentError, KeyError, TypeError, StopIteration):
            raise server.error(f"sent no modality config of GR00T N1.6 or later. {server.doubt}") from None
        if any(step > 0 for step in (*self.video.steps, *self.state.steps)):
            raise server.refusal("wants observations from the future, by its delta_indices.")
        if self.action.steps != list(range(len(self.action.steps))):
            raise server.refusal("predicts actions that are not one for each step from now, by its delta_indices.")
        self.embodiment = embodiment_of(self.state.keys, self.action.keys)

    def declared_interface(self) -> Interface | None:
        """That of an embodiment whose cameras it has too."""
        return self.embodiment.declared_interface() if {*self.video.keys} == self.embodiment.CAMERAS else None


def _modality(reply: Any, name: str) -> Modality:
    if name != "action" and name not in reply:
        return Modality([], [0])
    fields = reply[name]["as_json"]
    steps = [checks.integer("step", step, -_LONGEST_HISTORY) for step in fields["delta_indices"]]
    checks.integer("steps", len(steps))
    return Modality(checks.names("keys", fields["modality_keys"]), steps)


class KeyMap:
    """A key gets what the user's options say; or what its embodiment says; or else our value of the same name."""

    def __init__(self, server: Server, config: Config, layout: Layout, options: Options) -> None:
        self._server = server
        self._layout = layout
        self._options = options
        self._config = config
        known = config.embodiment(server, layout)
        unknown = Embodiment(server, layout)
        embodiment = known if known.fits() else unknown
        self.acting = unknown if options.actions else embodiment
        """What gives the actions their meaning."""
        self._require_its_keys("cameras", options.cameras, config.video)
        self._require_its_keys("state", options.state, config.state)
        self._require_its_keys("actions", options.actions, config.action)
        self.cameras = {key: self._camera(key) for key in config.video.keys}
        self.state = {key: self._state(key, embodiment) for key in config.state.keys}
        columns = {key: self._columns(key) for key in config.action.keys}
        self._require_each_column_once([column for names in columns.values() for column in names])
        self.actions = {key: list(map(layout.actions.index, names)) for key, names in columns.items() if names}
        """The places of our columns, by the key that fills them."""

    def _camera(self, key: str) -> str:
        ours = (self._options.cameras or {}).get(key) or find(key, self._layout.cameras)
        if ours is None or ours not in self._layout.cameras:
            raise self._lacks("camera", ours or key, self._layout.cameras, f'cameras={{"{key}": "OUR_KEY"}}')
        return ours

    def _state(self, key: str, embodiment: Embodiment) -> Reader:
        layout = self._layout
        names = (self._options.state or {}).get(key)
        if names is None and key in embodiment.state():
            return embodiment.state()[key]
        names = names or [find(key, layout.state_names) or key]
        for name in names:
            if name not in layout.state_names:
                raise self._lacks("state", name, layout.state_names, f'state={{"{key}": ["OUR_NAME", ...]}}')
        return layout.reader(names)

    def _columns(self, key: str) -> list[str]:
        layout = self._layout
        same_in_state = layout.state.get(find(key, layout.state) or "")
        by_name = layout.actions if key in ("action", "actions") else same_in_state or [key]
        names = (self.acting.actions() | (self._options.actions or {})).get(key, by_name)
        if not set(names) <= set(layout.actions):
            missing = key if names is by_name else next(name for name in names if name not in layout.actions)
            raise self._lacks("action", missing, layout.actions, f'actions={{"{key}": ["OUR_COLUMN", ...]}}')
        return names

    def _require_its_keys(self, option: str, given: Mapping[str, Any] | None, modality: Modality) -> None:
        for key in given or ():
            if key not in modality.keys:
                raise self._server.refusal(
                    f"has no key {key!r}, of the option {option}. It has: {listed(modality.keys)}."
                )

    def _require_each_column_once(self, filled: list[str]) -> None:
        if wrong := [column for column in self._layout.actions if filled.count(column) != 1]:
            raise self._server.refusal(
                f"has the action keys {listed(self._config.action.keys)}, which do not give one value each for "
                f"{listed(wrong)} of {self._layout.label}. Give another --interface, or the option actions."
            )

    def _lacks(self, kind: str, name: str, ours: list[str], option: str) -> ArgumentError:
        interfaces = self._config.embodiment.INTERFACES or "one that has it"
        return self._server.refusal(
            f"needs the {kind} {name!r}, and {self._layout.label} has: {listed(ours)}. "
            f"Give as --interface {interfaces}; or the policy option {option}."
        )
