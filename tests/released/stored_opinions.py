"""The inputs behind `tests/samples/release-0.1-opinions`. A change here invalidates the samples."""

from itertools import product
from pathlib import Path

from released.stored import SAMPLES

RELEASE = SAMPLES / "release-0.1-opinions"
FROM_DEFAULT = RELEASE / "from-default"
FROM_MULTILINGUAL = RELEASE / "from-multilingual"

TOPICS = {"soup": "food", "bread": "food", "room": "housing", "door": "housing"}
LABELS = {"bad": "negative", "poor": "negative", "good": "positive", "great": "positive"}
TEXTS = ["The soup was great.", "The door was poor.", "La sopa estaba muy fría y era muy cara."]
EPOCH_COUNT = 4
JOURNAL_FLAGS = {
    "opinions": ["--opinions"],
    "topics": ["--topics", "topics.txt", "--ignore", "door", "--min-confidence", "0.7"],
    "columns": ["--text-column", "text", "--text-column", "target", "--find-targets", "--opinions"],
    "per-text": ["-t", "soups", "--variants", "--per-text"],
}


def write_inputs():
    """Write the files that the stored runs read, beside those of `stored.write_inputs`."""
    header = "text,target,phrase,label,topic,text_label"
    rows = [
        f"The {target} was {phrase}.,{target},{phrase},{label},{topic},{label}"
        for (target, topic), (phrase, label) in product(TOPICS.items(), LABELS.items())
    ]
    # One wrong label keeps calibration from pushing every probability to 0 or 1.
    noise = "Our room was good.,room,good,negative,housing,negative"
    files = {
        "opinions.csv": [header, *rows],
        "opinions-dev.csv": [header, *(row.replace("The", "My") for row in rows[::3]), noise],
        "topics.txt": ["meals: soup, bread", "rooms"],
        "feedback.csv": [
            "date,review",
            '2025-01-05,"The price is fair, but it keeps crashing."',
            "2025-02-06,=The soup was terrible.",
            "2025-03-07,La sopa estaba muy fría y el camarero fue muy grosero.",
            "2025-03-08,",
        ],
    }
    for name, lines in files.items():
        Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="\n")


def get_analysis_arguments(journal_name):
    flags = JOURNAL_FLAGS[journal_name]
    return ["analyze", "many.csv", "-o", "out.csv", "--model", FROM_DEFAULT, *flags]


def get_training_arguments(from_model, output="mine"):
    return {
        "files": "opinions.csv",
        "output": output,
        "dev": "opinions-dev.csv",
        "from_model": from_model,
        "epochs": EPOCH_COUNT,
        "settings": {"batch_size": 4},
    }


def extract_opinions(model):
    """Return each text's status, label and opinions, as JSON values."""
    return [
        [
            extraction.status,
            extraction.label,
            [[item.text, item.phrase, item.label, item.topic] for item in extraction.opinions],
        ]
        for extraction in model.extract_many(TEXTS)
    ]
