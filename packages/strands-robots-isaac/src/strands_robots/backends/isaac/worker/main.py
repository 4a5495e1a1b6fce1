"""`python main.py REQUESTS REPLIES` serves calls to a driver on those two file descriptors, on the main thread."""

from __future__ import annotations

import faulthandler
import importlib.util
import os
import pkgutil
import sys
import traceback
from pathlib import Path
from typing import Any

_PACKAGE = "strands_isaac_worker"


def _import_own_folder() -> None:
    """Under a name of its own, because putting our packages on the path would hide Isaac Sim's pinned ones."""
    spec = importlib.util.spec_from_file_location(_PACKAGE, Path(__file__).with_name("__init__.py"))
    assert spec
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)


def serve() -> None:
    """The first call, `start`, names the driver and its GPU. An answer is a failure and a result, one of them None."""
    faulthandler.enable()
    _import_own_folder()
    descriptors = int(sys.argv.pop(1)), int(sys.argv.pop(1))  # Kit would read what is left as its own arguments
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)  # or a helper that outlives us would hide our death
    channel = pkgutil.resolve_name(f"{_PACKAGE}.wire:Channel")(*descriptors, patient=True)
    driver: Any = None
    while True:
        try:
            method, arguments = channel.receive()
        except EOFError:
            break
        failure = result = None
        try:
            if method == "start":
                name, gpu = arguments
                driver = pkgutil.resolve_name(name)(gpu)
            else:
                result = getattr(driver, method)(*arguments)
        except (Exception, SystemExit) as error:
            traceback.print_exc()
            missing = error.name if isinstance(error, ModuleNotFoundError) else None
            failure = {"cause": f"{type(error).__name__}: {error}", "missing_module": missing}
        channel.send([failure, result])
    if driver:
        driver.close()


if __name__ == "__main__":
    serve()
