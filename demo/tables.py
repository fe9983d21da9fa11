"""Plain HTML tables, in which every cell is text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape


@dataclass(frozen=True)
class Best:
    """A cell to emphasise."""

    text: str


def draw_table(header: Sequence[str], rows: Iterable[Sequence[str | Best]], kind: str = "") -> str:
    def cell(value: str | Best) -> str:
        if isinstance(value, Best):
            return f'<td class="best">{escape(value.text)}</td>'
        return f'<td dir="auto">{escape(value)}</td>'

    head = "".join(f'<th scope="col">{escape(title)}</th>' for title in header)
    body = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    return (
        f'<div class="plain-table {kind}" tabindex="0">'
        f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table></div>"
    )


def draw_line(text: str, kind: str = "caption") -> str:
    return f'<p class="{kind}">{escape(text)}</p>'
