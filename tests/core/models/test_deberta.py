import pytest
import torch
import transformers

from core.models.loading import load_weights


@pytest.mark.parametrize("length", [1, 3, 8, 40])
def test_shifted_distances_change_nothing(tmp_path, length):
    torch.manual_seed(0)
    config = transformers.DebertaV2Config(
        vocab_size=50,
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=4,
        intermediate_size=64,
        initializer_range=0.3,
        max_position_embeddings=64,
        relative_attention=True,
        position_buckets=16,
        share_att_key=True,
        pos_att_type=["p2c", "c2p"],
    )
    plain = transformers.DebertaV2Model(config).eval()
    plain.save_pretrained(tmp_path)
    ours, tokens = (
        load_weights(str(tmp_path), transformers.AutoModel),
        torch.randint(50, (2, length)),
    )
    assert type(ours.encoder.layer[0].attention.self) is not type(
        plain.encoder.layer[0].attention.self
    )
    torch.testing.assert_close(ours(tokens)[0], plain(tokens)[0])
    with torch.inference_mode():
        for size in (length, 3, length):  # the first call stores what the others use
            assert torch.allclose(ours(tokens[:, :size])[0], plain(tokens[:, :size])[0], atol=1e-5)
