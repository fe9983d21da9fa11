"""Chat-format rows, as OpenAI, TRL and ShareGPT write them, and dialogues stored as turns."""

import ast
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from core.data.columns import plain_name
from core.data.table import ReadContext, Row

USER, ASSISTANT = "user turn", "assistant turn"

_SPEAKER_KEYS = ("role", "from", "speaker")
_TEXT_KEYS = ("content", "value", "text", "utterance")
_COLUMNS = ("messages", "conversations", "conversation", "chat", "prompt", "completion")
_ROLES = {
    **dict.fromkeys(("user", "human"), USER),
    **dict.fromkeys(("assistant", "gpt", "model", "bot"), ASSISTANT),
}
_FOLLOW_UP = 3  # a request that is this many times shorter than the longest brings no document


def is_conversation(cell: Any) -> bool:
    return (
        isinstance(cell, list)
        and all(isinstance(turn, dict) and turn.keys() & _SPEAKER_KEYS for turn in cell)
        and any(turn.keys() & _TEXT_KEYS for turn in cell)
    )


def transcript(turns: Sequence[Mapping[str, Any]]) -> str:
    """Return the turns as text, one to a line, each after its speaker's name."""
    return "\n".join(f"{_speaker(turn)}: {_text(turn)}" for turn in turns if _text(turn))


def with_turns(row: Row, reading: ReadContext) -> Row:
    """Return a chat's row with one column for the user's turn and one for the reply."""
    cells = {name: _unprinted(row.values[name]) for name in _COLUMNS if name in row.values}
    names = [name for name, cell in cells.items() if is_conversation(cell)]
    turns = [turn for name in names for turn in cells[name]]
    exchanges = _exchanges(turns)
    if not exchanges:
        return row
    if len(exchanges) > 1:
        reading.note("of several exchanges, in {}, the last that brings a text", "conversation")
    longest = max(len(request) for request, _ in exchanges)
    request, reply = [pair for pair in exchanges if _FOLLOW_UP * len(pair[0]) >= longest][-1]
    others = {name: cell for name, cell in row.values.items() if name not in names}
    return replace(row, values={**others, USER: request, **({ASSISTANT: reply} if reply else {})})


def _unprinted(cell: Any) -> Any:
    """Parse the turns that JSON or pandas printed into a cell. Other cells stay as they are."""
    if isinstance(cell, str) and cell.startswith("[{"):
        for parse in (json.loads, ast.literal_eval):
            with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
                return parse(cell.replace("}\n {", "}, {"))  # NumPy leaves out the commas
    return cell


def _exchanges(turns: Sequence[Mapping[str, Any]]) -> list[tuple[str, str]]:
    """Return (request, reply) pairs, without the turns of the system and of tools."""
    exchanges: list[tuple[list[str], list[str]]] = []
    for turn in turns:
        role, text = _ROLES.get(plain_name(_speaker(turn))), _text(turn)
        if role == USER:
            if not exchanges or exchanges[-1][1]:
                exchanges.append(([], []))
            exchanges[-1][0].append(text)
        elif role == ASSISTANT and exchanges and text:
            exchanges[-1][1].append(text)
    return [("\n\n".join(request), "\n\n".join(reply)) for request, reply in exchanges]


def _speaker(turn: Mapping[str, Any]) -> str:
    return str(next(turn[key] for key in _SPEAKER_KEYS if key in turn))


def _text(turn: Mapping[str, Any]) -> str:
    content = next((turn[key] for key in _TEXT_KEYS if turn.get(key)), "")
    parts = content if isinstance(content, list) else [content]
    texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
