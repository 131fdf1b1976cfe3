"""Pruning a multilingual encoder's vocabulary to the pieces that the model's languages need."""

import json
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace

import regex
import tokenizers
import torch
from torch import nn

from regard._networks.regard_network import RegardNetwork
from regard._text.tokenization import Tokenizer
from regard._training.trainable import TrainableModel

_CHARACTER = regex.compile(r"▁?[\p{Latin}\p{Cyrillic}\p{Greek}\p{Common}\p{Inherited}]?")
"""Single characters are always retained, so that any name can be tokenized."""


def prune_vocabulary(
    trained_model: TrainableModel, texts: Iterable[str], letters: str, size: int
) -> TrainableModel:
    """Return a copy with single characters, the pieces of `texts`, and the most frequent others.

    The other pieces must match the character class `letters`, and fill the vocabulary up to `size`.
    The tokenizer must have a unigram model, whose scores give the frequencies. A word whose piece
    is removed is tokenized as several shorter pieces.
    """
    tokenizer = trained_model.tokenizer
    serialized = json.loads(tokenizer.backend.to_str())
    model = serialized["model"]
    pieces = model["vocab"]
    required_ids = {token["id"] for token in serialized["added_tokens"]}
    required_ids.update(
        index for index, (piece, _) in enumerate(pieces) if _CHARACTER.fullmatch(piece)
    )
    for text in texts:
        required_ids.update(tokenizer.encode(text).ids.tolist())
    allowed_piece = regex.compile(f"[▁\\p{{P}}0-9{letters}]+", regex.IGNORECASE)
    optional_ids = [
        index
        for index, (piece, _) in enumerate(pieces)
        if index not in required_ids and allowed_piece.fullmatch(piece)
    ]
    optional_ids.sort(key=lambda index: -pieces[index][1])
    retained_ids = sorted([*required_ids, *optional_ids[: max(0, size - len(required_ids))]])

    new_ids = {old_id: new_id for new_id, old_id in enumerate(retained_ids)}
    model["vocab"] = [pieces[old_id] for old_id in retained_ids]
    model["unk_id"] = new_ids[model["unk_id"]]
    for token in serialized["added_tokens"]:
        token["id"] = new_ids[token["id"]]
    for token in serialized["post_processor"]["special_tokens"].values():
        token["ids"] = [new_ids[old_id] for old_id in token["ids"]]
    backend = tokenizers.Tokenizer.from_str(json.dumps(serialized))

    network = deepcopy(trained_model.network)
    assert isinstance(network, RegardNetwork)
    encoder = network.encoder
    embeddings = encoder.words.weight.data[torch.tensor(retained_ids)]
    encoder.words = nn.Embedding(len(retained_ids), encoder.config.width)
    encoder.words.weight.data = embeddings
    encoder.config = replace(encoder.config, vocabulary=len(retained_ids))
    return replace(
        trained_model,
        network=network,
        build_inputs=replace(trained_model.build_inputs, encoder=encoder),
        tokenizer=Tokenizer(backend, tokenizer.normalization_version),
    )
