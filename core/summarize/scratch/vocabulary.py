"""A network's words. A source's other words get numbers beyond them, so that they can be copied."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

PAD, UNKNOWN, START, END = range(4)

_CONTROL = ("<pad>", "<unknown>", "<start>", "<end>")
_WORD = re.compile(r"""\d+(?:[.,:]\d+)+|[^\s.,!?;:()"“”<>]+|\S""")


def split_words(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def join_words(words: Sequence[str]) -> str:
    text = re.sub(r" (?=[.,!?;:)])|(?<=\() ", "", " ".join(words))
    return re.sub(r"(?:^|(?<=[.!?] ))\w", lambda first: first[0].upper(), text)


@dataclass(frozen=True)
class Vocabulary:
    words: Sequence[str]

    @classmethod
    def of(cls, texts: Iterable[str], size: int) -> "Vocabulary":
        """Keep the `size` words that occur in the most texts, and in at least two."""
        counts = Counter(word for text in texts for word in dict.fromkeys(split_words(text)))
        return cls([*_CONTROL, *(word for word, n in counts.most_common(size) if n > 1)])

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words)}

    def unknown(self, source: Sequence[str]) -> list[str]:
        return [word for word in dict.fromkeys(source) if word not in self._numbers]

    def encode(self, words: Sequence[str], copyable: Sequence[str] = ()) -> list[int]:
        extra = {word: number for number, word in enumerate(copyable, len(self.words))}
        return [self._numbers.get(word) or extra.get(word, UNKNOWN) for word in words]

    def decode(self, numbers: Sequence[int], copyable: Sequence[str] = ()) -> list[str]:
        known = len(self.words)
        return [self.words[n] if n < known else copyable[n - known] for n in numbers if n > END]
