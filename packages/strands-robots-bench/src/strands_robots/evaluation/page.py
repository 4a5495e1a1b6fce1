"""The HTML report: one file, with no script, that loads nothing."""

from __future__ import annotations

import base64
import collections
import io
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from strands_robots.core.errors import StrandsRobotsError
from strands_robots.evaluation import charts, comparison
from strands_robots.evaluation.campaign import Campaign
from strands_robots.evaluation.folder import write_whole
from strands_robots.evaluation.log import EpisodeLog
from strands_robots.evaluation.watchdog import watchdog
from strands_robots.simulation.policy_runner.reports import summarize

_MOST_CURVES = 60
_MOST_ROWS = 8
_FILM = {"width": 320, "height": 240, "fps": 12}


class Arm(NamedTuple):
    """One finished evaluation."""

    label: str
    campaign: Campaign
    report: dict[str, Any]

    @property
    def log(self) -> EpisodeLog:
        """Its episodes on disk."""
        assert self.campaign.folder
        return self.campaign.folder.log


def write_page(path: Path, arms: Sequence[Arm], pairs: Sequence[dict[str, Any]], failure_videos: int) -> None:
    """`pairs` compare each later arm with the first. Failures on which arms disagree are the first to be filmed."""
    import jinja2

    disputed = {episode for pair in pairs for episode in pair["disagreeing_episodes"]}
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    page = environment.get_template("report.html").render(
        report=arms[0].report,
        arms=[_section(arm, disputed, failure_videos) for arm in arms],
        pairs=[_paired(pair, arms[0], arm) for pair, arm in zip(pairs, arms[1:], strict=True)],
    )
    write_whole(path, page)


def _section(arm: Arm, disputed: set[int], failure_videos: int) -> dict[str, Any]:
    report, records = arm.report, arm.report["episodes"]
    misses = [record for record in records if not record["success"]] if report["success_measured"] else []
    scored = sorted((r for r in misses if r["best_margin"] is not None), key=lambda r: -r["best_margin"])
    shown = sorted(records[:_MOST_CURVES], key=lambda record: not record["success"])  # misses are drawn on top
    traces = (("hit" if record["success"] else "miss", arm.log.trace(record["episode"])) for record in shown)
    filmed = sorted(misses, key=lambda record: record["episode"] not in disputed)[:failure_videos]
    return {
        "label": arm.label,
        "report": report,
        "warnings": [*filter(None, [report["error"]]), *summarize(report)[1:]],
        "margins": charts.lines([(kind, t["steps"], t["margins"]) for kind, t in traces], ("step", "success margin")),
        "shown": len(shown),
        "nearness": charts.histogram([record["best_margin"] for record in scored], ("best margin", "misses")),
        "nearest": scored[:_MOST_ROWS],
        **_film(arm, sorted(record["episode"] for record in filmed)),
        "setup": arm.campaign.evaluator.setup,
        "versions": arm.campaign.fingerprint.facts["versions"],
    }


def _film(arm: Arm, episodes: list[int]) -> dict[str, Any]:
    """Run them again, with a camera. A machine that cannot render still gets its page."""
    if not episodes or arm.report["error"] or arm.report["stopped_early"]:
        return {}
    evaluator = arm.campaign.evaluator
    try:
        with (
            tempfile.TemporaryDirectory() as folder,
            evaluator.opened() as sim,
            watchdog(sim, arm.campaign.plan.timeout),
        ):
            again = evaluator.run(episodes, video={"path": str(Path(folder, "miss.mp4")), **_FILM})
            films = [_embedded(Path(path)) for path in again["video_paths"]]
    except StrandsRobotsError as error:
        return {"no_videos": str(error)}
    return {"videos": list(zip(again["episodes"], films, strict=False))}


def _embedded(path: Path) -> tuple[str, str]:
    """A video and its last frame, as base64."""
    import av
    from PIL import Image

    with path.open("rb") as file, av.open(file, mode="r") as video:
        [last] = collections.deque(video.decode(video=0), maxlen=1)
    Image.fromarray(last.to_ndarray(format="rgb24")).save(poster := io.BytesIO(), format="jpeg")
    return base64.b64encode(path.read_bytes()).decode(), base64.b64encode(poster.getvalue()).decode()


def _paired(pair: dict[str, Any], first: Arm, second: Arm) -> dict[str, Any]:
    disagreeing, curves = pair["disagreeing_episodes"], list[charts.Curve]()
    for record in first.report["episodes"][:_MOST_CURVES]:
        steps, names, gap = comparison.gaps(*(arm.log.trace(record["episode"]) for arm in (first, second)))
        if names:
            curves.append(("miss" if record["episode"] in disagreeing else "hit", steps, gap.max(axis=1).tolist()))
    partings = {parting["episode"]: parting for parting in pair["partings"]}
    return pair | {
        "sentences": comparison.describe(pair),
        "gaps": charts.lines(sorted(curves, key=lambda curve: curve[0]), ("step", "largest gap, m or rad")),
        "shown": len(curves),
        "rows": [(first.log.records[i], second.log.records[i], partings.get(i)) for i in disagreeing[:_MOST_ROWS]],
    }
