import csv
from itertools import product

import pytest

TARGETS = ["soup", "bread", "room", "screen", "wine list", "staff", "garden", "battery"]
OPINION_WORDS = {
    "positive": ["great", "lovely", "superb"],
    "negative": ["awful", "dreadful", "poor"],
    "neutral": ["there", "included", "nearby"],
}


def generate_examples():
    """Yield (text, target, label) tuples."""
    for target, (label, words) in product(TARGETS, OPINION_WORDS.items()):
        for word in words:
            yield f"The {target} was {word} .", target, label


@pytest.fixture(scope="session")
def parser_directory(tmp_path_factory):
    """A real spaCy pipeline, trained quickly on a single sentence pattern."""
    import spacy
    from spacy.tokens import Doc
    from spacy.training import Example

    spacy.util.fix_random_seed(0)
    nlp = spacy.blank("en")
    tok2vec = {
        "@architectures": "spacy.HashEmbedCNN.v2",
        **{"width": 16, "depth": 1, "embed_size": 200, "window_size": 1, "maxout_pieces": 2},
        **{"subword_features": True, "pretrained_vectors": None},
    }
    nlp.add_pipe("tagger", config={"model": {"tok2vec": tok2vec}})
    nlp.add_pipe("parser", config={"model": {"tok2vec": tok2vec}, "min_action_freq": 1})
    examples = []
    for text, target, _ in list(generate_examples())[::5]:
        words = text.replace(target, target.split()[-1]).split()
        gold = {
            "heads": [1, 2, 2, 2, 2],
            "deps": ["det", "nsubj", "ROOT", "acomp", "punct"],
            "tags": ["DT", "NN", "VBD", "JJ", "."],
        }
        examples.append(Example.from_dict(Doc(nlp.vocab, words), gold))
    optimizer = nlp.initialize(lambda: examples)
    optimizer.learn_rate = 0.02
    for _ in range(25):
        nlp.update(examples, sgd=optimizer)
    directory = tmp_path_factory.mktemp("parser")
    nlp.to_disk(directory)
    return directory


@pytest.fixture(scope="session")
def training_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("labelled") / "reviews.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "target", "label"), *generate_examples()])
    return path


@pytest.fixture(scope="session")
def vectors_file(tmp_path_factory):
    """Vectors with one dimension per label. "splendid" does not occur in the training data."""
    rows = {"positive": "1 0 0", "negative": "0 1 0", "neutral": "0 0 1"}
    lines = [f"{word} {rows[label]}" for label, words in OPINION_WORDS.items() for word in words]
    path = tmp_path_factory.mktemp("vectors") / "toy-vectors.txt"
    path.write_text("\n".join([*lines, "splendid 1 0 0", "the 0.1 0.1 0.1"]) + "\n")
    return path
