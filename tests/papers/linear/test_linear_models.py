"""Tests of the four linear models through the public commands and functions."""

import json
import shutil
import subprocess
import sys

import pytest

import regard
from regard._cli.main import main
from regard._core.errors import InputError, MissingExtraError, ModelError
from regard._core.types import SENTIMENTS
from regard._io.corpora.corpus import read_corpus
from regard._papers.linear import contexts
from regard._papers.linear.architectures import get_linear_architectures

ARCHITECTURE_NAMES = sorted(get_linear_architectures())


@pytest.fixture(scope="module")
def model_directories(tmp_path_factory, training_file, parser_directory, vectors_file):
    """The directory of each model, moved after training, with the parser's directory deleted."""
    root = tmp_path_factory.mktemp("models")
    parser = shutil.copytree(parser_directory, root / "parser")
    for name in ARCHITECTURE_NAMES:
        flags = (
            ["--vectors", vectors_file] if name == "target-dep" else ["--set", f"parser={parser}"]
        )
        if name == "adarnn":
            flags += ["--set", "batch_size=8"]
        command = ["train", training_file, "-o", root / "first", "--arch", name, *flags]
        assert main([str(argument) for argument in command]) == 0
        (root / "first").rename(root / name)
    shutil.rmtree(parser)
    return {name: root / name for name in ARCHITECTURE_NAMES}


@pytest.fixture(scope="module", params=ARCHITECTURE_NAMES)
def trained_model(request, model_directories):
    return regard.load(model_directories[request.param])


def test_model_fits_training_data(trained_model, training_file, capsys):
    assert main(["evaluate", str(training_file), "--model", str(trained_model.path), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["accuracy"] > 0.95


def test_model_directory_contains_no_local_path(trained_model):
    for name in ("manifest.json", "README.md"):
        assert str(trained_model.path.parent) not in (trained_model.path / name).read_text()


def test_batched_predictions_equal_single_predictions(trained_model):
    texts = ["The soup was great .", "soup", "Soup? Well, the soup, as I said, was poor, sadly."]
    batched = list(trained_model.predict_many(texts, [["soup"]] * 3))
    assert [len(mentions) for mentions in batched] == [1, 1, 2]
    assert batched == [trained_model.predict(text, ["soup"]) for text in texts]


def test_a_mention_in_a_long_text_keeps_its_context(trained_model):
    filler = " ".join(["and"] * 400)
    text = f"The soup was great . {filler} . The room was awful ."
    assert [mention.label for mention in trained_model.predict(text, ["soup", "room"])] == [
        "positive",
        "negative",
    ]


@pytest.mark.parametrize(
    ("text", "span"),
    [
        ("😍 so\u200dup \ud83d", (2, 7)),
        ("unsoupy", (2, 6)),
        ("a" * 50_000, (0, 50_000)),
        ("great " * 400, (0, 2399)),
    ],
    ids=["odd characters", "inside a word", "one huge word", "a huge target"],
)
def test_edge_case_inputs_yield_probabilities(trained_model, text, span):
    (mention,) = trained_model.predict(text, [span])
    assert sum(mention.probabilities.values()) == pytest.approx(1)


def test_a_word_unseen_in_training_keeps_its_vector(model_directories):
    model = regard.load(model_directories["target-dep"])
    assert model.predict("The soup was splendid .", ["soup"])[0].label == "positive"


@pytest.mark.parametrize(("name", "absent"), [("target-dep", ["spacy"]), ("adarnn", [])])
def test_predicting_needs_no_training_library(model_directories, name, absent):
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({['torch', 'sklearn', 'scipy', *absent]}));"
        "import regard;"
        "print(regard.load(sys.argv[1]).predict('The soup was awful .', ['soup'])[0].label)"
    )
    command = [sys.executable, "-c", program, model_directories[name]]
    assert subprocess.check_output(command, text=True) == "negative\n"


