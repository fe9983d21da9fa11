"""A small classifier as a transformers model, so that it is saved, loaded and run as any other."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import tokenizers
import torch
import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from core.errors import ModelError
from core.models.loading import NETWORK_TYPE, load_weights
from core.models.networks.classifiers import NETWORKS, Words
from core.models.networks.vectors import load_word_vectors

FORMAT = 1

_SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
_COMMON_WORDS = 30_000  # kept beside those of the training rows, for the texts to come
_DROPOUT = 0.3


class NetworkConfig(transformers.PreTrainedConfig):
    model_type = NETWORK_TYPE

    format: int = FORMAT
    network: str = "word-lstm"
    vocab_size: int = 4
    width: int = 4
    encoder: dict[str, Any] | None = None  # the config of a BERT that stands in for word vectors
    parser: str | None = None
    max_position_embeddings: int = 512
    pad_token_id: int | None = 0


class NetworkForSequenceClassification(transformers.PreTrainedModel):
    config_class = NetworkConfig

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__(config)
        if config.format != FORMAT or config.network not in NETWORKS:
            raise ModelError(f"{config.name_or_path} was made by a newer SummLab.")
        self.words: Any = (
            transformers.AutoModel.from_config(transformers.AutoConfig.for_model(**config.encoder))
            if config.encoder
            else nn.Embedding(config.vocab_size, config.width)
        )
        self.dropout = nn.Dropout(0.1 if config.encoder else _DROPOUT)
        self.network = NETWORKS[config.network](config.width, config.num_labels)
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        """torch's own suit these networks, and transformers' are made for deep ones."""

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        heads: Tensor | None = None,
    ) -> SequenceClassifierOutput:
        mask, marked = attention_mask.bool(), token_type_ids.bool()
        if self.config.network != "word-lstm" and not marked.any(1).all():
            raise ModelError(f"{self.config.network} needs a second text, or an aspect in reach.")
        if self.config.encoder:
            vectors = self.words(input_ids, attention_mask, token_type_ids=token_type_ids)[0]
        else:
            vectors = self.words(input_ids)
        return SequenceClassifierOutput(
            logits=self.network(Words(self.dropout(vectors), mask, marked, heads))
        )


transformers.AutoConfig.register(NETWORK_TYPE, NetworkConfig)
transformers.AutoModelForSequenceClassification.register(
    NetworkConfig, NetworkForSequenceClassification
)


def network_on_words(
    folder: Path, vectors: str, texts: Iterable[str], labels: Sequence[str], **settings: Any
) -> NetworkForSequenceClassification:
    """A new network over frozen word vectors. Its tokenizer is saved in `folder`."""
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
