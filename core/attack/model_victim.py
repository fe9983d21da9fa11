"""A sequence classifier as a victim."""

from collections.abc import Sequence

from core.attack.base_victim import Context, Victim
from core.models.classifier import load_classifier
from core.models.encoders import Inputs, split_inputs
from core.models.hardware import choose_hardware
from core.models.language_model import Verdict
from core.models.names import ModelRef, weights_of
from core.signature import Signature
from core.text.spans import Span, tokens_in

_CHARACTERS_A_BATCH = {"cpu": 7_000, "accelerator": 100_000}


class ModelVictim(Victim):
    def __init__(self, ref: ModelRef, precision: str, device: str) -> None:
        self.classifier = load_classifier(weights_of(ref), choose_hardware(device, precision))
        super().__init__(ref, self.classifier.labels)

    @property
    def signature(self) -> Signature:
        hardware, revision = self.classifier.hardware, self.classifier.revision
        return Signature(Signature(victim=self.name, revision=revision), str(hardware))

    def query(self, texts: Sequence[str], context: Context, exact: bool) -> list[Verdict]:
        encoded = self.classifier.tokenizer.encode_inputs(*context.arrange(texts))
        return self._verdicts(self.classifier.probabilities(split_inputs(encoded), exact))

    def query_masked(self, text: str, words: Sequence[Span], context: Context) -> list[Verdict]:
        """Mask each word's tokens, since the tokenizer would read a typed [MASK] as text."""
        wrapped = self.classifier.tokenizer.wrapped
        mask_tokens = (wrapped.mask_token_id, wrapped.unk_token_id)
        mask = [token for token in mask_tokens if token is not None][:1]
        inputs, offsets = self._encode(text, context)

        def masked(word: Span) -> Inputs:
            positions = tokens_in(offsets, *word)
            if not positions:
                return inputs
            first, last = positions[0], positions[-1]
            return {
                name: [*row[:first], *filler, *row[last + 1 :]]
                for name, row in inputs.items()
                for filler in [mask if name == "input_ids" else [row[first]] * len(mask)]
            }

        return self._verdicts(self.classifier.probabilities(list(map(masked, words)), exact=False))

    def characters_read(self, text: str, context: Context) -> int:
        return max(end for _, end in self._encode(text, context)[1])

    def batch_size(self, text: str) -> int:
        if self.classifier.hardware.device == "cpu":
            return max(2, min(8, _CHARACTERS_A_BATCH["cpu"] // len(text)))
        return max(8, min(48, _CHARACTERS_A_BATCH["accelerator"] // len(text)))

    def _encode(self, text: str, context: Context) -> tuple[Inputs, list[tuple[int, int]]]:
        """Return the model's inputs and the tokens' offsets, (0, 0) outside the attacked text."""
        encoded = self.classifier.tokenizer.encode_inputs(*context.arrange([text]))
        attacked_half = int(context.other is not None and context.side == "hypothesis")
        pairs = zip(encoded["offset_mapping"][0], encoded.sequence_ids(0), strict=True)
        offsets = [span if half == attacked_half else (0, 0) for span, half in pairs]
        return split_inputs(encoded)[0], offsets
