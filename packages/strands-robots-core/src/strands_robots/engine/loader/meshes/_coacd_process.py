"""A script that runs CoACD once: `_coacd_process.py SURFACE.npz PARTS.npz SETTINGS`. It imports nothing of ours."""

import json
import sys

import numpy as np

if __name__ == "__main__":
    import coacd

    source, target, settings = sys.argv[1:]
    coacd.set_log_level("off")
    with np.load(source) as surface:
        parts = coacd.run_coacd(coacd.Mesh(surface["vertices"], surface["faces"]), **json.loads(settings))
    np.savez(target, points=np.concatenate([points for points, _ in parts]), counts=[len(p) for p, _ in parts])
