"""Pieces of HTML. Whatever is not `Markup` is escaped on its way in, so text stays text."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from markupsafe import Markup, escape

from core.metrics.measures import HIGHER, LOWER, describe
from core.text.spans import Span

NOTHING = Markup()


def tag(name: str, /, *children: Any, **attributes: Any) -> Markup:
    """Return an HTML element, such as `tag("p.note", text, role="alert")`.

    Children may be nested in lists. Children and attributes that are None or False are left out.
    An attribute that is a list or a dictionary becomes JSON.
    """
    element, *classes = name.split(".")
    written = f' class="{" ".join(classes)}"' if classes else ""
    for key, value in attributes.items():
        if value is not None and value is not False:
            text = json.dumps(value) if isinstance(value, list | dict) else value
            written += f' {key.replace("_", "-")}="{escape("" if text is True else text)}"'
    closing = "" if element == "input" else f"</{element}>"
    return Markup(f"<{element}{written}>{_flatten(children)}{closing}")


def join(*children: Any) -> Markup:
    return Markup(_flatten(children))


def _flatten(child: Any) -> str:
    if isinstance(child, str):
        return escape(child)
    if child is None or child is False:
        return ""
    return "".join(map(_flatten, child)) if isinstance(child, Iterable) else escape(child)


def draw_line(text: str, kind: str = "caption") -> Markup:
    """Draw a paragraph, or nothing for an empty text. `kind` has classes, joined by dots."""
    return tag(f"p.{kind}", text) if text else NOTHING


def draw_busy(text: str) -> Markup:
    return tag("p.status.busy", text, role="status")


def draw_card(title: Any, *body: Any) -> Markup:
    return tag("section.card", tag("h3", title), body)


def draw_section(title: str, *body: Any) -> Markup:
    return tag("section.part", tag("h2", title), body)


def draw_folded(title: str, *body: Any) -> Markup:
    return tag("details", tag("summary", title), body)


def draw_findings(findings: Sequence[str]) -> Markup:
    return draw_section("Findings", tag("ul.findings", (tag("li", text) for text in findings)))


def draw_text(text: Any, kind: str = "") -> Markup:
    """Draw a user's or a model's text, with its line breaks and its writing direction."""
    return tag(f"div.prose-text.{kind}".rstrip("."), text, dir="auto")


def draw_marks(text: str, marks: Iterable[tuple[Span, Markup]]) -> Markup:
    """Draw the text with each span replaced by its HTML. The spans must not overlap."""
    parts, position = [], 0
    for span, html in sorted(marks):
        parts += [text[position : span.start], html]
        position = span.end
    return join(parts, text[position:])


def draw_table(header: Sequence[Any], rows: Iterable[Sequence[Any]], kind: str = "") -> Markup:
    """Draw a table. Each cell carries its column's title, which a narrow screen shows."""
    labels = [title.striptags() if isinstance(title, Markup) else title for title in header]

    def line(cells: Sequence[Any]) -> Markup:
        pairs = zip(cells, labels, strict=True)
        return tag("tr", (tag("td", tag("div", c, dir="auto"), data_label=t) for c, t in pairs))

    head = tag("thead", tag("tr", (tag("th", title, scope="col") for title in header)))
    table = tag("table", head, tag("tbody", map(line, rows)))
    return tag(f"div.plain-table.{kind}".rstrip("."), table, tabindex=0)


def draw_explained(title: str, explanation: str) -> Markup:
    """Draw a term with its meaning below it."""
    return join(tag("span.term", title), " ", tag("small.meaning", explanation))


def draw_measure(measure: str) -> Markup:
    about = describe(measure)
    return draw_explained(about.title, about.explanation)


def draw_figures(figures: Mapping[str, str]) -> Markup:
    """Draw formatted values by measure. Pointing at a title shows its glossary entry."""

    def figure(measure: str, value: str) -> Markup:
        about = describe(measure)
        arrow = {HIGHER: "dt.higher", LOWER: "dt.lower"}.get(about.better, "dt")
        return tag("div", tag(arrow, about.title, data_term=measure, tabindex=0), tag("dd", value))

    return tag("dl.figures", (figure(*pair) for pair in figures.items()))


def draw_verdict(text: str, is_right: bool) -> Markup:
    return tag("span.right", f"✓ {text}") if is_right else tag("span.wrong", f"✗ {text}")


def draw_correction(
    label: str, correction: Mapping[str, Any], is_made: bool, **data: Any
) -> Markup:
    """Draw a checkbox that makes a correction, which report.js keeps in the browser."""
    box = tag("input", type="checkbox", checked=is_made, data_correction=dict(correction), **data)
    return tag("label.correct", box, f" {label}")


def draw_correcting(guide: str, *buttons: Markup) -> Markup:
    """Draw the guide to corrections, with the button that exports them."""
    export = tag("button.export-corrections", "Export the corrections")
    return tag(
        "div.correcting",
        draw_line(guide),
        tag("div.actions", export, buttons),
        tag("p.note", role="status"),
    )


def draw_columns(row: Mapping[str, Any], names: Sequence[str]) -> Markup:
    """Draw the row's cells in the named columns, without the empty ones."""
    cells = [(name, row[name]) for name in names if row.get(name) not in (None, "")]
    return join(tag("p.caption", tag("b", f"{name}: "), str(cell)[:200]) for name, cell in cells)


def draw_glossary(measures: Iterable[str]) -> Markup:
    entries = [
        (tag("dt", describe(name).title), tag("dd", describe(name).explanation, data_defines=name))
        for name in dict.fromkeys(measures)
    ]
    return draw_folded("What the figures mean", tag("dl.glossary", entries)) if entries else NOTHING


def draw_later(*body: Any) -> Markup:
    """Wrap HTML that report.js draws on demand. A browser does not parse it until then."""
    return tag("noscript", body)
