from collections import Counter

from recipe.our_labels import LABEL_DIRECTORY, read_jsonl
from regard._core.types import SENTIMENTS, TEXT_LABELS

FILES = {
    path.name.partition(".")[0]: list(read_jsonl(path))
    for path in LABEL_DIRECTORY.glob("*.jsonl.gz")
}
del FILES["twice"]
ROWS = [row for rows in FILES.values() for row in rows]


def test_public_texts_are_referenced_by_hash():
    assert all(("hash" in row) != ("text" in row) for row in ROWS)
    assert all("hash" in row for row in FILES["public"] + FILES["unsure"] + FILES["pool"])


def test_no_text_is_labelled_in_two_files():
    keys = [row.get("text") or (row["hash"], *row["span"]) for row in ROWS]
    assert len(set(keys)) == len(keys) >= 15_000
    assert len(FILES["validation"]) >= 1500


def test_every_opinion_span_is_within_its_text():
    for row in ROWS:
        length = len(row["text"]) if "text" in row else row["span"][1] - row["span"][0]
        assert row["label"] in TEXT_LABELS
        for target, phrase, label, topic in row["opinions"]:
            assert (target or phrase) and topic and label in SENTIMENTS
            assert all(0 <= start < end <= length for start, end in filter(None, (target, phrase)))


def test_each_language_has_700_training_texts():
    counts = Counter(row["language"] for row in FILES["languages"])
    assert len(counts) == 8 and min(counts.values()) >= 700
