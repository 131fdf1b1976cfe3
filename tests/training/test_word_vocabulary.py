import logging

import numpy as np
import pytest
import torch

from regard._core.errors import InputError
from regard._networks.base import WordConfig
from regard._networks.layers import WordEmbedding
from regard._text.tokenization import Tokenizer
from regard._training.word_vocabulary import build_vocabulary

TEXTS = ["The soup was good.", "The tea was zorbly."]


@pytest.fixture
def glove_path(tmp_path):
    path = tmp_path / "glove.txt"
    path.write_text("The 1.0 2.0\nsoup 3.0 4.0\nsuperb 5.0 6.0\nwi-fi 7.0 8.0\ndire 0.5 0.25\n")
    return path


def embed_text(vocabulary, text, config=None):
    embedding = WordEmbedding(
        vocabulary.vectors, vocabulary.seen_word_count, config or WordConfig()
    ).eval()
    return embedding(torch.from_numpy(vocabulary.tokenizer.encode(text).ids)).detach().tolist()


@pytest.mark.parametrize(
    ("raw", "tokenised"),
    [
        ("I didn’t, can't and WON'T.", "I did n't , ca n't and wo n't ."),
        ("Tea (green) [hot]", "Tea -LRB- green -RRB- -LSB- hot -RSB-"),
        ("It's “fine”… we're—done!!", "It 's `` fine '' ... we 're -- done !!"),
        ("We cannot pay $1,200.50 :-)", "We can not pay $ 1,200.50 :--RRB-"),
        ("The dogs' built-in cafe\u0301", "The dogs ' built - in café"),
    ],
)
def test_raw_and_tokenised_text_give_the_same_tokens(raw, tokenised, tmp_path):
    build_vocabulary([tokenised], None, seed=0).tokenizer.save(tmp_path)
    tokenizer = Tokenizer.load(tmp_path)
    ids = tokenizer.encode(raw).ids
    assert ids.tolist() == tokenizer.encode(tokenised).ids.tolist()
    assert ids.min() > 1


def test_tokens_have_source_offsets_and_no_special_tokens():
    tokenizer = build_vocabulary(TEXTS, None, seed=0).tokenizer
    text = "😀 İt  isn’t [PAD]"
    tokens = tokenizer.encode(text)
    pieces = [text[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]
    assert pieces == ["😀", "İt", "is", "n’t", "[", "PAD", "]"]
    assert set(tokens.ids) == {1}
    assert len(tokenizer.prefix) == len(tokenizer.suffix) == 0


def test_words_unseen_in_training_keep_their_vectors(glove_path):
    vocabulary = build_vocabulary(TEXTS, glove_path, seed=0)
    assert embed_text(vocabulary, "the SOUP superb dire qwerty") == [
        [1, 2],
        [3, 4],
        [5, 6],
        [0.5, 0.25],
        [0, 0],
    ]
    assert vocabulary.tokenizer.encode("zorbly").ids[0] < vocabulary.seen_word_count
    assert vocabulary.tokenizer.encode("superb").ids[0] >= vocabulary.seen_word_count
    assert (
        len(vocabulary.vectors)
        == vocabulary.tokenizer.backend.get_vocab_size()
        == vocabulary.seen_word_count + 2
    )
    assert vocabulary.source == "glove.txt"


def test_vocabulary_texts_restrict_unseen_words(glove_path):
    vocabulary = build_vocabulary(TEXTS, glove_path, seed=0, vocabulary_texts=["Dire."])
    assert embed_text(vocabulary, "dire superb") == [[0.5, 0.25], [0, 0]]


@pytest.mark.parametrize("vocabulary_texts", [None, []])
@pytest.mark.parametrize("tune", [False, True])
def test_pretrained_vectors_are_trained_only_on_request(glove_path, vocabulary_texts, tune):
    vocabulary = build_vocabulary(TEXTS, glove_path, seed=0, vocabulary_texts=vocabulary_texts)
    embedding = WordEmbedding(
        vocabulary.vectors, vocabulary.seen_word_count, WordConfig(tune_vectors=tune)
    )
    assert embedding.seen.requires_grad == tune


def test_random_vectors_are_trained_including_unknown_token(caplog):
    with caplog.at_level(logging.INFO, "regard"):
        vocabulary = build_vocabulary(TEXTS, None, dimensions=4, seed=0)
    assert "learned" in caplog.text
    embedding = WordEmbedding(
        vocabulary.vectors, vocabulary.seen_word_count, WordConfig(tune_vectors=False)
    )
    torch.manual_seed(0)
    embedding(torch.arange(2, vocabulary.seen_word_count).repeat(20)).sum().backward()
    assert embedding.seen.grad[1:].all()


def test_seed_determines_random_vectors():
    first, repeated, other = (
        build_vocabulary(TEXTS, None, seed=seed).vectors for seed in (1, 1, 2)
    )
    assert np.array_equal(first, repeated)
    assert not np.array_equal(first, other)


def test_vectors_without_any_training_word_are_rejected(glove_path):
    with pytest.raises(InputError, match="No word of the training data"):
        build_vocabulary(["Die Suppe"], glove_path, seed=0)
