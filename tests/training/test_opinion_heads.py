import numpy as np
import pytest
import torch

from regard._core.types import SENTIMENTS, Annotation, Example, LabelledOpinion
from regard._inference.model_store import BUNDLED_DIRECTORY
from regard._inference.onnx_session import open_session
from regard._networks.base import BuildInputs
from regard._networks.regard_network import RegardConfig, RegardNetwork
from regard._networks.transformer import Encoder, EncoderConfig
from regard._text.tokenization import Tokenizer
from regard._training.items import UNLABELLED, AnnotationConvention, make_opinion_items
from regard._training.onnx_regard import read_regard_weights, write_regard_graphs

TEXT = "The pizza was tasty but too expensive"
TWO_OPINION_EXAMPLE = Example(
    TEXT,
    (Annotation(4, 9, None),),
    opinions=(
        LabelledOpinion((4, 9), (14, 19), "positive"),
        LabelledOpinion((4, 9), (24, 37), "negative"),
    ),
    label="mixed",
)


def make_example_items(example, convention):
    topics = [None] * len(example.opinions)
    return make_opinion_items(
        example, Tokenizer.load(BUNDLED_DIRECTORY), SENTIMENTS, None, convention, topics
    )


def test_target_with_two_opinions_is_linked_to_both_and_unlabelled():
    (item,) = make_example_items(TWO_OPINION_EXAMPLE, AnnotationConvention())
    assert item.window.targets == ((2, 3), (4, 6), (7, 9))
    assert (item.labels, item.text_label) == ((UNLABELLED, 2, 0), 3)
    assert [np.flatnonzero(row).tolist() for row in item.opinions.links] == [[4, 5, 7, 8], [2], [2]]
    assert item.opinions.bounds[:, 8].tolist() == [7, 8]


def test_other_boundary_convention_ignores_words_next_to_phrase():
    (item,) = make_example_items(TWO_OPINION_EXAMPLE, AnnotationConvention(bounds=False))
    assert np.flatnonzero(item.opinions.inside_weights).tolist() == [4, 7, 8]
    assert (item.opinions.bounds == UNLABELLED).all()


def test_windows_of_labelled_text_form_one_item():
    (item,) = make_example_items(
        Example("We came for a week in May. " * 12, (), label="neutral"), AnnotationConvention()
    )
    assert len(item.other_windows) == 11


def test_onnx_graphs_match_opinion_heads_and_restore_weights(tmp_path):
    torch.manual_seed(0)
    encoder = Encoder(EncoderConfig(50, 16, 1, 2, 32))
    network = RegardNetwork(RegardConfig(), BuildInputs(3, encoder=encoder, topic_width=8)).eval()
    torch.nn.init.normal_(network.opinions.bound_distances.weight)
    write_regard_graphs(network, tmp_path, int8=False)
    spans = {
        "owner": np.array([0, 1, 1]),
        "start": np.array([1, 2, 28]),
        "end": np.array([3, 3, 29]),
    }
    ids, lengths = torch.randint(50, (2, 30)), torch.tensor([30, 30])
    with torch.no_grad():
        batch = {"ids": ids, "lengths": lengths} | {
            name: torch.tensor(array) for name, array in spans.items()
        }
        heads, states = network.compute_outputs(batch).heads, encoder(ids, lengths).numpy()

    def run_graph(name, **inputs):
        return open_session(tmp_path / f"{name}.onnx").run(None, {"states": states} | inputs)

    _, views, distance = run_graph("head", **spans)
    actual = [
        *run_graph("phrases"),
        *run_graph("links", owner=spans["owner"], views=views, distance=distance),
    ]
    expected = [
        heads["inside"].sigmoid(),
        *(heads[name] for name in ("bounds", "text", "links", "topics")),
    ]
    for actual_output, expected_output in zip(actual, expected, strict=True):
        assert actual_output == pytest.approx(expected_output.numpy(), abs=1e-4)
    torch.testing.assert_close(
        read_regard_weights(tmp_path, opinions=True), dict(network.state_dict())
    )
