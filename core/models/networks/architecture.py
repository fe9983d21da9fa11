"""A small classifier as a transformers model, so that it is saved, loaded and run as any other."""

from typing import Any

import transformers
from torch import Tensor, nn
from transformers.modeling_outputs import SequenceClassifierOutput

from core.errors import ModelError
from core.models.loading import NETWORK_TYPE
from core.models.networks.classifiers import NETWORKS, Words

FORMAT = 1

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
        """Keep torch's initial weights, since transformers' are made for deep networks."""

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
