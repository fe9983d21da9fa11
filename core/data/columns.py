"""Which column holds what."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from core.data.table import Row, listed
from core.errors import InputError

# A role's own name comes first, and wins over the others.
USUAL_NAMES = {
    "id": ("id", "docid", "documentid", "articleid", "uid", "guid"),
    "document": (
        *("document", "article", "text", "source", "content", "body", "input", "doc", "documents"),
        *("dialogue", "description", "story", "report", "src", "fulltext", "articletext"),
        *("sourcetext", "inputtext", "dialog", "transcript", "conversation", "messages"),
        *("userturn", "prompt", "articlebody", "documenttext"),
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
        *("systemsummary", "generatedtext", "summary"),
    ),
    "text": (
        *("text", "sentence", "review", "premise", "sentence1", "text1", "texta", "content"),
        *("document", "article", "body", "input", "comment", "tweet", "userturn", "reviewtext"),
    ),
    "text_pair": ("textpair", "hypothesis", "sentence2", "text2", "textb"),
    "term": ("term", "aspect", "aspectterm", "target", "aspectword", "entity", "feature", "span"),
    "from": ("from", "start", "begin", "termstart", "aspectstart", "startchar"),
    "to": ("to", "end", "termend", "aspectend", "endchar"),
    "label": ("label", "labels", "goldlabel", "class", "category", "sentiment", "polarity"),
}
KNOWN_NAMES = frozenset(name for names in USUAL_NAMES.values() for name in names)

# These often name a row's origin, blurb or instruction, so they give way to any other match.
_WEAK_NAMES = ("source", "description", "prompt", "completion", "messages")
_PROSE_ROLES = ("document", "reference", "prediction", "text")
_SAMPLE = 50  # rows whose cells show what a column holds
_NAME_WORDS = 3  # "BBC News" and "bart-large" have no more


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
    if "prediction" in required and chosen.get("prediction") is None:
        found |= _summary_as_prediction([c for c in columns if c not in found.values()])
    for role in USUAL_NAMES:
        if role in found or role not in (*required, *optional):
            continue
        word = (flags or {}).get(role, role)
        free = [column for column in columns if column not in found.values()]
        matches = [] if chosen.get(role) == "" else _matches(role, word, free)
        if matches and role in ("document", "text") and plain_name(matches[0]) != word:
            matches += _rivals(matches[0], free, rows)
        advice = f"{_listing(columns)} Name one with --{word.replace('_', '-')}-column."
        if len(matches) > 1:
            options = " or ".join(map(repr, matches[:8]))
            raise InputError(f"In {source}, the {word} could be {options}. {advice}")
        if matches:
            found[role] = matches[0]
        elif role in required:
            raise InputError(f"{source} has no {word} column. {advice}")
    return found


def _summary_as_prediction(columns: Sequence[str]) -> dict[str, str]:
    """Beside another column of references, and none of predictions, `summary` is the prediction."""
    summary = column_named("summary", columns)
    others = [column for column in columns if _stem(column) != "summary"]
    if not summary or _matches("prediction", "prediction", others):
        return {}
    return {"prediction": summary} if _matches("reference", "reference", others) else {}


def _matches(role: str, word: str, columns: Sequence[str]) -> list[str]:
    """The columns with the best kind of name for the role."""
    usual = [column for column in columns if plain_name(column) in USUAL_NAMES[role]]
    strong = [column for column in usual if plain_name(column) not in _WEAK_NAMES]
    kinds = [[column for column in usual if plain_name(column) == plain_name(word)], strong]
    if role == "reference":
        numbered = {_stem(c): c for c in reversed(columns) if _stem(c) in USUAL_NAMES[role]}
        plural = [column for column in usual if plain_name(column) == "references"]
        kinds = [plural, *kinds, list(numbered.values())]
    return next(filter(None, kinds), usual)


def _rivals(match: str, columns: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Return the columns of longer texts, if a match has a weak name or only a few words."""
    sample = rows[:_SAMPLE]
    words = {c: sum(len(str(row.values.get(c)).split()) for row in sample) for c in columns}
    few = _NAME_WORDS * len(sample)
    if names_a_text(match) and words[match] > few:
        return []
    return [c for c in columns if _stem(c) not in KNOWN_NAMES and words[c] > max(words[match], few)]


def _stem(column: str) -> str:
    return plain_name(column).rstrip("0123456789")


def _listing(columns: Sequence[str]) -> str:
    return f"Its columns are: {listed(columns, 30)}."
