"""A loaded checkpoint. This is where torch is imported."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors

from strands_robots.core.errors import ArgumentError, describe_error

_cache: dict[Any, Any] = {}
"""The last model that was loaded, unless it has memory: one such must never serve two rollouts."""
_lock = threading.Lock()


class Network:
    """A model that reads one observation gives whole chunks, and can take a batch.

    One with a history or a temporal ensemble `has_memory`: it sees every step, and gives one action for each.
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
        self.chunk_length = 1 if self.has_memory else int(getattr(config, "n_action_steps", 1))

    def _load(self, folder: Path, device: str, trusted: bool) -> None:
        torch.empty(0, device=device)  # LeRobot would fall back to another device
        config = PreTrainedConfig.from_pretrained(folder, trust_remote_code=trusted)
        config.device = device
        if hasattr(config, "pretrained_backbone_weights"):  # the checkpoint has them, so nothing is downloaded
            config.pretrained_backbone_weights = None
        self.has_memory = config.n_obs_steps > 1 or getattr(config, "temporal_ensemble_coeff", None) is not None
        stamps = tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(folder.iterdir()))
        with _lock:
            self._model: Any = _cache.get(key := (folder, device, trusted, stamps))
            self.was_cached = self._model is not None
            if self._model is None:
                _cache.clear()
                self._model = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
                _cache.update({} if self.has_memory else {key: self._model})
        overrides = {"device_processor": {"device": device}}
        self._before, self._after = make_pre_post_processors(config, str(folder), preprocessor_overrides=overrides)

    def reset(self) -> None:
        """Forget the last episode."""
        for part in (self._model, self._before, self._after):
            part.reset()

    @torch.inference_mode()
    def act(self, inputs: dict[str, Any], instruction: str) -> Any:
        """(N, steps, actions) from arrays with a leading axis of N. Images are (N, H, W, 3) bytes."""
        batch: dict[str, Any] = {key: self._tensor(key, values) for key, values in inputs.items()}
        batch = self._before(batch | {"task": [instruction] * len(next(iter(inputs.values())))})
        if self.has_memory:
            actions = self._after(self._model.select_action(batch))[:, None]
        else:
            actions = self._after(self._model.predict_action_chunk(batch)[:, : self.chunk_length])
        return actions.float().cpu().numpy().astype(float)

    def _tensor(self, key: str, values: Any) -> torch.Tensor:
        tensor = torch.from_numpy(np.array(values, dtype=np.float32))
        if tensor.ndim < 4:
            return tensor
        images, size = tensor.permute(0, 3, 1, 2) / 255, self.shapes[key][1:]
        if images.shape[2:] == size:
            return images
        return torch.nn.functional.interpolate(images, size, mode="bilinear", antialias=True)
