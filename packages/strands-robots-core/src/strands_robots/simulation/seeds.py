"""Seeds, and the global random generators that policies draw from."""

from __future__ import annotations

import contextlib
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np


def episode_seed(master: int | None, index: int) -> int | None:
    """A 32-bit seed that depends on the master seed and the episode's index alone."""
    if master is None:
        return None
    return int(np.random.SeedSequence(master, spawn_key=(index,)).generate_state(1)[0])


def seed_globals(seed: int | None) -> None:
    """Seed the global generators that policies draw from: Python's, NumPy's, and torch's if it is loaded."""
    if seed is None:
        return
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**64)
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False


class Generators(NamedTuple):
    """The states of the generators that `seed_globals` seeds. Torch's are None where it does not use them yet."""

    python: Any
    numpy: Any
    torch_cpu: Any
    torch_cuda: Any

    @classmethod
    def now(cls) -> Generators:
        """The present states."""
        torch = sys.modules.get("torch")
        cpu = torch.get_rng_state() if torch else None
        cuda = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else None
        return cls(random.getstate(), np.random.get_state(legacy=False), cpu, cuda)  # noqa: NPY002

    def restore(self) -> None:
        """Go on from these states."""
        random.setstate(self.python)
        np.random.set_state(self.numpy)  # noqa: NPY002
        if self.torch_cpu is not None:
            sys.modules["torch"].set_rng_state(self.torch_cpu)
        if self.torch_cuda is not None:
            sys.modules["torch"].cuda.set_rng_state_all(self.torch_cuda)


class _CallersState:
    """All that `seed_globals` changes."""

    def __init__(self) -> None:
        self._generators = Generators.now()
        self._torch = sys.modules.get("torch")
        if self._torch:
            self._deterministic = self._torch.backends.cudnn.deterministic
            self._benchmark = self._torch.backends.cudnn.benchmark

    def restore(self) -> None:
        self._generators.restore()
        if self._torch:
            self._torch.backends.cudnn.deterministic = self._deterministic
            self._torch.backends.cudnn.benchmark = self._benchmark
            if self._generators.torch_cuda is None:  # CUDA starts from the last seed that it was given
                self._torch.cuda.manual_seed_all(self._torch.initial_seed())


_lock = threading.Lock()
_borrowers: dict[object, _CallersState] = {}
"""The seeded calls that are running, oldest first, each with what it is to put back."""


@contextlib.contextmanager
def borrowed_generators(seed: int | None) -> Iterator[None]:
    """Around a call that seeds the global generators, so that its caller finds them as they were.

    Of calls that overlap, the last to end puts back what the first found.
    """
    if seed is None:
        yield
        return
    call = object()
    with _lock:
        _borrowers[call] = _CallersState()
    try:
        yield
    finally:
        with _lock:
            calls = list(_borrowers)
            later = calls[calls.index(call) + 1 :]
            found = _borrowers.pop(call)
            if later:
                _borrowers[later[0]] = found
            else:
                found.restore()
