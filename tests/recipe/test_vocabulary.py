from dataclasses import replace

import tokenizers
import torch

from recipe.vocabulary import prune_vocabulary
from regard._networks.base import BuildInputs
from regard._networks.transformer import Encoder, EncoderConfig
from regard._papers.networks.registry import get_network_architectures
from regard._text.tokenization import Tokenizer
from regard._training.trainable import TrainableModel

SCORES = {"▁好吃": -1, "▁cher": -2, "▁þú": -3, "▁rare": -4, "▁très": -5, "<mask>": 0}
SPECIAL = ["<s>", "</s>", "<unk>"]


def create_model():
    pieces = [(piece, 0.0) for piece in SPECIAL] + [(piece, -9.0) for piece in "▁acehrstèþú?好"]
    backend = tokenizers.Tokenizer(tokenizers.models.Unigram([*pieces, *SCORES.items()], 2))
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.add_special_tokens([*SPECIAL, "<mask>"])
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    inputs = BuildInputs(3, encoder=Encoder(EncoderConfig(backend.get_vocab_size(), 8, 1, 2, 8)))
    architecture = get_network_architectures()["regard"]
    network = architecture.build(replace(architecture.config, attention=4), inputs)
    return TrainableModel(architecture, inputs, network, Tokenizer(backend), "")


def get_pieces(tokenizer, text):
    return [tokenizer.backend.id_to_token(token_id) for token_id in tokenizer.encode(text).ids]


def test_pruning_retains_used_and_frequent_pieces_with_their_embeddings():
    full_model = create_model()
    pruned_model = prune_vocabulary(full_model, ["très"], "a-zè", size=18)
    encoder, tokenizer = pruned_model.build_inputs.encoder, pruned_model.tokenizer
    assert encoder.config.vocabulary == 18
    assert get_pieces(tokenizer, "très cher rare þú") == ["▁très", "▁cher", *"▁rare", *"▁þú"]
    assert get_pieces(tokenizer, "好")[-1] == "<unk>"
    assert torch.equal(
        full_model.network.encoder.words(
            torch.tensor(full_model.tokenizer.encode("très cher").ids)
        ),
        encoder.words(torch.tensor(tokenizer.encode("très cher").ids)),
    )
