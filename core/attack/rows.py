"""An attack as a row of a result file."""

from dataclasses import asdict

from core.attack.results import Attack, ClassifierAttack, SummarizerAttack
from core.data.results import ResultRow


def attack_fields(attack: Attack) -> ResultRow:
    return {
        "status": attack.status,
        "reason": attack.reason,
        "text": attack.text,
        "adversarial": attack.adversarial,
        "label": None,
        "edits": list(map(asdict, attack.edits)),
        "queries": attack.queries,
        "words_changed": attack.words_changed,
        "similarity": attack.similarity,
        "seconds": round(attack.seconds, 3),
        **(_classifier_fields(attack) if isinstance(attack, ClassifierAttack) else {}),
        **(_summarizer_fields(attack) if isinstance(attack, SummarizerAttack) else {}),
    }


def invalid_fields(text: str | None, label: str | None) -> ResultRow:
    unchanged: ResultRow = {
        "text": text,
        "adversarial": text,
        "label": label,
        "edits": [],
        "queries": 0,
    }
    return {"status": "invalid", **unchanged}


def _classifier_fields(attack: ClassifierAttack) -> ResultRow:
    pair = {} if attack.context is None else {"side": attack.side, "context": attack.context}
    return {"label": attack.label, "before": attack.before, "after": attack.after, **pair}


def _summarizer_fields(attack: SummarizerAttack) -> ResultRow:
    names = ("reference", "summary", "adversarial_summary", "rouge", "drop", "needed_drop")
    return {
        **{name: getattr(attack, name) for name in (*names, "control_summary", "control_drop")},
        "control_edits": list(map(asdict, attack.control_edits)),
    }
