"""Which camera gives each of a checkpoint's images."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping

from strands_robots.providers.lerobot.offer import Offer
from strands_robots.providers.lerobot.training import Image, Training

_VIEW_BY_NAME = {
    "front": "front",
    "wrist": "wrist",
    "image": "front",  # LIBERO's
    "wrist_image": "wrist",
    "exterior_1_left": "front",  # DROID's
    "exterior_image_1_left": "front",
    "wrist_left": "wrist",
    "wrist_image_left": "wrist",
}


def standard_view(image: Image) -> str | None:
    """The standard view that an image's name stands for. Nothing says where a `laptop` or a `phone` was."""
    return _VIEW_BY_NAME.get(image.name)


def cameras_option(images: Iterable[Image]) -> str:
    """The option that would give these images a camera, for a message."""
    return f"cameras='{json.dumps({image.name: 'CAMERA' for image in images})}'"


class CameraMatch:
    """`chosen` is the `cameras` option, by the model's keys."""

    def __init__(
        self, training: Training, chosen: Mapping[str, str | None], offer: Offer, *, positional: bool, stretch: bool
    ) -> None:
        self._training = training
        self._offer = offer
        self.faults: list[str] = []
        self.by_position = False
        self.cameras: dict[str, str] = {}
        """By the model's key, the key in an observation."""
        wanted = {key: image for key, image in training.images.items() if chosen.get(key, "") is not None}
        self._match_chosen({key: name for key, name in chosen.items() if name})
        unchosen = {key: image for key, image in wanted.items() if key not in chosen}
        self._match_by_name(unchosen)
        if positional:
            self._match_by_position(unchosen)
        self._require([image for key, image in unchosen.items() if key not in self.cameras])
        if training.images and not wanted:
            self.faults.append("cameras leaves every image out")
        if not (stretch or training.pads_images):
            self._require_shapes()

    def _seen(self) -> str:
        return ", ".join(camera.view for camera in self._offer.cameras.values()) or "no camera"

    def _spare(self) -> list[str]:
        return [key for key in self._offer.cameras if key not in self.cameras.values()]

    def _match_chosen(self, chosen: Mapping[str, str]) -> None:
        offered = self._offer.cameras
        for key, name in chosen.items():
            showing = [own for own, camera in offered.items() if camera.view == name]
            namesakes = [own for own in showing if offered[own].feature == self._training.images[key].feature]
            if found := namesakes or showing or [own for own in offered if own == name]:
                self.cameras[key] = found[0]
            else:
                self.faults.append(f"there is no camera {name!r} for {key}, and it sees {self._seen()}")

    def _match_by_name(self, images: Mapping[str, Image]) -> None:
        """First by the dataset's names, and then, under an interface, by the views that those stand for."""
        offered = self._offer.cameras
        by_feature = {camera.feature: own for own, camera in offered.items()}
        self.cameras |= {key: by_feature[i.feature] for key, i in images.items() if i.feature in by_feature}
        for key, image in images.items():
            showing = [own for own in self._spare() if offered[own].view == standard_view(image)]
            if key not in self.cameras and len(showing) == 1 and self._offer.orders_actions:
                self.cameras[key] = showing[0]

    def _match_by_position(self, images: Mapping[str, Image]) -> None:
        unmatched = [key for key in images if key not in self.cameras]
        paired = dict(zip(unmatched, self._spare(), strict=False))
        self.by_position = bool(paired)
        self.cameras |= paired

    def _require(self, unmatched: list[Image]) -> None:
        """A model that does without absent cameras still needs those that it is known to have been trained with."""
        training = self._training
        are_optional = training.pads_images and not training.knows_its_cameras and self.cameras
        if unmatched and not are_optional:
            needs = ", ".join(f"{image.feature} needs a camera" for image in unmatched)
            or_none = ", or null to do without one" if training.pads_images else ""
            cure = f"pass the policy option {cameras_option(unmatched)}{or_none}"
            self.faults.append(f"{needs}, and it sees {self._seen()} ({cure})")

    def _require_shapes(self) -> None:
        for key, own in self.cameras.items():
            image = self._training.images[key]
            camera = self._offer.cameras[own]
            if camera.height * image.width != camera.width * image.height:
                self.faults.append(
                    f"{image.feature} is {image.width} by {image.height}, and {own!r} has another shape: "
                    f"{camera.width} by {camera.height} (pass stretch=true if it was trained on stretched frames)"
                )
