"""The page of a sweep: one file, with no script, that loads nothing."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from strands_robots.evaluation.films import Film
from strands_robots.evaluation.page import templates
from strands_robots.sweep import text
from strands_robots.sweep.chart import curve_chart
from strands_robots.sweep.curves import option_for
from strands_robots.sweep.results import Fields


def _film_label(edge: Fields) -> str:
    """How the caption of the film of an edge, or of a choice that halves success, begins."""
    failure = edge["failure"]
    return f"{option_for(edge['factor'], failure['value'])[1]}. Episode {failure['episode']},"


def label_film(edge: Fields, film: Film) -> Film:
    """The film of an edge's failure, with a caption by which it is found again."""
    return film._replace(caption=_film_label(edge) + film.caption.partition(",")[2])


def film_at(edge: Fields, films: Sequence[Film]) -> Film | None:
    """The one that shows an edge's failure."""
    return next((film for film in films if edge["failure"] and film.caption.startswith(_film_label(edge))), None)


def render_page(fields: Fields, films: Sequence[Film], unfilmed: str | None) -> str:
    """The factors come in the order of their rank."""
    edges = text.ranked_edges(fields)
    choices = text.choice_rows(fields)
    curves = []
    for key in dict.fromkeys(edge["factor"] for edge in edges):
        curve = fields["factors"][key]
        own = [edge for edge in edges if edge["factor"] == key]
        chart = curve_chart(curve, fields["nominal"], own)
        shown = [film for edge in own if (film := film_at(edge, films))]
        curves.append(curve | {"edges": own, "chart": chart, "films": shown})
    template = templates().from_string(Path(__file__).with_name("sweep.html").read_text(encoding="utf-8"))
    return template.render(
        sweep=fields,
        nominal=text.describe_nominal(fields),
        ranking=text.RANKING,
        edges=edges,
        curves=curves,
        choices=choices,
        choice_films=[film for row in choices if (film := film_at(row, films))],
        notes=text.notes(fields),
        left_out=text.left_out(fields),
        unfilmed=unfilmed,
    )
