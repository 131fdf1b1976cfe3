import pytest
from hypothesis import given
from hypothesis import strategies as st

from regard import RegardError
from regard._core.types import SENTIMENTS, Annotation, Example
from regard._io.corpora.labels import count_labels, map_to_model_labels, unify_labels
from regard._io.corpora.preparation import split_examples, validate_training_data
from regard._text.matching import get_sentence_key


def make_examples(label_names, name="train", text="tea number {}"):
    return [
        Example(text.format(line), (Annotation(0, 3, label),), f"{name}, line {line}")
        for line, label in enumerate(label_names, 1)
    ]


def get_labels(corpus):
    return [example.annotations[0].label for example in corpus]


@pytest.mark.parametrize(
    ("model", "input_labels", "expected"),
    [
        (SENTIMENTS, ["POS", "+1", "1.0", "Positive "], ["positive"] * 4),
        (SENTIMENTS, ["−1", "0", "neu", "conflict"], ["negative", "neutral", "neutral", None]),
        (["-1", "1"], ["positive", "-1.0"], ["1", "-1"]),
        (["Bad", "Good", "conflict"], ["good", "Conflict"], ["Good", "conflict"]),
        (["0", "1", "2"], ["2.0", "0"], ["2", "0"]),
    ],
)
def test_maps_label_aliases_to_model_labels(model, input_labels, expected):
    assert get_labels(map_to_model_labels(model, make_examples(input_labels))) == expected


@pytest.mark.parametrize(
    ("model", "label"), [(SENTIMENTS, "2"), (SENTIMENTS, "good"), (["0", "1", "2"], "positive")]
)
def test_unknown_label_error_names_location(model, label):
    with pytest.raises(RegardError, match=f"train, line 2: the label '{label}'"):
        map_to_model_labels(model, make_examples([model[0], label]))


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["-1", "0", "1"], ["negative", "neutral", "positive"]),
        (["0.0", "1"], ["negative", "positive"]),
    ],
)
def test_zero_is_negative_only_in_binary_labels(labels, expected):
    examples = map_to_model_labels(SENTIMENTS, make_examples(labels))
    assert [example.annotations[0].label for example in examples] == expected


def test_unify_labels_keeps_most_frequent_form():
    input_labels = ["good", "Good", "Good", "1.0", "1", "1", "POS"]
    assert get_labels(unify_labels(make_examples(input_labels))) == ["Good"] * 3 + ["1"] * 3 + [
        "POS"
    ]


@given(
    st.lists(st.tuples(st.integers(0, 12), st.booleans(), st.sampled_from(["a", "b", "c", None]))),
    st.floats(0, 1),
    st.integers(0, 5),
)
def test_split_is_a_partition_without_leakage(rows, fraction, seed):
    data = [
        Example(
            f"TEA {index} !" if is_uppercase else f"tea {index}",
            (Annotation(0, 3, label),),
            str(line),
        )
        for line, (index, is_uppercase, label) in enumerate(rows)
    ]
    train, held_out = split_examples(data, fraction, seed)
    assert sorted(train + held_out, key=lambda example: int(example.location)) == data
    assert {get_sentence_key(example.text) for example in train}.isdisjoint(
        get_sentence_key(example.text) for example in held_out
    )
    assert set(count_labels(train)) == set(count_labels(data))


def test_split_is_stratified_and_seeded():
    data = make_examples(["a"] * 160 + ["b"] * 30 + ["c"] * 10)
    assert count_labels(split_examples(data, 0.1, 1)[1]) == {"a": 16, "b": 3, "c": 1}
    assert (
        split_examples(data, 0.1, 1) == split_examples(data, 0.1, 1) != split_examples(data, 0.1, 2)
    )


VALID_EXAMPLES = make_examples(["good", "bad"] * 5)


def test_valid_data_has_no_warnings():
    assert (
        validate_training_data(VALID_EXAMPLES, make_examples(["good"], "dev", "tea, other {}"))
        == []
    )


@pytest.mark.parametrize(
    ("extra", "dev", "expected"),
    [
        (
            make_examples(["bad"], "more"),
            [],
            "more, line 1: 'tea' is bad here, but good at train, line 1",
        ),
        ([], make_examples(["good"], "dev", "Tea number {}!"), "is also at train, line 1"),
        (make_examples(["godo"], "more", "tea"), [], "more, line 1: 'godo' has only 1 of 11"),
        (make_examples(["Good"] * 5, "more", "tea"), [], "more, line 1: 'Good' and 'good'"),
    ],
)
def test_warnings_name_the_file_and_line(extra, dev, expected):
    [warning] = validate_training_data(VALID_EXAMPLES + extra, dev)
    assert expected in warning


def test_groups_many_problems_into_one_warning():
    data = make_examples(["good", "bad"] * 500)
    [warning] = validate_training_data(data, data)
    assert "(1,000)" in warning
    assert warning.endswith("and 995 more")


@pytest.mark.parametrize(
    ("train", "dev", "expected"),
    [
        ([None], [], "no labelled target"),
        (["good", "good"], [], "at least one other label"),
        (list(map(str, range(101))), [], "`label_column`"),
        (["good", "bad"], ["good", "meh"], "dev, line 2: the validation label 'meh'"),
    ],
)
def test_rejects_untrainable_data(train, dev, expected):
    with pytest.raises(RegardError, match=expected):
        validate_training_data(make_examples(train), make_examples(dev, "dev"))
