"""The videos of misses that a page embeds."""

from __future__ import annotations

import base64
import collections
import html.parser
import io
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from strands_robots.core.errors import StrandsRobotsError

if TYPE_CHECKING:
    from strands_robots.evaluation.setup import Evaluator

_FILM = {"width": 320, "height": 240, "fps": 12}


class Film(NamedTuple):
    """The video and its last frame are base64."""

    video: str
    poster: str
    caption: str


def describe_ending(record: dict[str, Any]) -> str:
    """How and when an episode ended."""
    if record["success"]:
        outcome = "success"
    elif record["failure"]:
        outcome = "failure"
    else:
        outcome = "timeout"
    return f"{outcome}, step {record['steps']}"


def film_misses(
    evaluator: Evaluator, report: dict[str, Any], count: int, first: Collection[int] = (), **options: Any
) -> list[Film] | str:
    """Run up to `count` misses again with a camera, beginning with those in `first`; or say why that cannot be done.

    `options` are for `Evaluator.run`.
    """
    misses = [record["episode"] for record in report["episodes"] if not record["success"]]
    chosen = sorted(sorted(misses, key=lambda episode: episode not in first)[:count])
    if not (chosen and report["success_measured"]) or report["error"] or report["stopped_early"]:
        return []
    return film_episodes(evaluator, chosen, **options)


def film_episodes(
    evaluator: Evaluator, episodes: Sequence[int], *, camera: str | None = None, **options: Any
) -> list[Film] | str:
    """Run these misses again and film them, or say why that cannot be done. `options` are for `Evaluator.run`."""
    video = _FILM | ({"camera": camera} if camera else {})
    try:
        with tempfile.TemporaryDirectory() as folder, evaluator.opened():
            again = evaluator.run(episodes, video={"path": str(Path(folder, "miss.mp4")), **video}, **options)
            paths = map(Path, again["video_paths"])
            return [_embedded(path, record) for path, record in zip(paths, again["episodes"], strict=False)]
    except StrandsRobotsError as error:  # a machine that cannot render still gets its page
        return str(error)


def _embedded(path: Path, record: dict[str, Any]) -> Film:
    import av
    from PIL import Image

    with path.open("rb") as file, av.open(file, mode="r") as video:
        [last] = collections.deque(video.decode(video=0), maxlen=1)
    poster = io.BytesIO()
    Image.fromarray(last.to_ndarray(format="rgb24")).save(poster, format="jpeg")
    caption = f"Episode {record['episode']}, a miss, run again: {describe_ending(record)}."
    return Film(base64.b64encode(path.read_bytes()).decode(), base64.b64encode(poster.getvalue()).decode(), caption)


def films_on(page: Path) -> list[list[Film]]:
    """For each run, those that a page of ours has. They are kept nowhere else, and making them needs the policy."""
    reader = _Reader()
    if page.is_file():
        reader.feed(page.read_text(encoding="utf-8", errors="replace"))
    return reader.runs


class _Reader(html.parser.HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.runs: list[list[Film]] = []
        self._uncaptioned: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = dict(attrs)
        if given.get("class") == "row films":
            self.runs.append([])
        elif tag == "video" and self.runs:
            self._uncaptioned = [(given.get(key) or "").partition(",")[2] for key in ("src", "poster")]

    def handle_data(self, data: str) -> None:
        if self._uncaptioned and data.strip():
            video, poster = self._uncaptioned
            self.runs[-1].append(Film(video, poster, data.strip()))
            self._uncaptioned = []
