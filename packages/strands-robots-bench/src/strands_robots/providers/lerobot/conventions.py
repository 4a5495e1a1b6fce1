"""The rate, the interface and the names that a checkpoint goes by, from its training and the user's options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from strands_robots.interfaces import Interface, load_interface
from strands_robots.providers.lerobot.offer import last_word
from strands_robots.providers.lerobot.published import as_published, is_libero
from strands_robots.providers.lerobot.so_arms import SoArm
from strands_robots.providers.lerobot.training import Training
from strands_robots.simulation.datasets import ACTION


class Conventions:
    """Making one raises if an option contradicts the checkpoint."""

    def __init__(
        self, training: Training, names: Mapping[str, Sequence[str]], cameras: Mapping[str, Any], units: str | None
    ) -> None:
        schema = training.schema
        self._training = training.with_names(names)
        self.cameras = training.chosen_cameras(cameras)
        recorded = self._recorded_interface(training)
        self._recorded = recorded
        self.arm = SoArm(self._training, training.vectors[ACTION].names, units, recorded)
        self.interface = recorded or self.arm.interface(self.cameras)
        has_false_rate = is_libero(training) and not recorded  # it is published as 10 fps, and was run at 20
        self.frequency = schema.fps if schema and not has_false_rate else None

    def _recorded_interface(self, training: Training) -> Interface | None:
        """The dataset's, with the chosen views. How much of a chunk runs is the model's to say."""
        if not (training.schema and training.schema.interface):
            return None
        stated = load_interface(training.schema.interface).as_json()
        stated.pop("horizon", None)
        views = {training.images[key].name: view for key, view in self.cameras.items() if view}
        for key, camera in stated.get("cameras", {}).items():
            camera["view"] = views.get(camera.get("name") or last_word(key), camera["view"])
        return load_interface(stated)

    def training_under(self, interface: Interface | None) -> Training:
        """With the names to bind by. Raises if the checkpoint cannot run under that interface, or under none."""
        recorded = self._recorded
        if interface and recorded and (interface.state, interface.action) == (recorded.state, recorded.action):
            return self._training
        self.arm.require_units(interface, self.cameras)
        training = self.arm.renamed()
        return training if recorded else as_published(training, interface)
