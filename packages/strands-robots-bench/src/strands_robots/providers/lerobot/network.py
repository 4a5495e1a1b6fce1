"""A loaded checkpoint."""

from __future__ import annotations

import threading
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lerobot.policies.factory import get_policy_class
from lerobot.processor import bind_relative_anchor, policy_output_to_transition, transition_to_policy_action

from strands_robots.providers.lerobot.processing import Processors, load_config, loading

_WITHOUT_LANGUAGE = ("act", "diffusion", "gaussian_actor", "tdmpc", "vqbet")
"""Every other model of LeRobot's reads the task: through a tokenizer, a processor of its own, or by itself."""
_TAKES_NOISE = ("smolvla", "pi0", "pi05")
"""Flow matching: all that they draw is the sample that a chunk starts from, and the caller may give that."""

_cache: dict[Any, Any] = {}
"""The last model that was loaded, unless it has memory: one such must never serve two rollouts."""
_lock = threading.Lock()


def _execution_steps(model: Any) -> int | None:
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

    def __init__(self, folder: Path, dataset: Path | None, device: str | None, trust_remote_code: bool) -> None:
        self._device = device or ("cuda" if torch.cuda.is_available() else "cpu")
        with loading(folder):
            self._load(folder, trust_remote_code)
            self.processors = Processors(folder, self._model.config)
            # Queued actions count from the state that they were planned in.
            bind_relative_anchor(self._model, self.processors.before)
        self.training = self.processors.training(dataset)
        self.type: str = self._model.config.type
        self.reads_language = self.type not in _WITHOUT_LANGUAGE
        self.takes_noise = self.type in _TAKES_NOISE

    def _load(self, folder: Path, trusted: bool) -> None:
        torch.empty(0, device=self._device)  # LeRobot would fall back to another device
        config = load_config(folder, self._device, trusted)
        stamps = tuple((path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in sorted(folder.iterdir()))
        with _lock:
            key = (folder, self._device, trusted, stamps)
            self._model: Any = _cache.get(key)
            self.was_cached = self._model is not None
            if self._model is None:
                _cache.clear()
                self._model = get_policy_class(config.type).from_pretrained(folder, config=config, strict=True)
            steps = _execution_steps(self._model)
            self.has_memory = steps is None
            self.execution_steps = steps or 1
            _cache.update({} if self.has_memory else {key: self._model})

    def reset(self) -> None:
        """Forget the last episode."""
        for part in (self._model, self.processors.before, self.processors.after):
            part.reset()

    def draw_noise(self) -> torch.Tensor:
        """What a model that `takes_noise` would draw for one chunk."""
        config = self._model.config
        noise: torch.Tensor = self._model.model.sample_noise(
            (1, config.chunk_size, config.max_action_dim), self._device
        )
        return noise

    def generator_state(self) -> bytes:
        """It changes whenever the model draws a random number."""
        states = [torch.get_rng_state()]
        device = torch.device(self._device)
        if device.type != "cpu":
            states.append(torch.get_device_module(device).get_rng_state(device))
        return b"".join(state.numpy().tobytes() for state in states)

    @torch.inference_mode()
    def act(self, inputs: dict[str, Any], instruction: str, noise: list[torch.Tensor] | None = None) -> Any:
        """(N, steps, actions) from arrays with a leading axis of N. Images are (N, H, W, 3) bytes."""
        batch: dict[str, Any] = {key: self._tensor(key, values) for key, values in inputs.items()}
        batch = self.processors.before(batch | {"task": [instruction] * len(next(iter(inputs.values())))})
        predict = self._model.select_action if self.has_memory else self._model.predict_action_chunk
        output = predict(batch, noise=torch.cat(noise)) if noise else predict(batch)
        actions = self.processors.after(transition_to_policy_action(policy_output_to_transition(output)))
        chunks = actions[:, None] if self.has_memory else actions
        return chunks.float().cpu().numpy().astype(float)

    def _tensor(self, key: str, values: Any) -> torch.Tensor:
        image = self.training.images.get(key)
        if image is None:
            return torch.from_numpy(np.array(values, dtype=np.float32))
        frames = torch.from_numpy(np.array(values)).to(self._device)  # as bytes, a quarter as much travels
        frames = frames.permute(0, 3, 1, 2) / 255
        size = (image.height, image.width)
        if self.training.pads_images or frames.shape[2:] == size:
            return frames
        return torch.nn.functional.interpolate(frames, size, mode="bilinear", antialias=True)
