"""Finding the answer in what a model wrote, whether it came from a server, weights or a file."""

import re

from core.errors import InputError
from core.text.cleaning import mend_unicode, without_soft_hyphens

# The marks that open and close a thought, in the chat templates of reasoning models.
_THOUGHT_MARKS = {
    **{f"<{tag}>": f"</{tag}>" for tag in ("think", "thinking", "thought", "reasoning")},
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel>thought": "<channel|>",
    "<|channel|>analysis": "<|channel|>final",
}
_CONTROL_TOKENS = re.compile(
    r"(?:(?:<[|｜][\w▁]+[|｜]>|<\w+\|>|\[(?:CLS|SEP|PAD)\]"
    r"|<(?:/?s|pad|[be]os|end_of_turn|extra_id_\d+)>)\s*)+"
)
_REFUSAL = re.compile(
    r"(?:(?:I['’]m |I am )?(?:\w+ )?sorry|I apologi[sz]e|unfortunately|as an AI[\w ]*)?[,.! ]*"
    r"(?:but )?(?P<words>I(?: cannot| can['’]?t| won['’]t| will not| must decline"
    r"|(?: am|['’]m) (?:unable|not able))(?: to)? (?:help (?:you )?with|assist|comply|fulfil"
    r"|summari[sz]e|classify|do that|(?:provide|create|generate|write|produce|process|complete)\b"
    r"[^.]{0,30}\b(?:summar|request|content|response|information|assistance)))",
    re.IGNORECASE,
)
# What a script stores when it saves a client's exception, or the body of a failed request.
_SERVER_ERROR = re.compile(r"""(?:[\w.]*Error: )?Error code: \d{3}\b|\[?\s*\{\s*["']error["']:""")


class NoAnswer(InputError):
    """A reply holds only a thought, a refusal or a server's error. The message says which."""


def answer_in(reply: str, source: str = "") -> str:
    """Return a reply without its thoughts, control tokens and soft hyphens.

    Args:
        source: The text that the model was given. What the reply quotes from it is kept, so that
            the summary of a letter which says "I cannot help with that" is no refusal.

    Raises:
        NoAnswer: The reply holds something other than an answer. A blank reply just gives "".
    """
    text = without_soft_hyphens(mend_unicode(reply))
    for opening, closing in _THOUGHT_MARKS.items():
        before, opened, rest = text.partition(opening)
        if opened and (opening not in source or not _CONTROL_TOKENS.sub("", before).strip()):
            text = rest.partition(closing)[2] if closing in rest else before
        if closing not in source:  # some templates open the thought in the prompt
            text = text.rpartition(closing)[2]
    pieces = map(str.strip, _CONTROL_TOKENS.split(text))
    is_quoted = any(token.strip() in source for token in _CONTROL_TOKENS.findall(text))
    text = text.strip() if is_quoted else "\n".join(filter(None, pieces))
    if not text and has_thought(reply):
        raise NoAnswer("The reply holds a thought, and no answer after it.")
    if (refusal := _REFUSAL.match(text)) and refusal["words"].casefold() not in source.casefold():
        raise NoAnswer(f"The reply is a refusal: {text[:200]}")
    if (error := _SERVER_ERROR.match(text)) and error[0] not in source:
        raise NoAnswer(f"The reply is a server's error: {text[:200]}")
    return text


def has_thought(reply: str) -> bool:
    return any(mark in reply for marks in _THOUGHT_MARKS.items() for mark in marks)


def with_thought_closed(prompt: str) -> str:
    """Close the thought that a chat template leaves open, so that the answer comes next."""
    for opening, closing in _THOUGHT_MARKS.items():
        if prompt.rstrip().endswith(opening):
            return f"{prompt}\n{closing}\n\n"
    return prompt
