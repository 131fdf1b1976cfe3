"""Counts the parameters of every architecture. Run it as a module to regenerate the catalog."""

import json

import numpy as np
import torch

from regard._core.files import atomic_write
from regard._core.types import serialize
from regard._networks.base import Architecture, BuildInputs
from regard._networks.transformer import Encoder, EncoderConfig
from regard._papers import catalog
from regard._papers.catalog import CatalogEntry
from regard._papers.linear.architectures import get_linear_architectures
from regard._papers.networks.registry import get_network_architectures

_ENCODER_CONFIGS = {
    "google-bert/bert-base-uncased": EncoderConfig(30522, 768, 12, 12, 3072),
    "intfloat/e5-small-v2": EncoderConfig(30522, 384, 12, 12, 1536),
}
_LISTING_ORDER = (
    "regard",
    "aen-",
    "bert-",
    "tan-",
    "ab-",
    "atae-",
    "bilstm-",
    "grnn",
    "ian",
    "memnet",
    "ram",
)


def build_catalog() -> list[CatalogEntry]:
    """Return the entries in listing order: Regard's architecture, AEN, TAN, then the baselines."""
    entries = [
        CatalogEntry(
            architecture.name,
            architecture.summary,
            architecture.citation,
            _count_parameters(architecture),
            architecture.encoder or "word vectors",
        )
        for architecture in get_network_architectures().values()
    ]
    entries += [
        CatalogEntry(
            architecture.name,
            architecture.summary,
            architecture.citation,
            architecture.parameter_count,
            architecture.requirements,
        )
        for architecture in get_linear_architectures().values()
    ]
    return sorted(
        entries, key=lambda entry: [not entry.name.startswith(prefix) for prefix in _LISTING_ORDER]
    )


def _count_parameters(architecture: Architecture) -> int:
    """Count the parameters for three classes at the paper's sizes, excluding the word vectors."""
    vectors = np.zeros((1, getattr(architecture.config, "PAPER_DIMENSIONS", 0)))
    with torch.device("meta"):
        encoder = Encoder(_ENCODER_CONFIGS[architecture.encoder]) if architecture.encoder else None
        inputs = BuildInputs(class_count=3, vectors=vectors, seen_word_count=1, encoder=encoder)
        network = architecture.build(architecture.config, inputs)
    return sum(
        weight.numel()
        for name, weight in network.named_parameters()
        if not name.startswith("words.")
    )


if __name__ == "__main__":
    with atomic_write(catalog.CATALOG_PATH) as temporary_path:
        text = json.dumps(
            [serialize(entry) for entry in build_catalog()], indent=2, ensure_ascii=False
        )
        temporary_path.write_text(text + "\n", encoding="utf-8")
