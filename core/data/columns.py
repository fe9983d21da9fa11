"""Which column holds what."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from core.data.table import Row, listed
from core.errors import InputError
from core.text.spans import ends_a_sentence, word_spans

# A role's own name comes first, and wins over the others.
USUAL_NAMES = {
    "id": ("id", "docid", "documentid", "articleid", "uid", "guid"),
    "document": (
        *("document", "article", "text", "source", "content", "body", "input", "doc", "documents"),
        *("dialogue", "description", "story", "report", "src", "fulltext", "articletext"),
        *("sourcetext", "inputtext", "dialog", "transcript", "conversation", "messages"),
        *("userturn", "prompt"),
    ),
    "reference": (
        *("reference", "summary", "highlights", "abstract", "target", "tldr", "gold", "ref"),
        *("referencesummary", "goldsummary", "humansummary", "tgt", "targettext", "referencetext"),
        *("references", "refs", "summaries", "targets", "tldrs", "abstracts"),
        *("referencesummaries", "goldsummaries", "humansummaries", "assistantturn", "completion"),
    ),
    "prediction": (
        *("prediction", "candidate", "hypothesis", "output", "generated", "pred", "predictions"),
        *("generatedsummary", "predictedsummary", "modeloutput", "systemoutput", "modelsummary"),
        *("systemsummary", "generatedtext", "system", "summary"),
    ),
    "text": (
        *("text", "sentence", "review", "premise", "sentence1", "text1", "texta", "content"),
        *("document", "article", "body", "input", "comment", "tweet", "userturn"),
    ),
    "text_pair": ("textpair", "hypothesis", "sentence2", "text2", "textb"),
    "term": ("term", "aspect", "aspectterm", "target", "aspectword", "entity", "feature", "span"),
    "from": ("from", "start", "begin", "termstart", "aspectstart", "startchar"),
    "to": ("to", "end", "termend", "aspectend", "endchar"),
    "label": ("label", "labels", "goldlabel", "class", "category", "sentiment", "polarity"),
}
KNOWN_NAMES = frozenset(name for names in USUAL_NAMES.values() for name in names)

# These often name a row's origin, blurb or instruction, so they give way to any other match.
_WEAK_NAMES = ("source", "description", "system", "prompt", "completion", "messages")
_PROSE_ROLES = ("document", "reference", "prediction", "text")
_SAMPLE = 50  # rows whose cells show what a column holds
_NAME_WORDS = 3  # "BBC News" and "bart-large" have no more
_MUCH_LONGER = 3


def plain_name(column: object) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(column))).casefold()


def names_a_text(column: str) -> bool:
    name = plain_name(column)
    return name not in _WEAK_NAMES and any(name in USUAL_NAMES[role] for role in _PROSE_ROLES)


def is_plural(column: str) -> bool:
    """Whether the name promises several references. CNN/DailyMail's highlights are one."""
    name = plain_name(column)
    return name.endswith(("references", "refs", "summaries", "targets", "tldrs", "abstracts"))


def column_named(name: str, columns: Sequence[str]) -> str | None:
    """As written, or else the one column that differs only in case or spacing."""
    alike = [column for column in columns if plain_name(column) == plain_name(name)]
    return name if name in columns else alike[0] if len(alike) == 1 else None


def require_column(name: str, columns: Sequence[str], source: str) -> str:
    if (column := column_named(name, columns)) is None:
        raise InputError(f"{source} has no column {name!r}. {_listing(columns)}")
    return column


def chosen_columns(
    columns: Mapping[str, str | None] | None, roles: Iterable[str]
) -> dict[str, str]:
    """The columns that the user named, by role. An empty name says that there is none."""
    chosen = {role: name for role, name in (columns or {}).items() if name is not None}
    if unknown := chosen.keys() - set(roles):
        raise InputError(f"Unknown role {min(unknown)!r}: use {', '.join(dict.fromkeys(roles))}.")
    return chosen


def reference_columns(first: str, columns: Sequence[str]) -> list[str]:
    """The column with those that are numbered like it: summary1, summary2 and summary3."""
    if plain_name(first) == "references":  # our own files have `reference` too
        return [first, *(column for column in columns if plain_name(column) == "reference")]
    family = [column for column in columns if _stem(column) == _stem(first)]
    return sorted(family, key=lambda column: (len(plain_name(column)), plain_name(column)))


