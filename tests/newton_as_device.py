"""Newton on the CPU, held to a GPU's rules, so that a mistake which only a GPU would show fails without one.

    check("newton_as_device:DeviceLikeEngine")

The physics names a device other than `cpu`, so it and core take their branches for a GPU. Warp is patched only during
a call of the physics, and the arrays that it hands out keep the rules afterwards. It shows nothing about streams,
the order of threads or a GPU's memory.
"""

import contextlib
import functools
import inspect
import sys
from unittest import mock

import numpy as np
import warp as wp

from strands_robots.backends.newton import NewtonSimEngine, runtime
from strands_robots.simulation import Physics

_to_numpy = wp.array.numpy
_array_interface = wp.array.__array_interface__.fget
_to_dlpack = wp.array.__dlpack__
_launch = wp.launch


class DeviceMistake(Exception):
    """It would have failed on a GPU."""


def _is_called_from(*packages):
    """Whether the caller's caller is in one of them."""
    return sys._getframe(2).f_globals.get("__name__", "").partition(".")[0] in packages


def _download(array, **options):
    if array.device.is_capturing:
        raise DeviceMistake("An array was read while a graph was being captured.")
    return _to_numpy(array, **options).copy()


def _guarded_interface(array):
    if not _is_called_from("warp"):
        raise DeviceMistake("A device's array was given to NumPy.")
    return _array_interface(array)


def _guarded_dlpack(array, stream=None, **_):
    if not _is_called_from("warp", "torch"):
        raise DeviceMistake("A device's array was given to NumPy through DLPack.")
    return _to_dlpack(array, stream)


def _guarded_launch(kernel, dim, inputs=(), outputs=(), *rest, **options):
    for parameter, value in zip(kernel.adj.args, (*inputs, *outputs), strict=False):
        if isinstance(value, np.ndarray) and hasattr(parameter.type, "ndim"):
            raise DeviceMistake(f"A host's array was given to the kernel {kernel.key}.")
    return _launch(kernel, dim, inputs, outputs, *rest, **options)


_RULES = {"numpy": _download, "__array_interface__": property(_guarded_interface), "__dlpack__": _guarded_dlpack}
DeviceArray = type("DeviceArray", (wp.array,), _RULES)


@contextlib.contextmanager
def as_device():
    """Every Warp array keeps a GPU's rules. It holds the backend's lock, so no other engine meets them."""
    with runtime.lock, mock.patch.multiple(wp.array, **_RULES), mock.patch.object(wp, "launch", _guarded_launch):
        yield


def _handed_out(result):
    if isinstance(result, wp.array):
        view = result.view(result.dtype)
        view.__class__ = DeviceArray
        return view
    if isinstance(result, tuple):
        return tuple.__new__(type(result), map(_handed_out, result))
    return result


def _under_the_rules(method):
    @functools.wraps(method)
    def call(*arguments, **options):
        with as_device():
            return _handed_out(method(*arguments, **options))

    return call


class DeviceLikeEngine(NewtonSimEngine):
    NAME = "newton"

    def __init__(self, **options):
        super().__init__(**{"device": "cpu"} | options)
        self.REPEATABLE = False

    __init__.__signature__ = inspect.signature(NewtonSimEngine.__init__)

    def build_physics(self, scene, num_envs):
        with as_device():
            physics = super().build_physics(scene, num_envs)
        physics.device = "cpu:0"  # torch takes it, and it is not "cpu"
        for name, member in vars(Physics).items():
            if inspect.isfunction(member) and not name.startswith("_"):
                setattr(physics, name, _under_the_rules(getattr(physics, name)))
        return physics
