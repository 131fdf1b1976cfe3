import pytest
import torch
import transformers

import regard
from regard._inference.batching import pack_sequences
from regard._inference.onnx_session import open_session
from regard._networks.base import BuildInputs
from regard._networks.regard_network import RegardConfig, RegardNetwork
from regard._networks.transformer import Dropout, load_encoder
from regard._training.onnx_regard import read_regard_weights, write_regard_graphs

SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "vocab_size": 50}


def save_with_tokenizer(model, tiny_encoder, directory):
    model.save_pretrained(directory)
    transformers.AutoTokenizer.from_pretrained(tiny_encoder).save_pretrained(directory)
    return str(directory)


@pytest.mark.parametrize("config", [transformers.BertConfig, transformers.RobertaConfig])
def test_packed_encoder_matches_transformers(config, tiny_encoder, tmp_path):
    torch.manual_seed(0)
    sizes = config(**SIZES, intermediate_size=24, initializer_range=0.3)
    reference = transformers.AutoModel.from_config(sizes).eval()
    encoder, _ = load_encoder(save_with_tokenizer(reference, tiny_encoder, tmp_path))
    ids, segments = torch.randint(5, 50, (3, 9)), torch.randint(2, (3, 9))
    lengths = torch.tensor([4, 9, 1])
    mask = torch.arange(9) < lengths[:, None]
    expected = reference(ids, attention_mask=mask, token_type_ids=segments).last_hidden_state
    actual = encoder.eval()(ids, lengths, segments)
    torch.testing.assert_close(actual, expected * mask[..., None], atol=1e-4, rtol=1e-4)


def test_unsupported_encoder_type_is_rejected(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(regard.RegardError, match="not laid out like BERT"):
        load_encoder(str(tmp_path))


def test_dropout_has_expected_rate_and_preserves_mean():
    torch.manual_seed(0)
    dropped = Dropout(0.1)(torch.ones(4, 50_000)).view(-1, 4)
    assert (dropped == 0).float().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-4), (True, 0.08)])
def test_onnx_graphs_match_network_and_restore_weights(int8, tolerance, tiny_encoder, tmp_path):
    torch.manual_seed(0)
    network = RegardNetwork(
        RegardConfig(reach=3), BuildInputs(4, encoder=load_encoder(str(tiny_encoder))[0])
    )
    for weights in network.parameters():
        weights.data += 0.05 * torch.randn_like(weights)  # Biases start at zero.
    write_regard_graphs(network.eval(), tmp_path, int8=int8)
    ids, lengths = torch.randint(500, (3, 12)), torch.tensor([12, 12, 7])
    spans = {"owner": [1, 0, 1], "start": [1, 4, 10], "end": [2, 7, 11]}
    targets = {name: torch.tensor(values) for name, values in spans.items()}
    with torch.no_grad():
        expected = network.compute_outputs({"ids": ids, "lengths": lengths} | targets)

    packed = pack_sequences(
        [row[:length].numpy() for row, length in zip(ids, lengths, strict=True)]
    )
    states, tags = open_session(tmp_path / "encoder.onnx").run(None, packed)
    inputs = {name: values.numpy() for name, values in targets.items()}
    inputs["states"] = states[:24].reshape(2, 12, -1)
    (logits,) = open_session(tmp_path / "head.onnx").run(None, inputs)
    assert logits == pytest.approx(expected.logits.numpy(), abs=tolerance)
    expected_tags = expected.tags.softmax(2)[torch.arange(12) < lengths[:, None]]
    assert tags == pytest.approx(expected_tags.numpy(), abs=tolerance)
    restored = read_regard_weights(tmp_path, opinions=False)
    torch.testing.assert_close(restored, dict(network.state_dict()), atol=tolerance / 10, rtol=0)
