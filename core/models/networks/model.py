"""Making a new small classifier, over word vectors or over an encoder."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers

from core.models.loading import load_weights
from core.models.networks.architecture import NetworkConfig, NetworkForSequenceClassification
from core.models.networks.vectors import load_word_vectors

_SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
_COMMON_WORDS = 30_000  # kept beside those of the training rows, for the texts to come


def network_on_words(
    folder: Path, vectors: str, texts: Iterable[str], labels: Sequence[str], **settings: Any
) -> NetworkForSequenceClassification:
    """Return a new network over frozen word vectors. Its tokenizer is saved in `folder`."""
    source, splitter = load_word_vectors(vectors), tokenizers.pre_tokenizers.BertPreTokenizer()
    seen = dict.fromkeys(word for t in texts for word, _ in splitter.pre_tokenize_str(t.lower()))
    known = [word for word in (*seen, *source.words[:_COMMON_WORDS]) if source.rows(word)]
    words = list(dict.fromkeys([*_SPECIAL.values(), *known]))
    backend = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]")
    )
    backend.normalizer, backend.pre_tokenizer = tokenizers.normalizers.Lowercase(), splitter
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "[CLS] $A", "[CLS] $A [SEP]:1 $B:1", [("[CLS]", 2), ("[SEP]", 3)]
    )
    names = ["input_ids", "token_type_ids", "attention_mask"]
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, model_input_names=names, **_SPECIAL
    ).save_pretrained(folder)
    model = _new(labels, vocab_size=len(words), width=source.width, **settings)
    model.words.weight.data = source.of(words)
    model.words.weight.data[: len(_SPECIAL)] = 0
    model.words.requires_grad_(False)
    return model


def network_on_encoder(
    name: str, labels: Sequence[str], **settings: Any
) -> NetworkForSequenceClassification:
    encoder = load_weights(name, transformers.AutoModel)
    config = encoder.config.to_diff_dict()
    model = _new(labels, encoder=config, width=encoder.config.hidden_size, **settings)
    model.words = encoder
    return model


def _new(labels: Sequence[str], **settings: Any) -> NetworkForSequenceClassification:
    config = NetworkConfig(id2label=dict(enumerate(labels)), **settings)
    return NetworkForSequenceClassification(config).to(torch.float32)
