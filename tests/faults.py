"""Runs commands that are stopped at a chosen write. Each is a fork, so that torch is imported only once.

It reads one trial from each line of standard input, and answers with the status and the number of writes.
"""

import contextlib
import errno
import importlib
import json
import mmap
import os
import resource
import signal
import sys

from strands_robots.cli import main

WRITES = {"os.rename", "os.mkdir", "os.remove", "os.rmdir", "os.truncate", "shutil.rmtree"}


def attempt(folder, line, fault, at, counter):
    def hook(event, arguments):
        writes = event in WRITES or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR))
        if not writes or not str(arguments[0]).startswith((folder, "out")):
            return
        count = int.from_bytes(counter[:]) + 1
        counter[:] = count.to_bytes(4)
        if fault == "full disk" and count >= at and event in ("open", "os.mkdir"):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if fault == "one failure" and count == at:
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        if fault.startswith("SIG") and count == at:
            os.kill(os.getpid(), getattr(signal, fault))

    os.chdir(folder)
    if fault == "size limit":  # a write that fails halfway, in compiled libraries too
        resource.setrlimit(resource.RLIMIT_FSIZE, (at, at))
    sys.addaudithook(hook)
    return main(line)


if __name__ == "__main__":
    for module in sys.argv[1:]:
        importlib.import_module(module)
    for request in sys.stdin:
        counter = mmap.mmap(-1, 4)
        (reading, writing) = os.pipe()
        if not (child := os.fork()):
            os.dup2(writing, 1)
            os.dup2(writing, 2)
            status = 99
            with contextlib.suppress(BaseException):
                status = attempt(*json.loads(request), counter)
            os._exit(status)
        os.close(writing)
        with os.fdopen(reading, errors="replace") as output:
            said = output.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        print(json.dumps([status, int.from_bytes(counter[:]), said]), flush=True)
