"""Tests every network through the public functions: train, save, move, load and predict.

An ONNX export takes seconds, so the export is checked during training instead of being repeated.
"""

import csv
import warnings

import numpy as np
import onnx
import pytest
import torch

import regard
from regard._core.types import Annotation, Example
from regard._inference.network_runtime import NETWORK_FILE
from regard._inference.onnx_session import open_session
from regard._papers.networks.registry import get_network_architectures
from regard._text.windows import INPUT_NAMES, make_batch
from regard._training.forward import predict_items
from regard._training.items import make_items
from regard._training.onnx_traced import read_traced_weights, write_traced_graph
from regard._training.trainable import load_for_training

TARGETS = ["soup", "bread", "room", "desk", "lamp", "green tea"]
OPINION_WORDS = {"up": ["good", "great", "nice"], "down": ["bad", "poor", "awful"]}


@pytest.fixture
def training_file(tmp_path):
    rows = [
        (f"The {target} was {word}.", target, label)
        for target in TARGETS
        for label, words in OPINION_WORDS.items()
        for word in words
    ]
    with (tmp_path / "data.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "target", "label"), *rows])
    return tmp_path / "data.csv"


@pytest.fixture
def vectors_file(tmp_path):
    """Vectors whose first dimension is the polarity. "superb" and "dire" are not in the training
    data.
    """
    polarity = dict.fromkeys(["the", "was", ".", *" ".join(TARGETS).split()], 0)
    polarity |= dict.fromkeys([*OPINION_WORDS["up"], "superb"], 2)
    polarity |= dict.fromkeys([*OPINION_WORDS["down"], "dire"], -2)
    rng = np.random.default_rng(0)
    lines = [
        " ".join(map(str, [word, value, *rng.normal(0, 0.2, 5)]))
        for word, value in polarity.items()
    ]
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    return tmp_path / "vectors.txt"


def assert_graph_matches_network(directory, network, windows):
    path = directory / NETWORK_FILE
    assert b".py" not in path.read_bytes()
    graph = onnx.load(path).graph
    assert not any(node.metadata_props for node in graph.node)
    # ONNX Runtime would run these operators on the weights in every call.
    assert not {"Loop", "SplitToSequence"} & {node.op_type for node in graph.node}
    session = open_session(path)
    assert [port.name for port in session.get_inputs()] == list(INPUT_NAMES)
    assert session.get_inputs()[0].shape == ["windows", "tokens"]
    assert [(port.name, port.shape) for port in session.get_outputs()] == [
        ("logits", ["targets", len(OPINION_WORDS)])
    ]
    for batch in map(make_batch, [windows, *([window] for window in windows)]):
        (logits,) = session.run(["logits"], batch)
        expected = network(**{key: torch.from_numpy(array) for key, array in batch.items()})
        np.testing.assert_allclose(logits, expected.detach(), atol=1e-4)
    torch.testing.assert_close(
        read_traced_weights(directory), dict(network.state_dict()), atol=0, rtol=0
    )


@pytest.fixture
def exported_networks(monkeypatch, capfd):
    """The networks that training traces. Each export must be free of warnings and output."""
    networks = []

    def perturb_and_export(network, directory):
        torch.manual_seed(0)
        with torch.no_grad():
            for weight in network.parameters():
                weight += 0.2 * torch.randn_like(weight)  # Near-zero biases would hide errors.
        capfd.readouterr()
        with warnings.catch_warnings(action="error"):
            write_traced_graph(network, directory)
        assert capfd.readouterr() == ("", "")
        networks.append(network)

    monkeypatch.setattr("regard._training.trainable.write_traced_graph", perturb_and_export)
    return networks


@pytest.mark.parametrize("name", get_network_architectures())
def test_network_trains_exports_loads_and_predicts(
    name,
    training_file,
    vectors_file,
    get_tiny_settings,
    make_windows,
    exported_networks,
    tmp_path,
    request,
):
    uses_subwords = get_network_architectures()[name].token_unit == "subwords"
    regard.train(
        training_file,
        tmp_path / "model",
        arch=name,
        vectors=None if uses_subwords else vectors_file,
        encoder=request.getfixturevalue("tiny_encoder") if uses_subwords else None,
        epochs=1,
        settings=get_tiny_settings(name),
    )
    training_file.unlink()
    vectors_file.unlink()
    directory = (tmp_path / "model").rename(tmp_path / "moved")
    for file in directory.iterdir():
        assert str(tmp_path.parent).encode() not in file.read_bytes()

    if name != "regard":  # Its graphs are not traced. See tests/networks.
        (network,) = exported_networks
        assert_graph_matches_network(directory, network, make_windows(name, vocabulary_size=20))

    text = "Zorbly, the green tea was superb!"
    model = regard.load(directory)
    (mention,) = model.predict(text, ["green tea"])
    assert (mention.status, mention.start, mention.end) == ("ok", 12, 21)

    trainable, manifest = load_for_training(directory)
    example = Example(text, (Annotation(12, 21, "up"),))
    items = make_items([example], trainable.tokenizer, model.labels, shared=False)
    (logits,) = predict_items(trainable.network, items).logits / manifest.temperature
    expected = dict(zip(model.labels, np.exp(logits - np.logaddexp.reduce(logits)), strict=True))
    assert mention.probabilities == pytest.approx(expected, abs=0.05 if name == "regard" else 1e-3)


@pytest.mark.parametrize("name", ["aen-glove", "tan-fm-pe"])
def test_pretrained_vectors_of_unseen_words_determine_predictions(
    name, training_file, vectors_file, get_tiny_settings, tmp_path
):
    fast_settings = {"learning_rate": 0.01, "batch_size": 8, "vector_dropout": 0.0}
    first = tmp_path / "first"
    regard.train(
        training_file,
        first,
        arch=name,
        vectors=vectors_file,
        epochs=8,
        settings=get_tiny_settings(name) | fast_settings,
    )
    regard.train(training_file, tmp_path / "further", from_model=first, epochs=1)
    for model in map(regard.load, (first, tmp_path / "further")):
        mentions = [
            model.predict(f"The soup was {word}.", ["soup"])[0] for word in ("superb", "dire")
        ]
        assert [mention.label for mention in mentions] == ["up", "down"]
