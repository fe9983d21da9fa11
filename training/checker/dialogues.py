"""Invented chats, meetings, mail and tickets, with true and false claims about who does what."""

import re
import tomllib
from collections.abc import Sequence
from importlib import resources
from random import Random
from typing import NamedTuple

from training.checker.errors import LabelledClaim, falsified

_PARTS = tomllib.loads((resources.files("training.checker") / "dialogues.toml").read_text("utf-8"))
_PEOPLE = [(name, "she") for name in _PARTS["women"]] + [(name, "he") for name in _PARTS["men"]]
_WITH_ROLES = ("meeting", "ticket")


class Speaker(NamedTuple):
    label: str  # before each of their turns
    name: str  # in a claim
    pronoun: str


def invent_dialogue(chance: Random) -> tuple[str, list[LabelledClaim]]:
    """Return a short exchange in one of several layouts, and claims about it."""
    layout = chance.choice(("chat", "chat", "meeting", "mail", "reply", "ticket"))
    *cast, outsider = choose_speakers(chance, chance.randint(3, 5), roles=layout in _WITH_ROLES)
    acts = chance.sample(_PARTS["acts"], chance.randint(2, 3))
    # No two acts share a task, thing, place or time, so one's false claim is not true of another.
    pools = (_PARTS[name] for name in ("tasks", "things", "places", "times"))
    tasks, things, places, times = (chance.sample(pool, 2 * len(acts)) for pool in pools)
    turns: list[tuple[Speaker, str]] = []
    claims = []
    for number, act in enumerate(acts):
        first, second = chance.sample(cast, 2)
        other = chance.choice([n for n in range(2 * len(acts)) if n != number])
        reasons, amounts = chance.sample(_PARTS["reasons"], 2), chance.sample(range(10, 900, 5), 2)
        conditions = chance.sample(_PARTS["conditions"], 2)
        slots = {
            "A": first.name,
            "B": second.name,
            "b": second.label.split()[0],
            "C": outsider.name,
            "c_he": outsider.pronoun,
            "do": tasks[number][0],
            "did": tasks[number][1],
            "task": tasks[number][chance.choice((0, 2, 2))],
            "other_task": tasks[-1 - number][2],
            "thing": things[number],
            "other_thing": things[other],
            "place": places[number],
            "other_place": places[other],
            "when": times[number],
            "other_when": times[other],
            "excuse": reasons[0][0],
            "reason": reasons[0][1].format(he=second.pronoun),
            "other_reason": reasons[1][1].format(he=second.pronoun),
            "amount": amounts[0],
            "other_amount": amounts[1],
            "condition": conditions[0][0],
            "reported_condition": conditions[0][1],
            "other_condition": conditions[1][1],
        }
        for turn in act["turns"]:
            said = chance.choice(turn).format(**slots)
            turns.append((first if said[0] == "A" else second, said[2:]))
        if layout in ("chat", "meeting") and chance.random() < 0.4:
            turns.append((chance.choice(cast), chance.choice(_PARTS["small_talk"])))
        true, *false = (_sentence(o.format(**slots)) for o in chance.choice(act["claims"]))
        if chance.random() < 0.75:
            claims.append(LabelledClaim(true, True))
        if chance.random() < 0.75:
            claims.append(falsified(true, chance.choice(false)))
    return lay_out(turns, layout, chance), claims


def choose_speakers(chance: Random, count: int, roles: bool) -> list[Speaker]:
    """Return `count` speakers with names. With `roles`, half of the casts go by their roles."""
    if roles and chance.random() < 0.5:
        style = chance.choice((str, str.lower))
        return [
            Speaker(
                style(role),
                chance.choice((role, f"the {role.lower()}")),
                chance.choice(("he", "she")),
            )
            for role in chance.sample(_PARTS["roles"], count)
        ]
    people = chance.sample(_PEOPLE, count)
    full = chance.random() < 0.3
    labels = [
        f"{n} {s}" if full else n
        for (n, _), s in zip(people, chance.sample(_PARTS["surnames"], count), strict=True)
    ]
    return [
        Speaker(label, chance.choice((label, name)), pronoun)
        for label, (name, pronoun) in zip(labels, people, strict=True)
    ]


def lay_out(turns: Sequence[tuple[Speaker, str]], layout: str, chance: Random) -> str:
    """Write turns as the text of a chat, a meeting, a thread of mail or a ticket."""
    if layout == "mail":
        subject = chance.choice(("Update", "Plans", "Quick question", "Next steps"))
        return "\n\n".join(
            f"From: {who.label}\nSubject: {subject}\n\n{said}" for who, said in turns
        )
    if layout == "reply":  # The newest mail stands first, and quotes the earlier ones.
        (sender, newest), *earlier = reversed(turns)
        quoted = (f"On 3 May at 9:15, {who.label} wrote:\n> {said}" for who, said in earlier)
        return "\n\n".join([f"From: {sender.label}", newest, *quoted])
    if layout == "ticket":
        return "\n".join(
            f"[09:{10 + n}] {who.label}: {said}" for n, (who, said) in enumerate(turns)
        )
    if layout == "meeting":
        turns = [(who, _as_spoken(said, chance)) for who, said in turns]
    return "\n".join(f"{who.label}: {said}" for who, said in turns)


def reported(speaker: Speaker, statement: str, verb: str) -> str:
    """Return a statement in reported speech."""
    his = "his" if speaker.pronoun == "he" else "her"
    he = speaker.pronoun
    third_person = {
        "I am": f"{he} is",
        "I'm": f"{he} is",
        "I have": f"{he} has",
        "I've": f"{he} has",
        "I": he,
        "my": his,
        "we": "they",
        "our": "their",
    }
    if re.match(r"(?:The|A|An|It|We|They|This|There|In|My|Our|He|She|Some|If|That)\b", statement):
        statement = statement[0].lower() + statement[1:]
    said = re.sub(
        rf"\b(?:{'|'.join(third_person)})\b", lambda word: third_person[word[0]], statement
    )
    return _sentence(f"{speaker.name} {verb} {said}")


def reporting_verb(chance: Random) -> str:
    return chance.choice(_PARTS["reporting"])


def _as_spoken(said: str, chance: Random) -> str:
    """Return the text with a transcript's fillers and repeated words."""
    spoken: list[str] = []
    for word in said.split():
        draw = chance.random()
        spoken += (
            [chance.choice(_PARTS["fillers"]), word]
            if draw < 0.05
            else [word] * (1 + (draw < 0.07))
        )
    return " ".join(spoken)


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
