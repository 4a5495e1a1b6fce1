"""Seeds, and the global random generators that policies draw from."""

from __future__ import annotations

import contextlib
import ctypes
import random
import sys
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np

_Mt19937State = ctypes.c_char * (4 * 624 + 4)
"""As NumPy holds it in C: the key, and then the position in that."""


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
    np.random.set_bit_generator(np.random.get_bit_generator())  # NumPy 2.1's `seed` can leave a normal draw over
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed % 2**64)
        torch.backends.cudnn.deterministic = True
        torch.backends.cudnn.benchmark = False


class _TorchGenerators:
    """The states of torch's, as far as it is loaded and uses them."""

    def __init__(self) -> None:
        torch = sys.modules.get("torch")
        self._cpu = torch.get_rng_state() if torch else None
        self.cuda = torch.cuda.get_rng_state_all() if torch and torch.cuda.is_initialized() else None

    def restore(self) -> None:
        if self._cpu is not None:
            sys.modules["torch"].set_rng_state(self._cpu)
        if self.cuda is not None:
            sys.modules["torch"].cuda.set_rng_state_all(self.cuda)


class _NumPyGenerator:
    """The state of NumPy's global generator.

    `get_state` and `set_state` cost a hundred times as much as copying the bit generator's bytes. But the second of a
    pair of normal draws waits outside those, so they are enough only while no such draw is left over.
    """

    def __init__(self) -> None:
        self._bit_generator: Any = None
        self._bytes: bytes | None = None
        self._whole_state: Any = None
        """It is None while the bytes are enough."""
        self.save()

    def save(self) -> None:
        if (bit_generator := np.random.get_bit_generator()) is not self._bit_generator:
            self._bit_generator = bit_generator
            is_known = type(bit_generator) is np.random.MT19937
            self._memory = _Mt19937State.from_address(bit_generator.ctypes.state_address) if is_known else None
        present = self._memory.raw if self._memory else None
        if self._whole_state or present is None or present != self._bytes:
            state = np.random.get_state(legacy=False)  # noqa: NPY002
            self._whole_state = state if present is None or state["has_gauss"] else None
            self._bytes = present

    def restore(self) -> None:
        np.random.set_bit_generator(self._bit_generator)  # it drops any draw that is left over
        if self._whole_state:
            np.random.set_state(self._whole_state)  # noqa: NPY002
        elif self._memory and self._bytes:
            self._memory.raw = self._bytes


class Generators:
    """The states of the generators that `seed_globals` seeds, as they were when it was made or last saved."""

    def __init__(self) -> None:
        self._python = random.getstate()
        self._numpy = _NumPyGenerator()
        self.torch = _TorchGenerators()

    def save(self) -> None:
        """Take the present states."""
        self._python = random.getstate()
        self._numpy.save()
        self.torch = _TorchGenerators()

    def restore(self) -> None:
        """Go on from these states."""
        random.setstate(self._python)
        self._numpy.restore()
        self.torch.restore()


class _CallersState:
    """All that `seed_globals` changes."""

    def __init__(self) -> None:
        self._generators = Generators()
        self._torch = sys.modules.get("torch")
        if self._torch:
            self._deterministic = self._torch.backends.cudnn.deterministic
            self._benchmark = self._torch.backends.cudnn.benchmark

    def restore(self) -> None:
        self._generators.restore()
        if self._torch:
            self._torch.backends.cudnn.deterministic = self._deterministic
            self._torch.backends.cudnn.benchmark = self._benchmark
            if self._generators.torch.cuda is None:  # CUDA starts from the last seed that it was given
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
