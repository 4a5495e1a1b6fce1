"""Compares our control steps a second with gym-aloha's and robosuite's, and prints a Markdown table.

    uv run tools/peer_table.py [PEER ...] [--frames FOLDER]

Each peer runs in a virtual environment of its own, which uv makes from pinned versions. It needs EGL.
"""

from __future__ import annotations

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

import markdown_table
from peers import ours, trial

TOOLS = Path(__file__).parent
HEADER = ["Peer", "Cameras", "Quality", "As shipped", "Trimmed", "Ours", "Ours / shipped", "Ours / trimmed", "PSNR"]
STEPS_WITH_CAMERAS = 40
STEPS_WITHOUT = 400
_PEERS_MUJOCO = "mujoco==3.8.1"
"""The latest that gym-aloha takes. robosuite fails on 4.2."""
_PUBLISHED_BY = "2026-12-31"
"""It fixes the versions of all that the peers depend on."""
_SAME_MOTION = 1e-3
"""In radians or metres. The two sides have different releases of MuJoCo."""


class Peer(NamedTuple):
    """`module` is its script in tools/peers."""

    requirement: str
    module: str
    cameras: str
    ships_without_cameras: bool


PEERS = {
    "gym-aloha": Peer("gym-aloha==0.1.5", "aloha_transfer", "One, 640 by 480", ships_without_cameras=False),
    "robosuite": Peer("robosuite==1.5.2", "robosuite_lift", "Two, 224 by 224", ships_without_cameras=True),
}


def install(peer: Peer, environment: Path) -> Path:
    """Returns its interpreter."""
    uv = os.environ.get("UV", "uv")  # `uv run` names itself there
    python = environment / "bin/python"
    left_out = environment / "left_out.txt"
    subprocess.run([uv, "venv", "--quiet", "--no-project", "--python", sys.executable, environment], check=True)
    left_out.write_text("pynput")  # robosuite's keyboard, which needs a compiler to install
    options = ["--quiet", "--no-config", "--exclude-newer", _PUBLISHED_BY, "--excludes", left_out, "--python", python]
    subprocess.run([uv, "pip", "install", *options, peer.requirement, _PEERS_MUJOCO], check=True)
    return python


def run_peer(python: Path, peer: Peer, settings: trial.Settings) -> trial.Run:
    line = [python, "-m", f"peers.{peer.module}", json.dumps(settings)]
    environment = os.environ | {"PYTHONPATH": str(TOOLS), "MUJOCO_GL": "egl"}
    done = subprocess.run(line, env=environment, cwd=settings.folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{peer.module} failed:\n{done.stderr}")
    return trial.read(Path(settings.folder))


def lowest_psnr(first: trial.Run, second: trial.Run) -> str:
    """Over the cameras."""
    errors = [np.mean((frame.astype(float) - second.frames[name]) ** 2) for name, frame in first.frames.items()]
    return f"{10 * np.log10(255**2 / max(errors)):.0f} dB" if any(errors) else "Equal"


def save_frames(path: Path, runs: list[trial.Run]) -> None:
    """A row of pictures for each run."""
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.vstack([np.hstack(list(run.frames.values())) for run in runs])).save(path)


def _figure(value: float) -> str:
    return f"{value:.1f}" if value < 100 else f"{value:,.0f}"


def compare(name: str, scratch: Path, frames: Path | None) -> Iterator[list[str]]:
    """The table's lines for one peer."""
    peer = PEERS[name]
    python = install(peer, scratch / name)
    for cameras in (True, False):
        steps = STEPS_WITH_CAMERAS if cameras else STEPS_WITHOUT
        as_shipped = trial.Settings(str(scratch), steps, cameras, quality="high", trimmed=False)
        shipped = run_peer(python, peer, as_shipped) if cameras or peer.ships_without_cameras else None
        for quality in ("fast", "high") if cameras else ("fast",):
            settings = as_shipped._replace(quality=quality, trimmed=True)
            trimmed = run_peer(python, peer, settings)
            own = ours.run(settings, trimmed)
            ends = [list(run.joints.values()) for run in (own, trimmed)]
            np.testing.assert_allclose(*ends, atol=_SAME_MOTION, err_msg="the two did different physics")
            if frames and cameras:
                save_frames(frames / f"{name}_{quality}.png", [shipped, trimmed, own])
            yield [
                name,
                peer.cameras if cameras else "None",
                f"`{quality}`" if cameras else "",
                _figure(shipped.steps_a_second) if shipped else "Not offered",
                _figure(trimmed.steps_a_second),
                _figure(own.steps_a_second),
                _figure(own.steps_a_second / shipped.steps_a_second) if shipped else "",
                _figure(own.steps_a_second / trimmed.steps_a_second),
                lowest_psnr(own, trimmed) if cameras else "",
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peers", nargs="*", metavar="PEER", help=f"any of {', '.join(PEERS)} (default: all)")
    parser.add_argument("--frames", type=Path, metavar="FOLDER", help="keep the last frames: shipped, trimmed, ours")
    arguments = parser.parse_args()
    if unknown := set(arguments.peers) - set(PEERS):
        parser.error(f"no such peer: {', '.join(sorted(unknown))}")
    logging.disable(logging.WARNING)  # the scenes' notes
    with tempfile.TemporaryDirectory() as scratch:
        lines = [line for name in arguments.peers or PEERS for line in compare(name, Path(scratch), arguments.frames)]
    print(markdown_table.table(HEADER, lines))


if __name__ == "__main__":
    main()
