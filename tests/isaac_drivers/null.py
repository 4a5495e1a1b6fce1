"""Drivers that do nothing, or fail in the ways that a simulator can."""

import ctypes
import os
import subprocess
import sys
import time

import numpy as np


class NullDriver:
    """It answers with the state that it was last given."""

    def __init__(self, gpu):
        self._gpu = gpu

    def load(self, layout):
        self._state = None

    def write(self, envs, state, carried):
        self._state = self._state or state
        for array, rows in zip(self._state, state, strict=True):
            array[envs] = rows

    def step(self, *_):
        return self._state

    def unload(self):
        pass

    close = unload

    def echo(self, value):
        return value

    def facts(self):
        return {"argv": sys.argv[1:], "environ": dict(os.environ), "numpy": np.__version__, "gpu": self._gpu}

    def crash(self):
        print("the last words")
        os.abort()

    def fail(self):
        raise ValueError("no such prim")

    def hang(self):
        """With the interpreter lock held, as a simulator that is stuck in C++ does."""
        print("about to hang")
        ctypes.PyDLL(None).sleep(600)

    def spawn(self):
        return subprocess.Popen(["sleep", "600"]).pid


def slow_start(gpu):
    print("compiling shaders")
    time.sleep(600)


def asks_for_a_licence(gpu):
    try:
        input("Do you accept the EULA? (Yes/No): ")
    except EOFError:
        sys.exit("EULA not accepted.")
