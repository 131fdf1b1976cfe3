import pytest

from regard._io.corpora.corpus import read_corpus


@pytest.fixture
def read_content(tmp_path, monkeypatch):
    """Write `content` to a file and read it as a corpus. The default name has no extension."""
    monkeypatch.chdir(tmp_path)

    def write_and_read(content, name="data", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(name, **options)

    return write_and_read


@pytest.fixture
def get_mentions():
    """Return the (mention, label) pairs of each example in a corpus."""
    return lambda corpus: [
        [
            (example.text[annotation.start : annotation.end], annotation.label)
            for annotation in example.annotations
        ]
        for example in corpus.examples
    ]
