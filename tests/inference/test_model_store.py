import json
import shutil
from pathlib import Path

import pytest

import regard
from regard._cli.main import main
from regard._inference.model_store import read_manifest, save_model

SAMPLES = Path(__file__).parents[1] / "samples"
EXPECTED_PROBABILITIES = json.loads((SAMPLES / "model-answers.json").read_text())


@pytest.fixture
def model_directory(tmp_path):
    return Path(shutil.copytree(SAMPLES / "model-v1-regard", tmp_path / "model"))


def edit_manifest(model_directory, **changes):
    path = model_directory / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", EXPECTED_PROBABILITIES)
def test_stored_models_give_their_pinned_probabilities(name):
    mentions = regard.load(SAMPLES / name).predict("Good soup, bad bread.", ["soup", "bread"])
    for mention, probabilities in zip(mentions, EXPECTED_PROBABILITIES[name], strict=True):
        assert mention.probabilities == pytest.approx(probabilities, abs=0.01)


def test_model_without_detection_requires_targets():
    with pytest.raises(regard.RegardError, match="needs targets"):
        regard.load(SAMPLES / "model-v1-tan").predict("Good soup.")


@pytest.mark.parametrize(
    ("corrupt_model", "expected_message"),
    [
        (shutil.rmtree, "does not exist"),
        (lambda path: (path / "manifest.json").unlink(), "has no manifest.json"),
        (lambda path: (path / "manifest.json").write_text("{"), "manifest.json cannot be read"),
        (lambda path: (path / "manifest.json").write_text("[]"), "not a Regard manifest"),
        (lambda path: (path / "head.onnx").unlink(), "head.onnx cannot be read"),
        (
            lambda path: (path / "encoder.onnx").write_bytes(b"version https"),
            "encoder.onnx is truncated",
        ),
        (lambda path: (path / "tokenizer.json").write_text("{}"), "tokenizer.json is truncated"),
        (lambda path: edit_manifest(path, version=99), "Upgrade Regard"),
        (lambda path: edit_manifest(path, runtime="os.path"), "Upgrade Regard"),
        (lambda path: edit_manifest(path, runtime="network"), "do not load"),
        (lambda path: edit_manifest(path, labels=["one"]), "two or more"),
        (lambda path: edit_manifest(path, labels=["a", "b", "c", "d"]), "4 labels"),
        (lambda path: edit_manifest(path, temperature="hot"), "cannot be read"),
        (lambda path: edit_manifest(path, files={"../other": ""}), "the model directory itself"),
    ],
)
def test_damaged_model_gives_one_error_line(
    model_directory, corrupt_model, expected_message, capfd
):
    corrupt_model(model_directory)
    assert main(["predict", "Good soup.", "-t", "soup", "--model", str(model_directory)]) == 2
    output, error = capfd.readouterr()
    assert (output, error.count("\n")) == ("", 1)
    assert expected_message in error
    assert str(model_directory) in error


def test_failed_write_preserves_the_old_model(model_directory):
    manifest = read_manifest(model_directory)

    def write_until_disk_full(staging_directory):
        (staging_directory / "encoder.onnx").write_bytes(b"half")
        raise OSError(28, "No space left on device")

    with pytest.raises(regard.RegardError, match="No space left"):
        save_model(model_directory, manifest, write_until_disk_full, "")
    assert read_manifest(model_directory) == manifest
    assert list(model_directory.parent.iterdir()) == [model_directory]


def test_replacing_a_model_preserves_unrelated_files(model_directory):
    (model_directory / "notes.txt").write_text("mine")
    save_model(
        model_directory,
        read_manifest(model_directory),
        lambda path: (path / "new.json").write_text("{}"),
        "",
    )
    names = {file.name for file in model_directory.iterdir()}
    assert names == {"manifest.json", "README.md", "new.json", "notes.txt"}
