"""A loaded checkpoint. This is where torch is imported."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action

from strands_robots.core.errors import ArgumentError, describe_error

_cache: dict[Any, Any] = {}
"""The last model that was loaded, unless it has memory: one such must never serve two rollouts."""
_lock = threading.Lock()


def _chunk_length(model: Any) -> int | None:
    """How many actions to take from one observation, if the model declares that one is all it needs."""
    try:
        spec = model.chunk_inference_spec()
    except ValueError:  # its way to say no
        return None
    return int(spec.execution_steps) if spec.current_observation_only else None


class Network:
    """A model that needs only the current observation gives whole chunks, and can take a batch.

    Any other `has_memory`: as in LeRobot's own loop, it sees every step, and gives one action for each.
    """

    def __init__(self, folder: Path, device: str | None, trust_remote_code: bool) -> None:
        try:
            self._load(folder, device or ("cuda" if torch.cuda.is_available() else "cpu"), trust_remote_code)
        except Exception as error:  # of JSON, draccus, safetensors, torch or LeRobot
            raise ArgumentError(f"{folder}: the checkpoint cannot be loaded. {describe_error(error)}") from error
        config = self._model.config
        renamed = {new: old for step in self._before.steps for old, new in getattr(step, "rename_map", {}).items()}
        features = {**config.input_features, **config.output_features}
        self.shapes = {
            renamed.get(key, key): tuple(f.shape) for key, f in features.items() if "empty_camera" not in key
        }
        self.reads_language = any("token" in type(step).__name__.lower() for step in self._before.steps)

    def _load(self, folder: Path, device: str, trusted: bool) -> None:
        torch.empty(0, device=device)  # LeRobot would fall back to another device
        config = PreTrainedConfig.from_pretrained(folder, trust_remote_code=trusted)
        config.device = device
        if hasattr(config, "pretrained_backbone_weights"):  # the checkpoint has them, so nothing is downloaded
            config.pretrained_backbone_weights = None
        stamps = tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(folder.iterdir()))
        with _lock:
            key = (folder, device, trusted, stamps)
            self._model: Any = _cache.get(key)
            self.was_cached = self._model is not None
            if self._model is None:
                _cache.clear()
                self._model = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
            length = _chunk_length(self._model)
            self.has_memory = length is None
            self.chunk_length = length or 1
            _cache.update({} if self.has_memory else {key: self._model})
        overrides = {"device_processor": {"device": device}}
        self._before, self._after = make_pre_post_processors(config, str(folder), preprocessor_overrides=overrides)
        bind_relative_anchor(self._model, self._before)  # queued actions count from the state they were planned in

    def reset(self) -> None:
        """Forget the last episode."""
        for part in (self._model, self._before, self._after):
            part.reset()

    @torch.inference_mode()
    def act(self, inputs: dict[str, Any], instruction: str) -> Any:
        """(N, steps, actions) from arrays with a leading axis of N. Images are (N, H, W, 3) bytes."""
        batch: dict[str, Any] = {key: self._tensor(key, values) for key, values in inputs.items()}
        batch = self._before(batch | {"task": [instruction] * len(next(iter(inputs.values())))})
        output = (self._model.select_action if self.has_memory else self._model.predict_action_chunk)(batch)
        actions = transition_to_policy_action(policy_output_to_transition(output))
        actions = self._after(actions)[:, None] if self.has_memory else self._after(actions[:, : self.chunk_length])
        return actions.float().cpu().numpy().astype(float)

    def _tensor(self, key: str, values: Any) -> torch.Tensor:
        tensor = torch.from_numpy(np.array(values, dtype=np.float32))
        if tensor.ndim < 4:
            return tensor
        images = tensor.permute(0, 3, 1, 2) / 255
        size = self.shapes[key][1:]
        if images.shape[2:] == size:
            return images
        return torch.nn.functional.interpolate(images, size, mode="bilinear", antialias=True)
