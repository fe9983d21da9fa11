"""Finding which of a table's columns plays each role, such as document or reference."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from core.data.table import Row, listed
from core.errors import InputError
from core.text.function_words import word_set

# A column that is named after its role wins over these.
USUAL_NAMES = {
    "id": word_set("id docid documentid articleid uid guid"),
    "document": word_set(
        "document article text source content body input doc documents dialogue description story",
        "report src fulltext articletext sourcetext inputtext dialog transcript conversation",
        "messages userturn prompt articlebody documenttext",
    ),
    "reference": word_set(
        "reference summary highlights abstract target tldr gold ref referencesummary goldsummary",
        "humansummary tgt targettext referencetext references refs summaries targets tldrs",
        "abstracts referencesummaries goldsummaries humansummaries assistantturn completion",
    ),
    "prediction": word_set(
        "prediction candidate hypothesis output generated pred predictions generatedsummary",
        "predictedsummary modeloutput systemoutput modelsummary systemsummary generatedtext",
        "summary",
    ),
    "text": word_set(
        "text sentence review premise sentence1 text1 texta content document article body input",
        "comment tweet userturn reviewtext",
    ),
    "text_pair": word_set("textpair hypothesis sentence2 text2 textb"),
    "term": word_set("term aspect aspectterm target aspectword entity feature span"),
    "from": word_set("from start begin termstart aspectstart startchar"),
    "to": word_set("to end termend aspectend endchar"),
    "label": word_set("label labels goldlabel class category sentiment polarity"),
}
KNOWN_NAMES = frozenset(name for names in USUAL_NAMES.values() for name in names)

# These often name a row's origin, blurb or instruction, so they give way to any other match.
_WEAK_NAMES = ("source", "description", "prompt", "completion", "messages")
_PROSE_ROLES = ("document", "reference", "prediction", "text")
_SAMPLE = 50  # rows whose cells show what a column holds
_NAME_WORDS = 3  # "BBC News" and "bart-large" have no more


def plain_name(column: object) -> str:
    """Return a column's name in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", str(column))).casefold()


def names_a_text(column: str) -> bool:
    name = plain_name(column)
    return name not in _WEAK_NAMES and any(name in USUAL_NAMES[role] for role in _PROSE_ROLES)


def is_plural(column: str) -> bool:
    """Return whether a column's name promises several references. "highlights" does not."""
    name = plain_name(column)
    return name.endswith(("references", "refs", "summaries", "targets", "tldrs", "abstracts"))


def column_named(name: str, columns: Sequence[str]) -> str | None:
    """Return the column of this name, or the one that differs in case or spacing, or None."""
    alike = [column for column in columns if plain_name(column) == plain_name(name)]
    return name if name in columns else alike[0] if len(alike) == 1 else None


def require_column(name: str, columns: Sequence[str], source: str) -> str:
    if (column := column_named(name, columns)) is None:
        raise InputError(f"{source} has no column {name!r}. {_listing(columns)}")
    return column


def chosen_columns(
    columns: Mapping[str, str | None] | None, roles: Iterable[str]
) -> dict[str, str]:
    """Return the columns that the user named, by role. An empty name means there is none."""
    named = {role: name for role, name in (columns or {}).items() if name is not None}
    if unknown := named.keys() - set(roles):
        raise InputError(f"Unknown role {min(unknown)!r}: use {', '.join(dict.fromkeys(roles))}.")
    return named


def reference_columns(first: str, columns: Sequence[str]) -> list[str]:
    """Return the column with those numbered like it, such as summary1 and summary2."""
    if plain_name(first) == "references":  # our own files have `reference` too
        return [first, *(column for column in columns if plain_name(column) == "reference")]
    family = [column for column in columns if _stem(column) == _stem(first)]
    return sorted(family, key=lambda column: (len(plain_name(column)), plain_name(column)))


def find_columns(
    columns: Sequence[str],
    required: Sequence[str],
    optional: Sequence[str],
    named: Mapping[str, str | None],
    source: str,
    flags: Mapping[str, str] | None = None,
    rows: Sequence[Row] = (),
) -> dict[str, str]:
    """Return each role's column: the one that the user named, else one with a usual name.

    `flags` has the command's own word for a role, where that differs. `rows` show whether a column
    holds what its name suggests.

    Raises:
        InputError: A required role has no column, or a role could have several.
    """
    by_role = {role: require_column(n, columns, source) for role, n in named.items() if n}
    if "prediction" in required and named.get("prediction") is None:
        by_role |= _summary_as_prediction([c for c in columns if c not in by_role.values()])
    for role in USUAL_NAMES:
        if role in by_role or role not in (*required, *optional):
            continue
        flag_name = (flags or {}).get(role, role)
        free = [column for column in columns if column not in by_role.values()]
        matches = [] if named.get(role) == "" else _matches(role, flag_name, free)
        if matches and role in ("document", "text") and plain_name(matches[0]) != flag_name:
            matches += _rivals(matches[0], free, rows)
        advice = f"{_listing(columns)} Name one with --{flag_name.replace('_', '-')}-column."
        if len(matches) > 1:
            options = " or ".join(map(repr, matches[:8]))
            raise InputError(f"In {source}, the {flag_name} could be {options}. {advice}")
        if matches:
            by_role[role] = matches[0]
        elif role in required:
            raise InputError(f"{source} has no {flag_name} column. {advice}")
    return by_role


def _summary_as_prediction(columns: Sequence[str]) -> dict[str, str]:
    """Take `summary` as the prediction if another column has references, and none predicts."""
    summary = column_named("summary", columns)
    others = [column for column in columns if _stem(column) != "summary"]
    if not summary or _matches("prediction", "prediction", others):
        return {}
    return {"prediction": summary} if _matches("reference", "reference", others) else {}


def _matches(role: str, word: str, columns: Sequence[str]) -> list[str]:
    """Return the columns whose names fit the role best. `word` is the role's name in flags."""
    usual = [column for column in columns if plain_name(column) in USUAL_NAMES[role]]
    strong = [column for column in usual if plain_name(column) not in _WEAK_NAMES]
    tiers = [[column for column in usual if plain_name(column) == plain_name(word)], strong]
    if role == "reference":
        numbered = {_stem(c): c for c in reversed(columns) if _stem(c) in USUAL_NAMES[role]}
        plural = [column for column in usual if plain_name(column) == "references"]
        tiers = [plural, *tiers, list(numbered.values())]
    return next(filter(None, tiers), usual)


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
