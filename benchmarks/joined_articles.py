"""Whether the summary of two articles, joined into one long document, tells of both."""

import argparse
from dataclasses import asdict
from pathlib import Path

import core
from benchmarks.report import save_report
from benchmarks.systems import fill_cache, means, parse_system, read_cache
from core.console import prepare_process
from core.data.records import read_records
from core.metrics.intervals import percentage
from core.text.spans import sentences
from core.text.stems import content_stems

_WORDS = range(400, 701)  # Two such articles pass BART's window.


def tells_of_both(summary: str, first: str, second: str) -> bool:
    """Return whether each article is, by shared words, the nearer one to some sentence."""
    known = [set(content_stems(article)) for article in (first, second)]
    shared = [[len(stems & set(content_stems(s))) for stems in known] for s in sentences(summary)]
    return any(a > b for a, b in shared) and any(b > a for a, b in shared)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("systems", nargs="+", help="as in benchmarks.systems")
    parser.add_argument("--limit", type=int, default=20, help="pairs")
    parser.add_argument("--cache", type=Path, default=Path("runs/summaries"))
    arguments = parser.parse_args()
    prepare_process()
    rows = [(row.document or "", row.reference or "") for row in read_records(arguments.data)]
    rows = [row for row in rows if len(row[0].split()) in _WORDS][: 2 * arguments.limit]
    articles = [(a[0], b[0]) for a, b in zip(rows[::2], rows[1::2], strict=False)]
    references = [f"{a[1]}\n{b[1]}" for a, b in zip(rows[::2], rows[1::2], strict=False)]
    documents = list(map("\n\n".join, articles))
    systems = list(map(parse_system, arguments.systems))
    fill_cache(systems, documents, arguments.cache)
    cached, figures = read_cache(arguments.cache), {}
    for system in systems:
        texts = [cached[system.key(document)]["text"] for document in documents]
        both = [tells_of_both(text, *pair) for text, pair in zip(texts, articles, strict=True)]
        figures[system.label] = {
            "signature": system.signature,
            "tells_of_both": asdict(percentage(both)),
            **means(core.score(texts, references, metrics="rouge")),
        }
    save_report("joined_articles", figures)


if __name__ == "__main__":
    main()
