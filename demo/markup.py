"""Pieces of HTML that the tabs share, in which every text stays text."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

from core.text.spans import Span


@dataclass(frozen=True)
class Best:
    """A cell to emphasise."""

    text: str


@dataclass(frozen=True)
class Markup:
    """A cell whose text is escaped already."""

    html: str


Cell = str | Best | Markup


def draw_table(header: Sequence[str], rows: Iterable[Sequence[Cell]], kind: str = "") -> str:
    def cell(value: Cell) -> str:
        if isinstance(value, Best):
            return f'<td class="best">{escape(value.text)}</td>'
        return f'<td dir="auto">{value.html if isinstance(value, Markup) else escape(value)}</td>'

    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in header)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return (
        f'<div class="plain-table {kind}" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def draw_line(text: str, kind: str = "caption") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'


def draw_marks(text: str, marks: Iterable[tuple[Span, str]]) -> str:
    """The text, with a piece of HTML in place of each span."""
    parts, position = [], 0
    for span, html in sorted(marks):
        parts += [escape(text[position : span.start]), html]
        position = span.end
    return "".join([*parts, escape(text[position:])])


def draw_figures(figures: Mapping[str, str]) -> str:
    items = (f"<div><dt>{escape(k)}</dt><dd>{escape(v)}</dd></div>" for k, v in figures.items())
    return f'<dl class="figures">{"".join(items)}</dl>'


def draw_card(title: str, body: str) -> str:
    """`body` is HTML."""
    return f'<section class="card"><h3>{escape(title)}</h3>{body}</section>'


def draw_busy(text: str) -> str:
    return draw_line(text, "status busy")