@pytest.mark.parametrize(("name", "settings"), [("svm-dep", {}), ("adarnn", {"comb": False})])
def test_training_with_two_custom_labels(name, settings, training_file, parser_directory, tmp_path):
    rows = [row for row in training_file.read_text().splitlines() if not row.endswith("neutral")]
    data = tmp_path / "own.csv"
    data.write_text("\n".join(rows).replace("positive", "keep").replace("negative", "drop"))
    settings = {"parser": parser_directory, **settings, **({"batch_size": 4} if settings else {})}
    model = regard.train(data, tmp_path / "model", arch=name, settings=settings)
    predictions = model.predict_many(
        ["The room was poor .", "The room was lovely ."], [["room"]] * 2
    )
    assert [mention.label for (mention,) in predictions] == ["drop", "keep"]


def test_model_card_names_lexicon(model_directories, training_file, vectors_file, tmp_path):
    assert (
        "induced from the training data" in (model_directories["svm-dep"] / "README.md").read_text()
    )
    lexicon = tmp_path / "mine.tsv"
    lexicon.write_text("great\t1\nawful\t-1\n")
    settings = {"lexicons": lexicon}
    regard.train(
        training_file, tmp_path / "m", arch="target-dep", vectors=vectors_file, settings=settings
    )
    assert "toy-vectors.txt; mine.tsv" in (tmp_path / "m" / "README.md").read_text()


def test_adarnn_trains_for_its_set_epochs_without_validation_data(training_file, parser_directory):
    examples = read_corpus(training_file).examples
    settings = {"parser": parser_directory, "epochs": 3, "patience": 1, "c": 0.5}
    manifest, _ = get_linear_architectures()["adarnn"].fit(
        examples, None, SENTIMENTS, vectors=None, seed=1, overrides=settings
    )
    assert (manifest.training["best_epoch"], manifest.training["c"]) == (3, 0.5)


def test_missing_parser_error_gives_install_command(training_file, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(contexts, "list_installed_pipelines", list)
    assert main(["train", str(training_file), "-o", str(tmp_path / "m"), "--arch", "adarnn"]) == 2
    assert "spacy download en_core_web_lg" in capsys.readouterr().err
    assert not (tmp_path / "m").exists()


def test_pipeline_without_parser_is_rejected(tmp_path):
    import spacy

    with pytest.raises(InputError, match="Cannot load"):
        contexts.open_parser(str(tmp_path))
    spacy.blank("en").to_disk(tmp_path)
    with pytest.raises(InputError, match="has no parser"):
        contexts.open_parser(str(tmp_path))


def test_a_named_pipeline_must_be_installed_to_predict(tmp_path):
    with pytest.raises(ModelError, match="spacy download xx_absent"):
        contexts.load_saved_parser(tmp_path, {"name": "spaCy xx_absent 1", "package": "xx_absent"})


def test_loading_without_spacy_names_the_extra(model_directories, monkeypatch):
    monkeypatch.setitem(sys.modules, "spacy", None)
    with pytest.raises(MissingExtraError, match=r"\[parse\]"):
        regard.load(model_directories["svm-dep"])


@pytest.mark.parametrize("setting", ["c=-1", "c=nan", "comb=maybe", "epochs=0", "dropout=0.1"])
def test_invalid_setting_error_names_setting(setting, training_file, tmp_path, capsys):
    command = ["train", str(training_file), "-o", str(tmp_path / "m"), "--arch", "adarnn"]
    assert main([*command, "--set", setting]) == 2
    assert setting.partition("=")[0] in capsys.readouterr().err.splitlines()[-1]


def test_version_1_model_directory_loads(request):
    model = regard.load(request.config.rootpath / "tests/samples/model-v1-target-dep")
    predictions = model.predict_many(
        ["The soup was poor .", "The soup was great ."], [["soup"]] * 2
    )
    assert [mention.label for (mention,) in predictions] == ["negative", "positive"]
