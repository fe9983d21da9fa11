"""Subtitles as prose: a paragraph for each turn, after its speaker's name."""

import html
import re

from core.data.table import ReadContext
from core.errors import InputError

SUBTITLE_SUFFIXES = (".vtt", ".srt")

_VOICE = re.compile(r"<v(?:\.[\w.-]+)?\s+([^>]+)>")
_TAG = re.compile(r"</?[a-zA-Z\d][^>]*>|\{\\[^}]*\}")
_NAME = r"[^\W\da-z_][\w.'’-]*(?:,? [^\Wa-z_][\w.'’-]*| (?:van|von|de|der|da|del|al|bin)\b){0,3}"
_SPEAKER = re.compile(rf"(?:>>+\s*|-\s*)?\[?({_NAME}(?: \([^)]*\))?)\]?:\s+")
_TAGGED_SPEAKER = re.compile(r"\0(.*?)\0\s*")
_NEW_TURN = re.compile(r">>+\s*|-\s*(?=\D)")


def subtitle_text(text: str, reading: ReadContext) -> str:
    turns: list[tuple[str, list[str]]] = []
    previous: list[str] = []
    for cue in _cues(text, reading.name):
        # Captions that roll up show each line again in the next cue.
        lines = cue[1:] if cue[:1] == previous[-1:] and _rolls(cue, previous) else cue
        previous = cue
        for line in lines:
            named = _TAGGED_SPEAKER.match(line) or _SPEAKER.match(line)
            speaker = named[1] if named else ""
            mark = named or _NEW_TURN.match(line)
            if not turns or (mark and (not speaker or speaker != turns[-1][0])):
                turns.append((speaker, []))
            turns[-1][1].append(line[mark.end() :] if mark else line)
    spoken = ((name, " ".join(lines).strip()) for name, lines in turns)
    return "\n\n".join(f"{name}: {said}" if name else said for name, said in spoken)


def _rolls(cue: list[str], previous: list[str]) -> bool:
    """Return whether a repeated line is a roll-up caption, and not a second short "No."."""
    return len(cue) > 1 or len(previous) > 1 or len(cue[0].split()) > 3


def _cues(text: str, name: str) -> list[list[str]]:
    """Return each cue's lines, with a voice tag's name between two null characters."""
    import pysubs2

    kind = "vtt" if re.search(r"\d\.\d+\s*-->", text) else "srt"
    events = pysubs2.SSAFile.from_string(text, format_=kind, keep_html_tags=True)
    if not events:
        raise InputError(f"{name} holds no subtitles: it has no line of times.")
    cues = []
    for event in events:
        # After a blank line come notes and the next cue's name, which pysubs2 leaves in.
        said = re.split(r"\\N\s*\\N", event.text)[0]
        said = _TAG.sub("", _VOICE.sub(lambda voice: f"\\N\0{voice[1].strip()}\0", said))
        lines = (" ".join(html.unescape(line).split()) for line in said.split("\\N"))
        cues.append([line for line in lines if line])
    return [cue for cue in cues if cue]