def find_columns(
    columns: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    chosen: Mapping[str, str | None],
    source: str,
    flags: Mapping[str, str] | None = None,
    rows: Sequence[Row] = (),
) -> dict[str, str]:
    """Each role's column: the one chosen by the user, else the one with a usual name.

    `flags` has the command's own word for a role, where that differs. `rows` show whether a column
    holds what its name suggests.

    Raises:
        InputError: A required role has no column, or a role could have several.
    """
    found = {role: require_column(n, columns, source) for role, n in chosen.items() if n}
    lengths = _Lengths(rows[:_SAMPLE])
    if "prediction" in required and chosen.get("prediction") is None:
        found |= _summary_as_prediction([c for c in columns if c not in found.values()], lengths)
    for role in USUAL_NAMES:
        if role in found or role not in (*required, *optional):
            continue
        word = (flags or {}).get(role, role)
        free = [column for column in columns if column not in found.values()]
        matches = [] if chosen.get(role) == "" else _matches(role, word, free, lengths)
        if role in required and role in _PROSE_ROLES and chosen.get(role) != "":
            matches = _checked(role, word, matches, free, lengths)
        advice = f"{_listing(columns)} Name one with --{word.replace('_', '-')}-column."
        if len(matches) > 1:
            options = " or ".join(map(repr, matches[:8]))
            raise InputError(f"In {source}, the {word} could be {options}. {advice}")
        if matches:
            found[role] = matches[0]
        elif role in required:
            raise InputError(f"{source} has no {word} column. {advice}")
    return found


class _Lengths:
    """How long the cells of each column are."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows

    def _texts(self, column: str) -> list[str]:
        cells = (row.values.get(column) for row in self.rows)
        return [str(cell)[:2000] for cell in cells if cell and isinstance(cell, str | list)]

    def words(self, column: str) -> float:
        """The median, in which an address is one word."""
        texts = self._texts(column) or [""]
        return median(1 if re.match(r"\S+://\S*$", t) else len(word_spans(t)) for t in texts)

    def holds_names(self, column: str) -> bool:
        texts = self._texts(column)
        is_prose = 2 * sum(map(ends_a_sentence, texts)) > len(texts)
        is_identifier = all(" " not in text and text.isascii() for text in texts)
        return (
            bool(self.rows)
            and not is_prose
            and (is_identifier or self.words(column) <= _NAME_WORDS)
        )


def _summary_as_prediction(columns: Sequence[str], lengths: _Lengths) -> dict[str, str]:
    """Beside another column of references, and none of predictions, `summary` is the prediction."""
    summary = column_named("summary", columns)
    others = [column for column in columns if _stem(column) != "summary"]
    if not summary or _matches("prediction", "prediction", others, lengths):
        return {}
    return {"prediction": summary} if _matches("reference", "reference", others, lengths) else {}


def _matches(role: str, word: str, columns: Sequence[str], lengths: _Lengths) -> list[str]:
    """The columns with the best kind of name for the role."""
    usual = [column for column in columns if plain_name(column) in USUAL_NAMES[role]]
    strong = [column for column in usual if plain_name(column) not in _WEAK_NAMES]
    weak = [column for column in usual if column not in strong]
    kinds = [[column for column in usual if plain_name(column) == plain_name(word)], strong]
    if role == "reference":
        numbered = {_stem(c): c for c in reversed(columns) if _stem(c) in USUAL_NAMES[role]}
        plural = [column for column in usual if plain_name(column) == "references"]
        kinds = [plural, *kinds, list(numbered.values())]
    if role in _PROSE_ROLES and any(len(row.values) > 1 for row in lengths.rows):
        weak = [column for column in weak if not lengths.holds_names(column)]
    return next(filter(None, [*kinds, weak]), [])


def _checked(
    role: str, word: str, matches: list[str], columns: Sequence[str], lengths: _Lengths
) -> list[str]:
    """With the columns that could be meant instead, if a match is doubtful or there is none."""
    if len(matches) > 1 or (matches and plain_name(matches[0]) == plain_name(word)):
        return matches
    is_weak = not matches or plain_name(matches[0]) in _WEAK_NAMES
    others = [c for c in columns if c not in matches and not names_a_text(c)]
    kin = [c for c in others if _is_compound(c, role) and not lengths.holds_names(c)]
    if not matches:
        return kin
    size = lengths.words(matches[0])
    longer = [c for c in others if lengths.words(c) > max(_MUCH_LONGER * size, 2 * _NAME_WORDS)]
    if role == "prediction":  # a longer text beside it is its document
        return [*matches, *kin] if is_weak else matches
    if is_weak:
        return [
            *matches,
            *(c for c in others if c in longer or (c in kin and lengths.words(c) > size)),
        ]
    return [*matches, *longer] if lengths.holds_names(matches[0]) else matches


def _is_compound(column: str, role: str) -> bool:
    """Whether a name such as article_body ends in a usual one, and holds no other role's."""
    *first, last = map(str.casefold, re.findall(r"[A-Z]?[^\W_A-Z]+|[A-Z]+", column) or [""])
    rivals = {"document": "reference prediction", "text": "", "reference": "prediction"}
    taken = {name for r in rivals.get(role, "reference").split() for name in USUAL_NAMES[r]}
    return last in USUAL_NAMES[role] and last not in _WEAK_NAMES and not taken.intersection(first)


def _stem(column: str) -> str:
    return plain_name(column).rstrip("0123456789")


def _listing(columns: Sequence[str]) -> str:
    return f"Its columns are: {listed(columns, 30)}."
