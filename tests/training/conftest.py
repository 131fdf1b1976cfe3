import csv
import itertools

import pytest

TARGETS = ["soup", "bread", "screen", "room", "music", "door", "wine", "staff"]
OPINION_WORDS = [
    ["bad", "poor", "terrible"],
    ["good", "great", "wonderful"],
    ["here", "there", "blue"],
]


@pytest.fixture
def write_training_file(tmp_path):
    """Returns a function that writes a small training CSV with the given label names."""

    def write_file(labels=("negative", "positive"), name="labelled.csv"):
        path = tmp_path / name
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["text", "target", "label"])
            for label, words in zip(labels, OPINION_WORDS, strict=False):
                for target, word in itertools.product(TARGETS, words):
                    writer.writerow([f"The {target} was {word}.", target, label])
        return path

    return write_file
