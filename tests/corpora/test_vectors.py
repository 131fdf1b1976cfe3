import gzip
import json
import logging
import zipfile

import numpy as np
import pytest

from regard._core.errors import InputError
from regard._io.vectors import read_vectors

GLOVE = "the 0.5 -1.25 2.0\ncafé 1e-1 0.0 3.0\n2024 1.0 2.0 3.0\n"
EXPECTED = {"the": [0.5, -1.25, 2.0], "café": [0.1, 0.0, 3.0], "2024": [1.0, 2.0, 3.0]}


def write_and_read(tmp_path, content, **options):
    path = tmp_path / "vectors.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_vectors(path, **options)


def assert_rows(vectors, expected):
    assert list(vectors.rows) == list(expected)
    np.testing.assert_allclose(list(vectors.rows.values()), list(expected.values()), rtol=1e-6)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        "3 3\n" + GLOVE.replace("\n", " \n"),
        GLOVE.replace(" ", "\t"),
        "\n" + GLOVE.replace("\n", "\r\n\r\n"),
        GLOVE.rstrip(),
        ("3 3\n" + GLOVE).encode("utf-8-sig"),
        GLOVE.encode("utf-16"),
        gzip.compress(GLOVE.encode(), mtime=0),
    ],
    ids=["glove", "word2vec", "tabs", "blank lines", "no last newline", "bom", "utf-16", "gzip"],
)
def test_all_text_variants_yield_same_vectors(tmp_path, content):
    vectors = write_and_read(tmp_path, content)
    assert_rows(vectors, EXPECTED)
    assert (vectors.name, vectors.dimensions) == ("vectors.txt", 3)


def test_reads_and_logs_largest_zip_member(tmp_path, caplog):
    with zipfile.ZipFile(tmp_path / "glove.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("glove.1d.txt", "the 0.5\n")
        archive.writestr("glove/glove.3d.txt", GLOVE)
        archive.writestr("__MACOSX/._glove.3d.txt", "\0" * 500)
    with caplog.at_level(logging.INFO, "regard"):
        vectors = read_vectors(tmp_path / "glove.zip")
    assert_rows(vectors, EXPECTED)
    assert vectors.name == "glove.3d.txt"
    assert "glove.3d.txt" in caplog.text


def test_words_may_contain_spaces(tmp_path):
    words = ["new york", ". . .", "windows 7", "\u00a0", "\x85"]
    vectors = write_and_read(
        tmp_path, "".join(f"{word} 1.0 {index}.0\n" for index, word in enumerate(words))
    )
    assert_rows(vectors, {word: [1, index] for index, word in enumerate(words)})


def test_reads_required_words_beyond_limit_and_keeps_first_duplicate(tmp_path):
    content = "The 1.0\nthe 2.0\nof 3.0\nand 4.0\nrare 5.0\n"
    vectors = write_and_read(
        tmp_path,
        content,
        normalize_word=str.lower,
        required_words={"the", "rare"},
        max_extra_words=1,
    )
    assert_rows(vectors, {"the": [1], "of": [3], "rare": [5]})


def test_warns_if_file_is_shorter_than_declared(tmp_path, caplog):
    assert_rows(write_and_read(tmp_path, "9 3\n" + GLOVE), EXPECTED)
    assert "3 of the 9 words" in caplog.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + "short 1.0 2.0\n", "line 4: 2 numbers .* have 3"),
        (GLOVE + "long 1.0 2.0 3.0 4.0\n", "line 4: 4 numbers .* have 3"),
        ("a 1 2\nb 1 2 3\n", "line 2: 3 numbers .* have 2"),
        ("3 4\n" + GLOVE, "line 2: 3 numbers .* have 4"),
        (GLOVE + "bad 1.0 2,5 3.0\n", "line 4: '2,5' is not a number"),
        (GLOVE + "bad 1.0 nan 3.0\n", "line 4: 'nan' is not a number"),
        (GLOVE + "bad 1.0 1e9 3.0\n", "line 4: '1e9' is not a number between"),
        ("text,label\nGood food,positive\n", "line 1: 0 numbers"),
        ("", "holds no word vectors"),
        (b"1 2\nthe " + np.ones(2, np.float32).tobytes(), "binary file"),
        (gzip.compress(GLOVE.encode(), mtime=0)[:-12], "Cannot read"),
        (b"PK\x03\x04 cut short", "Cannot read"),
    ],
)
def test_invalid_file_error_names_location(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as error_info:
        write_and_read(tmp_path, content)
    assert "vectors.txt" in str(error_info.value)


def test_rejects_missing_path_and_directory_without_model(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_vectors(tmp_path / "absent.txt")
    with pytest.raises(InputError, match="no spaCy models"):
        read_vectors(tmp_path)


@pytest.fixture
def save_spacy_model(tmp_path):
    """Save a model with spaCy inside a package directory, and return the model directory."""
    spacy = pytest.importorskip("spacy")

    def save_model(rows):
        model_directory = tmp_path / "en_tiny" / "en_tiny-1.2.0"
        model_directory.mkdir(parents=True)
        vocab = spacy.vocab.Vocab()
        for word, vector in rows.items():
            vocab.set_vector(word, np.array(vector, np.float32))
        vocab.to_disk(model_directory / "vocab")
        meta = {"lang": "en", "name": "tiny", "version": "1.2.0"}
        (model_directory / "meta.json").write_text(json.dumps(meta))
        return model_directory

    return save_model


@pytest.mark.parametrize("count", [3, 300])
def test_reads_spacy_model_or_package_directory(save_spacy_model, count):
    rows = {"é" * (index % 2) + "w" * (index // 2 + 1): [index, -index] for index in range(count)}
    model_directory = save_spacy_model(rows)
    for path in (model_directory, model_directory.parent, model_directory / "vocab"):
        vectors = read_vectors(path)
        assert {word: row.tolist() for word, row in vectors.rows.items()} == rows
        assert vectors.name == "spaCy en_tiny 1.2.0"


def test_rejects_spacy_model_without_vectors(save_spacy_model):
    with pytest.raises(InputError, match="has no word vectors"):
        read_vectors(save_spacy_model({}))


@pytest.mark.parametrize("name", ["key2row", "vectors", "strings.json"])
def test_rejects_corrupt_spacy_model(save_spacy_model, name):
    model_directory = save_spacy_model(EXPECTED)
    file = model_directory / "vocab" / name
    file.write_bytes(file.read_bytes()[:-7])
    with pytest.raises(InputError, match="is damaged"):
        read_vectors(model_directory)
