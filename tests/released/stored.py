"""The inputs behind the samples in `tests/samples/release-0.1`. A change here orphans them."""

import runpy
import sys
from itertools import product
from pathlib import Path
from unittest import mock

SAMPLES = Path(__file__).resolve().parents[1] / "samples"
RELEASE = SAMPLES / "release-0.1"

ENCODER = SAMPLES / "model-v1-regard"
NETWORK = SAMPLES / "model-v1-tan"
LINEAR = SAMPLES / "model-v1-target-dep"

TEXT = "The soup was great, the bread was poor."
PROSE = [
    (TEXT, ["soup", "bread"]),
    ("The room was wonderful. The staff was terrible! Was the room good?", ["room", "staff"]),
    ("It's a lovely, well-kept door, but the wine list wasn't great at 4.50.", ["wine list"]),
    ('Dr. Lee said: "The café’s music is dreadful" (and the screen is superb).', ["music"]),
    ("The wine was awful. " * 40 + "The door was great. " + "The soup was poor. " * 40, ["door"]),
]

JOURNALS = {
    "column": [],
    "targets": ["-t", "soup", "bread", "--min-confidence", "0.7"],
    "watchlist": ["--watchlist", "names.txt", "--verbatim"],
}
EPOCHS = 6
CHECKPOINTS = {
    "fresh": {
        "arch": "tan-fm",
        "vectors": "vectors.txt",
        "settings": {
            "hidden": 4,
            "attention_size": 4,
            "rank": 2,
            "learning_rate": 0.1,
            "batch_size": 2,
        },
    },
    "further": {"from_model": ENCODER, "settings": {"learning_rate": 0.03, "batch_size": 4}},
}


def command(*arguments):
    """Run `python -m regard` in this process, and return its exit status."""
    with mock.patch.object(sys, "argv", ["regard", *map(str, arguments)]):
        try:
            runpy.run_module("regard", run_name="__main__")
        except SystemExit as stop:
            return stop.code or 0
    return 0


def answers(model):
    """The mentions in plain prose, and those that the model finds there."""
    calls = PROSE + ([(text, None) for text, _ in PROSE[:2]] if model.finds_targets else [])
    return [
        [x.text, x.start, x.end, [round(p, 5) for p in x.probabilities.values()]]
        for text, targets in calls
        for x in model.predict(text, targets)
    ]


def write_inputs():
    """Write the files that the stored runs read into the working directory."""
    things = ["soup", "bread", "room", "wine"]
    words = {"good": "positive", "bad": "negative", "great": "positive", "poor": "negative"}
    pairs = list(product(things, words))
    labelled = [f"The {x} was {word}.,{x},{words[word]}" for x, word in pairs]
    # One wrong label keeps calibration from pushing every probability to 0 or 1.
    dev = [f"The door was {word}.,door,{label}" for word, label in words.items()]
    dev.append("The staff was good.,staff,negative")
    # More rows than the journal saves at once.
    many = [f"The {x} was {word}.,{x}" for x, word in pairs] * 65
    vectors = [
        " ".join([word, *(str((row * 7 + column * 3) % 11 / 5 - 1) for column in range(4))])
        for row, word in enumerate([*things, *words, "the", "was", "door"])
    ]
    files = {
        "labelled.csv": ["text,target,label", *labelled],
        "dev.csv": ["text,target,label", *dev],
        "many.csv": ["text,target", *many],
        "reviews.csv": [
            "date,product,status,review",
            f'2025-01-05,lunch,open,"{TEXT}"',
            "2025-02-06,lunch,open,=The soup was terrible.",
            "2025-03-07,dinner,closed,The bread was good.",
            "2025-03-08,dinner,closed,",
        ],
        "names.txt": ["Food: soup, bread", "Wine (case-sensitive)"],
        "vectors.txt": vectors,
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


def analysis(journal):
    """The command that left this journal."""
    return ["analyze", "many.csv", "-o", "out.csv", "--model", ENCODER, *JOURNALS[journal]]


def training(checkpoint):
    """The arguments of the `regard.train` call that left this checkpoint."""
    shared = {"files": "labelled.csv", "output": "mine", "dev": "dev.csv", "epochs": EPOCHS}
    return shared | CHECKPOINTS[checkpoint]
