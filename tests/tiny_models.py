"""Tiny random models and invented rows, for tests of logic."""

import json
import random
import string
from importlib import resources
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from core.text.spans import sentences, words

EXAMPLES = json.loads((resources.files("assets") / "examples.json").read_text("utf-8"))
SENTENCES = [sentence for example in EXAMPLES for sentence in sentences(example["document"])]
VOCABULARY = 500
WINDOW = 128
TEST_WORDS = [
    *("good", "bad", "great", "awful", "big", "large", "huge", "enormous", "small", "tiny"),
    *("film", "films", "movie", "movies", "picture", "begin", "began", "started", "story", "tale"),
]


def invented_rows(count, seed=0):
    generator = random.Random(seed)
    documents = [generator.sample(SENTENCES, 2) for _ in range(count)]
    return [
        {"id": f"r{number}", "document": " ".join(parts), "summary": parts[0]}
        for number, parts in enumerate(documents)
    ]


def document_in(prompt):
    """What the default prompt asks a mock to summarize."""
    return prompt.partition("<text>\n")[2].partition("\n</text>")[0]


def save_tokenizer(folder, template):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=specials,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(SENTENCES, trainer)
    tokenizer.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    roles = ["bos_token", "pad_token", "eos_token", "unk_token", "mask_token"]
    named = dict(zip(roles, specials, strict=True))
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **named).save_pretrained(
        folder
    )


def save_seq2seq(folder, kind):
    torch.manual_seed(0)
    start = 2 if kind == "bart" else 1
    tokens = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": start}
    if kind in ("t5", "flan"):
        sizes = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
        sizes |= {"n_positions": WINDOW, "initializer_factor": 3.0}
        if kind == "flan":
            sizes |= {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False, "d_kv": 16}
            sizes |= {"relative_attention_max_distance": 20, "initializer_factor": 1.0}
        kind = "t5"
    else:
        sizes = {"d_model": 32, "max_position_embeddings": WINDOW, "init_std": 0.25}
        sizes["scale_embedding"] = kind == "pegasus"
        for side in ("encoder", "decoder"):
            sizes |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 64}
    config = transformers.AutoConfig.for_model(kind, vocab_size=VOCABULARY, **tokens, **sizes)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    if sizes.get("tie_word_embeddings") is False:
        model.lm_head.weight = torch.nn.Parameter(0.3 * torch.randn(VOCABULARY, 32))
    with torch.no_grad():
        # Fresh norms and biases are all ones and zeros, which would hide a mix-up between them.
        for name, weight in model.named_parameters():
            if "norm" in name or name.endswith("bias"):
                weight += 0.1 * torch.randn_like(weight)
        if kind != "t5":
            model.final_logits_bias[0, 2] = 3.0  # so that beams end at different times
    model.generation_config = transformers.GenerationConfig(
        **tokens,
        num_beams=4,
        min_length=6,
        max_length=20,
        no_repeat_ngram_size=3,
        forced_bos_token_id=0 if kind == "bart" else None,
        forced_eos_token_id=None if kind == "t5" else 2,
    )
    model.save_pretrained(folder)
    save_tokenizer(folder, "<s> $A </s>" if kind == "bart" else "$A </s>")
    return str(folder)


def save_encoder(folder):
    torch.manual_seed(0)
    config = transformers.RobertaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=66,
    )
    transformers.RobertaModel(config).save_pretrained(folder)
    save_tokenizer(folder, "<s> $A </s>")
    return str(folder)


def save_adapter(folder, base, **settings):
    import peft

    torch.manual_seed(1)
    settings = {"r": 4, "lora_alpha": 2, "target_modules": ["q_proj", "v_proj", "fc1"], **settings}
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(base)
    adapted = peft.get_peft_model(model, peft.LoraConfig(init_lora_weights=False, **settings))
    adapted.save_pretrained(folder)
    return adapted.eval()


def save_bert(folder, auto_class, labels=None, bias=None):
    """Whole words of the examples, and letters for the rest."""
    torch.manual_seed(0)
    known = sorted({word for text in SENTENCES for word in words(text) if word.isalpha()})
    letters = [*string.ascii_lowercase, *string.digits, *string.punctuation]
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = dict.fromkeys([*specials, *letters, *(f"##{c}" for c in letters), *known, *TEST_WORDS])
    tokenizer = transformers.BertTokenizer(vocab={token: n for n, token in enumerate(tokens)})
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=4,
        intermediate_size=64,
        max_position_embeddings=64,
        initializer_range=0.3 if labels else 0.02,
        **({"id2label": dict(enumerate(labels))} if labels else {}),
    )
    model = auto_class.from_config(config)
    if bias:
        model.classifier.bias.data = torch.tensor(bias)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_deberta(folder, bert):
    """An entailment model built as DeBERTa-v3 is, with the tokenizer of `save_bert`."""
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    config = transformers.DebertaV2Config(
        vocab_size=len(tokenizer),
        hidden_size=32,
        pooler_hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=64,
        initializer_range=0.2,
        relative_attention=True,
        position_buckets=256,
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
        position_biased_input=False,
        norm_rel_ebd="layer_norm",
        id2label=dict(enumerate(["contradiction", "entailment", "neutral"])),
    )
    transformers.DebertaV2ForSequenceClassification(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def save_chat(folder):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=4,
        max_position_embeddings=512,
        initializer_range=0.3,
        eos_token_id=2,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    save_tokenizer(folder, "$A")
    template = "<s>user\n{{ messages[0].content }}</s><s>assistant\n"
    Path(folder, "chat_template.jinja").write_text(template + "\n")
    return str(folder)
