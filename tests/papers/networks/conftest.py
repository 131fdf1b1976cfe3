from dataclasses import replace

import numpy as np
import pytest
import torch

from regard._networks.base import BuildInputs
from regard._networks.transformer import Encoder, EncoderConfig
from regard._papers.networks.registry import get_network_architectures
from regard._text.windows import Window

TINY_SETTINGS = {"hidden": 16, "heads": 3, "attention_size": 8, "position_size": 4, "rank": 3}


@pytest.fixture
def get_tiny_settings():
    """Returns a function from an architecture's name to the settings that make it tiny."""
    return lambda name: {
        key: size
        for key, size in TINY_SETTINGS.items()
        if hasattr(get_network_architectures()[name].config, key)
    }


@pytest.fixture
def build_network(get_tiny_settings):
    """Returns a function that builds a tiny network over 30 token ids, with no weight at zero."""

    def build_network(name, **overrides):
        architecture = get_network_architectures()[name]
        torch.manual_seed(0)
        vectors = np.random.default_rng(0).normal(0, 0.7, (30, 10))
        encoder = Encoder(EncoderConfig(vocabulary=30, width=12, layers=1, heads=2, inner=16))
        config = replace(architecture.config, **get_tiny_settings(name) | overrides)
        network = architecture.build(config, BuildInputs(3, 6, vectors, 20, encoder))
        with torch.no_grad():
            for weight in network.parameters():
                weight += 0.2 * torch.randn_like(weight)
        return network.eval()

    return build_network


@pytest.fixture
def make_windows():
    """Returns a function that makes windows of 1 to 23 tokens for an architecture's name.

    Their targets are at either end, span several words or the entire window, or lie in the middle.
    """

    def make_windows(name, vocabulary_size=30):
        rng = np.random.default_rng(1)
        spans_by_length = {
            1: [(0, 1)],
            4: [(0, 4), (3, 4)],
            9: [(0, 2), (4, 7), (5, 6)],
            23: [(10, 12)],
        }
        offset = int(get_network_architectures()[name].token_unit == "subwords")  # [CLS] and [SEP]
        return [
            Window(
                rng.integers(1, vocabulary_size, length + 2 * offset),
                tuple((start + offset, end + offset) for start, end in spans),
            )
            for length, spans in spans_by_length.items()
        ]

    return make_windows
