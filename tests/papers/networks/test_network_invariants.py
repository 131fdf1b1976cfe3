"""Invariants of every network in the registry. test_round_trip.py covers the ONNX export."""

from dataclasses import replace
from fnmatch import fnmatch

import numpy as np
import pytest
import torch

from regard._papers.networks.registry import get_network_architectures
from regard._text.windows import Window, make_batch
from regard._training.forward import predict_items
from regard._training.items import TrainingItem
from regard._training.loop import fit_network
from regard._training.onnx_traced import write_traced_graph

ARCHITECTURE_NAMES = list(get_network_architectures())


# Weights that cannot affect the logits, as key patterns by architecture name pattern.
ZERO_GRADIENT_WEIGHTS = {
    # These add a constant to every score of a softmax.
    "atae-lstm": ["w_v.weight"],
    "atae-lstm-original": ["w_v.weight"],
    "atae-lstm-table3": ["attention.key.bias", "attention.output.*"],
    "ram": ["scores.*.bias"],
    "tan-fc*": ["target_score.2.bias"],
    "tan-fm*": ["target_score.linear.bias"],
    # These are kept for the paper's parameter count, or are used only to detect targets.
    "aen-bert": ["encoder.pooler.*"],
    "regard": ["tagger.*"],
}


def run_network(network, batch):
    return network(**{key: torch.from_numpy(array) for key, array in batch.items()})


@pytest.mark.parametrize("name", ARCHITECTURE_NAMES)
@torch.no_grad()
def test_logits_are_invariant_to_padding_and_batching(build_network, make_windows, name):
    network = build_network(name)
    single_windows = [
        Window(window.ids, (target,)) for window in make_windows(name) for target in window.targets
    ]
    expected = torch.cat([run_network(network, make_batch([window])) for window in single_windows])
    assert expected.std(0).min() > 1e-3
    batch = make_batch(make_windows(name))
    batch["ids"] = np.pad(batch["ids"], ((0, 0), (0, 5)))
    torch.testing.assert_close(run_network(network, batch), expected, atol=1e-4, rtol=1e-4)
    batch["ids"][batch["ids"] == 0] = 7
    torch.testing.assert_close(run_network(network, batch), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ARCHITECTURE_NAMES)
def test_every_weight_gets_a_gradient(build_network, make_windows, name):
    network = build_network(name).double()
    logits = run_network(network, make_batch(make_windows(name)))
    (logits * torch.randn_like(logits)).sum().backward()
    weights = {key: weight for key, weight in network.named_parameters() if weight.requires_grad}
    assert all(weight.grad is None or weight.grad.isfinite().all() for weight in weights.values())
    zero_gradient_keys = {
        key
        for key, weight in weights.items()
        if weight.grad is None or weight.grad.abs().max() < 1e-12
    }
    patterns = [
        pattern
        for names, key_patterns in ZERO_GRADIENT_WEIGHTS.items()
        if fnmatch(name, names)
        for pattern in key_patterns
    ]
    assert zero_gradient_keys == {
        key for key in weights if any(fnmatch(key, pattern) for pattern in patterns)
    }


def make_toy_items(count, seed):
    """Return items whose label is determined by the word after the target. The rest is noise."""
    rng = np.random.default_rng(seed)
    items = []
    for index in range(count):
        ids = rng.integers(10, 14, rng.integers(5, 8))
        position = int(rng.integers(1, len(ids) - 2))
        ids[position : position + 2] = rng.integers(5, 7), 2 + index % 3
        items.append(TrainingItem(Window(ids, ((position, position + 1),)), (index % 3,)))
    return items


@pytest.mark.parametrize("name", ARCHITECTURE_NAMES)
def test_network_learns_toy_dataset(build_network, name):
    network, train, held_out = build_network(name), make_toy_items(96, 0), make_toy_items(30, 1)
    settings = get_network_architectures()[name].settings
    rate = 0.02 if settings.optimizer.startswith("adam") else 0.1
    settings = replace(settings, epochs=4, batch_size=24, learning_rate=rate, encoder_rate=0.01)

    def compute_accuracy(network):
        logits, gold, _ = predict_items(network, held_out)
        return float((logits.argmax(1) == gold).mean())

    scores = [compute_accuracy(network)]
    while scores[-1] < 0.9 and len(scores) < 25:
        fit_network(network, lambda _: train, compute_accuracy, settings, seed=len(scores))
        scores.append(compute_accuracy(network))
    assert scores[0] < 0.7
    assert scores[-1] >= 0.9


@pytest.mark.parametrize("option", [{"bidirectional": True}, {"proj_size": 2}, {"bias": False}])
def test_export_rejects_an_unsupported_lstm(build_network, option, tmp_path):
    network = build_network("td-lstm")
    network.left = torch.nn.LSTM(10, 16, **option)
    with pytest.raises(ValueError, match="cannot export LSTM"):
        write_traced_graph(network, tmp_path)
