"""The released names, keywords and fields. There may be more of each, but never fewer."""

import dataclasses
import inspect
from collections.abc import Iterator

import pytest
from released.stored import ENCODER, NETWORK, TEXT

import regard

MENTION = "target text start end label confidence probabilities status"
COLUMNS = "text_column target_column"
FRAME = dict.fromkeys(f"model {COLUMNS} targets watchlist min_confidence".split())
LABELLED = dict.fromkeys(f"sheet encoding {COLUMNS} label_column".split()) | {"find_targets": False}
TRAIN = dict.fromkeys(["arch", "dev", "vectors", "encoder", "from_model", "epochs", "settings"])
# Each function's positional parameters, and its defaults.
SIGNATURES = {
    "load": (["path"], {"path": None, "threads": None, "device": "cpu"}),
    "train": (["files", "output"], TRAIN | LABELLED | {"seed": 0}),
    "evaluate": (["files"], LABELLED | {"model": None}),
    "analyze_frame": (["frame"], FRAME),
    "analyze_spark": (["dataframe"], FRAME),
    "Model.predict": (["self", "text", "targets"], {"targets": None}),
    "Model.predict_many": (["self", "texts", "targets"], {"targets": None}),
}


def test_names():
    names = {"Mention", "Model", "RegardError", "__version__", *SIGNATURES}
    assert {name.partition(".")[0] for name in names} <= set(regard.__all__)
    assert isinstance(regard.__version__, str)


@pytest.mark.parametrize("name", SIGNATURES)
def test_keywords(name):
    positional, defaults = SIGNATURES[name]
    owner, _, function = name.rpartition(".")
    signature = inspect.signature(getattr(regard.Model if owner else regard, function))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(*positional)
    signature.bind(**dict.fromkeys([*positional, *defaults]))
    assert {key: signature.parameters[key].default for key in defaults} == defaults


def test_a_mention_is_frozen_and_has_its_fields_in_order():
    values = ["Soup", "soup", 4, 8, "good", 0.75, {"bad": 0.25, "good": 0.75}, "ok"]
    mention = regard.Mention(*values)
    assert [getattr(mention, name) for name in MENTION.split()] == values
    assert [mention.to_dict()[name] for name in MENTION.split()] == values
    assert mention in {regard.Mention(*values)}
    with pytest.raises(dataclasses.FrozenInstanceError):
        mention.label = "bad"


def test_a_model_describes_itself():
    model = regard.load(str(ENCODER), threads=1, device="cpu")
    assert (model.labels, model.path) == (("negative", "positive"), ENCODER)
    assert (model.finds_targets, regard.load(NETWORK).finds_targets) == (True, False)


def test_the_bundled_model_has_three_labels_and_finds_targets(model):
    assert (model.labels, model.finds_targets) == (("negative", "neutral", "positive"), True)
    (mention,) = model.predict(TEXT, ["soup"])
    assert tuple(mention.probabilities) == model.labels
    assert mention.confidence == mention.probabilities[mention.label]


@pytest.mark.parametrize(
    ("text", "target", "status"),
    [
        (TEXT, "SOUP", "ok"),
        (TEXT, (4, 8), "ok"),
        (TEXT, ("soup", 4, 8), "ok"),
        (TEXT, "sou", "not_found"),
        (None, "soup", "empty_text"),
        (TEXT, " ", "empty_target"),
        (TEXT, (4, 400), "bad_span"),
        (TEXT, ("bread", 4, 8), "bad_span"),
    ],
)
def test_targets_and_statuses(text, target, status):
    (item,) = regard.load(ENCODER).predict(text, [target])
    assert item.status == status
    if status == "ok":
        assert (item.text, item.start, item.end) == ("soup", 4, 8)
    else:
        assert {item.text, item.start, item.end, item.label, item.confidence} == {None}
        assert item.probabilities == {}


def test_predict_many_is_lazy_and_keeps_the_order():
    results = regard.load(ENCODER).predict_many(iter([TEXT] * 2), [["bread", "soup"], ["soup"]])
    assert isinstance(results, Iterator)
    assert [[item.text for item in some] for some in results] == [["bread", "soup"], ["soup"]]


def test_errors():
    with pytest.raises(regard.RegardError):
        regard.load("missing")
    for targets in (None, "soup"):
        with pytest.raises(regard.RegardError) as caught:
            regard.load(NETWORK).predict(TEXT, targets)
        assert isinstance(caught.value, ValueError)


def test_the_fields_of_an_evaluation():
    (result,) = regard.evaluate("labelled.csv", model=ENCODER, find_targets=True)
    fields, scores = result.to_dict(), "precision recall f1 support"
    whole = (
        "file accuracy macro_f1 accuracy_interval macro_f1_interval scored unlabelled skipped "
        "majority classes confusion calibration_error coverage finding"
    )
    for part, as_json, names in [
        (result, fields, whole),
        (result.majority, fields["majority"], "label accuracy macro_f1"),
        (result.classes["positive"], fields["classes"]["positive"], scores),
        (result.coverage[0], fields["coverage"][0], "min_confidence coverage accuracy"),
        (result.finding, fields["finding"], "texts found found_and_judged"),
        (result.finding.found, fields["finding"]["found"], scores),
    ]:
        assert [
            item for item in names.split() if not (hasattr(part, item) and item in as_json)
        ] == []
    assert sum(result.confusion["positive"].values()) == 8


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_gets_the_columns_of_the_command(library, table):
    frame = pytest.importorskip(library).read_csv("many.csv")[:2]
    result = regard.analyze_frame(frame, model=ENCODER, watchlist={"Food": ["soup"]})
    rows = table("analyze", "many.csv", "--watchlist", "names.txt", "--model", ENCODER)
    assert type(result) is type(frame)
    assert list(result.columns) == list(rows[0])
    assert list(result["regard_target"]) == ["Food", "Food"]
