"""A result as HTML: a part of the page, or a file that stands alone."""

import base64
import hashlib
import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from markupsafe import Markup

import core
from core.data.journal import write_atomically
from core.errors import InputError
from core.report.markup import (
    NOTHING,
    draw_findings,
    draw_folded,
    draw_line,
    draw_section,
    join,
    tag,
)
from core.runs.gates import Ruling
from core.text.cleaning import mend_unicode


@dataclass(frozen=True)
class Report:
    title: str
    body: Markup
    findings: Sequence[str] = ()
    notes: Sequence[str] = ()
    signatures: Sequence[str] = ()
    command: str = ""  # that repeats it
    rows: Markup = NOTHING  # They follow the body, and stay as they are when it is redrawn.
    requirements: Sequence[Ruling] = ()

    def content(self) -> Markup:
        """Return the report for a `div.report`, in a page that has report.css and report.js."""
        settings = self._settings() and draw_folded("Settings", self._settings())
        return join(self._content(), settings)

    def save(self, path: Path) -> None:
        """Write the report as one HTML file that needs no other."""
        script = read_asset("report.js")
        digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
        # Should some text ever get past the escaping, it still could not run or call out.
        policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
        made_by = draw_line(f"Made with SummLab {core.__version__}.")
        settings = draw_section("Settings", made_by, self._settings())
        page = _PAGE.format(
            policy=policy,
            title=self.title,
            style=Markup(read_asset("report.css")),
            script=Markup(script),
            body=tag("main.report", tag("h1", self.title), self._content(), settings),
        )
        write_atomically(path, mend_unicode(str(page)).encode())

    def _content(self) -> Markup:
        return join(tag("div.figures-part", self.figures()), self.rows)

    def figures(self) -> Markup:
        """Return all that stands above the rows."""
        outcomes = [
            tag("li.right", "✓ ", text)
            if status == "Met"
            else tag("li.wrong", f"✗ {status}: ", text)
            for status, text in self.requirements
        ]
        return join(
            draw_findings(self.findings) if self.findings else None,
            draw_section("Requirements", tag("ul", outcomes)) if outcomes else None,
            (draw_line(note, "note") for note in self.notes),
            self.body,
        )

    def _settings(self) -> Markup:
        lines = (tag("p.signature", line) for line in dict.fromkeys(self.signatures) if line)
        command = draw_line("This command repeats it:"), tag("pre.command", self.command)
        return join(lines, command if self.command else None)


_PAGE = Markup("""<!doctype html>
<html lang="en" class="report-file">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<title>{title}</title>
<style>{style}</style>
<script>{script}</script>
</head>
<body>{body}</body>
</html>
""")


def read_asset(name: str) -> str:
    return (resources.files("assets") / name).read_text("utf-8")


def report_path(path: str | os.PathLike[str], suffixes: Sequence[str] = (".html", ".htm")) -> Path:
    """Return the path for a report, with its folder made. It must end in one of `suffixes`."""
    found = Path(path).expanduser()
    if found.suffix.lower() not in suffixes or found.is_dir():
        raise InputError(f"The report {found} must be a file that ends in {suffixes[0]}.")
    found.parent.mkdir(parents=True, exist_ok=True)
    return found


def command_line(words: Iterable[str], *options: Any, **flags: Any) -> str:
    """Return a `summlab` command with `flags`, and the `options` fields that were changed."""
    for group in filter(is_dataclass, options):
        changed = (f.name for f in fields(group) if getattr(group, f.name) != f.default)
        flags |= {name: getattr(group, name) for name in changed}
    parts = ["summlab", *words]
    for role, column in (flags.pop("columns", None) or {}).items():
        parts += [] if column is None else [f"--{role.replace('_', '-')}-column", column]
    for name, given in flags.items():
        flag = name.replace("_", "-")
        for value in given if isinstance(given, list | tuple) else [given]:
            if isinstance(value, bool):
                parts.append(f"--{flag}" if value else f"--no-{flag}")
            elif isinstance(value, dict) and value:
                parts += [f"--{flag}", ",".join(f"{k}={v}" for k, v in value.items())]
            elif value not in (None, "", "auto", {}):
                parts += [f"--{flag}", str(value)]
    return shlex.join(parts)
