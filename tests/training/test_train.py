import json
import shutil
import socket
from pathlib import Path

import pytest

import regard
from regard._cli.main import main
from regard._inference.model_store import read_manifest

SAMPLES_DIRECTORY = Path(__file__).parents[1] / "samples"
FAST_SETTINGS = {"learning_rate": 0.01, "encoder_rate": 0.003, "batch_size": 8}


def predict_labels(model, *sentences):
    return [model.predict(text, [text.split()[1]])[0].label for text in sentences]


@pytest.mark.parametrize("names", [("-1", "1"), ("bad", "good", "mixed")])
def test_moved_model_directory_predicts_custom_labels(
    names, write_training_file, tiny_encoder, tmp_path, monkeypatch
):
    data, encoder = write_training_file(names), shutil.copytree(tiny_encoder, tmp_path / "encoder")
    model = regard.train(
        data, tmp_path / "mine", encoder=encoder, epochs=12, settings=FAST_SETTINGS
    )
    expected = model.predict("The soup was good.", ["soup"])

    moved = (tmp_path / "mine").rename(tmp_path / "moved")
    data.unlink()
    shutil.rmtree(encoder)
    monkeypatch.setattr(socket, "socket", None)
    model = regard.load(moved)
    assert model.labels == names
    assert model.predict("The soup was good.", ["soup"]) == expected
    assert predict_labels(model, "The wine was poor.", "The wine was great.") == list(names[:2])
    assert {path.suffix for path in moved.iterdir()} == {".json", ".onnx", ".md"}
    assert not any(str(tmp_path).encode() in path.read_bytes() for path in moved.iterdir())


def test_bundled_model_learns_new_labels_and_still_detects_targets(write_training_file, tmp_path):
    model = regard.train(write_training_file(("boo", "yay")), tmp_path / "mine", epochs=1)
    assert model.labels == ("boo", "yay")
    mentions = model.predict("The battery is excellent, but the keyboard feels flimsy.")
    assert [(mention.text, mention.label) for mention in mentions] == [
        ("battery", "yay"),
        ("keyboard", "boo"),
    ]


def test_from_option_keeps_labels_and_prints_scores_before_and_after(
    write_training_file, tmp_path, capsys
):
    base_model, data = SAMPLES_DIRECTORY / "model-v1-regard", write_training_file(("NEG", "+1"))
    assert main(["train", str(data), "--from", str(base_model), "-o", str(tmp_path / "mine")]) == 0
    assert regard.load(tmp_path / "mine").labels == ("negative", "positive")
    stdout = capsys.readouterr().out
    assert "before training" in stdout
    assert "this model" in stdout


@pytest.mark.parametrize("sample", ["model-v1-regard", "model-v1-tan"])
def test_fine_tuning_starts_from_stored_weights(sample, write_training_file, tmp_path):
    zero_rates = {"learning_rate": 0, "encoder_rate": 0}
    model = regard.train(
        write_training_file(),
        tmp_path / "mine",
        from_model=SAMPLES_DIRECTORY / sample,
        epochs=1,
        settings=zero_rates,
    )
    old_files, new_files = (
        read_manifest(directory).files for directory in (SAMPLES_DIRECTORY / sample, model.path)
    )
    assert old_files.keys() == new_files.keys()
    texts = "The soup was bad.", "The room was good.", "The door was poor.", "The wine was great."
    assert predict_labels(model, *texts) == predict_labels(
        regard.load(SAMPLES_DIRECTORY / sample), *texts
    )


def test_find_targets_trains_target_detection(write_training_file, tiny_encoder, tmp_path):
    options = {"encoder": tiny_encoder, "epochs": 12, "settings": FAST_SETTINGS}
    model = regard.train(write_training_file(), tmp_path / "mine", find_targets=True, **options)
    assert [(mention.text, mention.label) for mention in model.predict("The door was poor.")] == [
        ("door", "negative")
    ]


def test_seed_determines_model_files(write_training_file, tiny_encoder, tmp_path):
    def train_and_get_checksums(name, seed):
        options = {"encoder": tiny_encoder, "epochs": 1, "seed": seed}
        model = regard.train(write_training_file(), tmp_path / name, **options)
        return read_manifest(model.path).files

    first, repeated, other = map(train_and_get_checksums, "abc", (1, 1, 2), strict=True)
    assert first == repeated != other


def test_command_warns_about_invalid_rows_and_missing_vectors(
    write_training_file, tmp_path, capsys
):
    data = write_training_file()
    with data.open("a") as file:
        file.write("The soup was bad.,soup,positive\nNice view.,pool,positive\nOdd tea.,tea,rare\n")
    arguments = [
        "train",
        str(data),
        "--arch",
        "memnet",
        "--epochs",
        "1",
        "-o",
        str(tmp_path / "mine"),
    ]
    assert main(arguments) == 0
    stderr = capsys.readouterr().err
    assert all(f"labelled.csv, line {line}" in stderr for line in (50, 51, 52))
    assert "No word vectors were given, so they are learned from the training data" in stderr
    assert regard.load(tmp_path / "mine").predict("A zorbly soup", ["soup"])[0].status == "ok"
    assert json.loads((tmp_path / "mine" / "manifest.json").read_text())["version"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--arch", "tan-fm-p"], "Did you mean 'tan-fm-pe'"),
        (["--arch", "tan-fm", "--from", "default"], "Leave out --from"),
        (["--arch", "tan-fm", "--encoder", "bert"], "Leave out --encoder"),
        (["--arch", "tan-fm", "--find-targets"], "Only the regard architecture"),
        (["--arch", "tan-fm", "--vectors", "nowhere.txt"], "nowhere.txt"),
        (["--arch", "tan-fm", "--set", "colour=red"], "no setting 'colour'"),
        (["--arch", "tan-fm", "--set", "batch_size=many"], "a whole number"),
        (["--arch", "tan-fm", "--set", "batch_size=0"], "at least 1"),
        (["--encoder", "no/such-encoder"], "Cannot load the encoder"),
        (["--from", "nowhere"], "No model at nowhere"),
        (["--from", "default"], "line 26: the label 'yay'"),
        (["--dev", "nowhere.csv"], "nowhere.csv"),
        (["--seed", "-1"], "seed"),
    ],
)
def test_invalid_arguments_print_one_error_and_write_nothing(
    options, message, write_training_file, tmp_path, capsys
):
    data = write_training_file(("negative", "yay"))
    assert main(["train", str(data), "-o", str(tmp_path / "mine"), *options]) == 2
    errors = [
        line for line in capsys.readouterr().err.splitlines() if line.startswith("regard: error")
    ]
    assert len(errors) == 1
    assert message in errors[0]
    assert list(tmp_path.iterdir()) == [data]


def test_directory_with_other_files_is_not_overwritten(write_training_file, tmp_path):
    data = write_training_file()
    with pytest.raises(regard.RegardError, match="is not a Regard model"):
        regard.train(data, tmp_path)
    assert list(tmp_path.iterdir()) == [data]


def test_new_word_network_uses_normalization_version_2(write_training_file, tmp_path):
    model = regard.train(
        write_training_file(("boo", "yay")), tmp_path / "mine", arch="td-lstm", epochs=1
    )
    assert read_manifest(model.path).config["reading"] == 2
    plain, unnormalized = (
        model.predict(f"The soup was {word}.", ["soup"]) for word in ("good", "<b>goooood")
    )
    assert plain == unnormalized
