"""The inputs of the ARTS paper's networks: tokens, the target and, for GCN, a dependency tree."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

from core.data.decoding import decode
from core.errors import InputError, ModelError
from core.models.encoders import Inputs, split_inputs
from core.models.tokenizer import Tokenizer
from core.text.spans import Span, tokens_in

Tree = list[tuple[Span, int]]  # each word with its head's index; the root heads itself


def network_inputs(
    tokenizer: Tokenizer, config: Any, texts: Sequence[str], targets: Sequence[Span]
) -> list[Inputs]:
    """Encode texts with their targets as token type 1. A BERT gets the target as a second text."""
    if config.encoder:
        return split_inputs(tokenizer.encode_inputs(texts, list(map(Span.of, targets, texts))))
    encoded, inputs = tokenizer.encode_inputs(texts), []
    rows = zip(texts, targets, encoded["input_ids"], encoded["offset_mapping"], strict=True)
    for text, target, tokens, offsets in rows:
        in_target = tokens_in(offsets, *target)
        token_types = [int(index in in_target) for index in range(len(tokens))]
        row = {"input_ids": tokens, "token_type_ids": token_types}
        if config.parser:
            row["heads"] = _token_heads(load_parser(config.parser)(text), offsets)
        inputs.append(row)
    return list(inputs)


def _token_heads(tree: Tree, offsets: Sequence[tuple[int, int]]) -> list[int]:
    """Return the index of each token's head. A word's later tokens depend on its first."""
    heads = list(range(len(offsets)))
    tokens = [tokens_in(offsets, *word) for word, _ in tree]
    for pieces, (_, head) in zip(tokens, tree, strict=True):
        for token in pieces:
            heads[token] = (tokens[head] or pieces)[0] if token == pieces[0] else pieces[0]
    return heads


@lru_cache(2)
def load_parser(name: str) -> Callable[[str], Tree]:
    """Return a function from a sentence to its tree, given a CoNLL-U file or a spaCy pipeline."""
    if name.lower().endswith(".conllu"):
        return _from_file(Path(name))
    try:
        import spacy

        pipeline = spacy.load(name, exclude=["ner", "lemmatizer"])
    except (ImportError, OSError):
        raise ModelError(
            f"{name} is neither a .conllu file nor an installed spaCy pipeline. For one of those, "
            "run `pip install spacy` and `python -m spacy download en_core_web_sm`."
        ) from None
    return lru_cache(1 << 15)(
        lambda text: [(Span(t.idx, t.idx + len(t)), t.head.i) for t in pipeline(text)]
    )


def _from_file(path: Path) -> Callable[[str], Tree]:
    if not path.is_file():
        raise InputError(f"There is no file of dependency trees at {path}.")
    trees: dict[str, list[list[str]]] = {}
    words: list[list[str]] = []
    for line in [*decode(path.read_bytes(), path.name).split("\n"), ""]:
        if (cells := line.split("\t"))[0].isdigit():
            if len(cells) < 7 or not cells[6].isdigit():
                raise InputError(f"{path.name} has no head in column 7 of: {line[:60]}")
            words.append(cells)
        elif not line.strip():
            if any(int(word[6]) > len(words) for word in words):
                raise InputError(f"{path.name} has a head outside the sentence of {words[0][1]!r}.")
            trees["".join("".join(word[1].split()) for word in words)], words = words, []

    def parse(text: str) -> Tree:
        letters = [offset for offset, letter in enumerate(text) if not letter.isspace()]
        if (rows := trees.get("".join(text.split()))) is None:
            raise InputError(f"{path.name} has no tree for: {text[:80]}")
        tree, start = [], 0
        for number, word in enumerate(rows):
            end = start + len("".join(word[1].split()))
            head = int(word[6]) - 1 if int(word[6]) else number
            tree.append((Span(letters[start], letters[end - 1] + 1), head))
            start = end
        return tree

    return parse
