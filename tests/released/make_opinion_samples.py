"""How `tests/samples/release-0.1-opinions` was made. It runs only on the code of commit c4f7840.

PYTHONPATH=COPY:COPY/src:COPY/models/multilingual:tests python -P -m released.make_opinion_samples

COPY is a disposable checkout of that commit. A model that is trained from a shipped one has over
50 MB, so this script replaces the two in COPY with tiny ones from the same recipe. The result
tables and review sheets are written before that, with the real models.
"""

import gzip
import json
import logging
import shutil
import signal
import tempfile
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from unittest import mock

import torch
import transformers
from released import stored, stored_opinions
from released.stored_opinions import FROM_DEFAULT, FROM_MULTILINGUAL, RELEASE

import regard
from recipe.config import HERE, read_recipe
from recipe.data import Part
from recipe.export import Export
from recipe.student import train_student
from regard._core.types import Annotation, Example, LabelledOpinion
from regard._tasks.analyze.journal import Journal


def make_tables():
    for extension in ("csv", "xlsx", "parquet", "jsonl"):
        output = RELEASE / f"results.{extension}"
        assert stored.command("analyze", "feedback.csv", "--opinions", "-o", output) == 0
    for extension in ("csv", "xlsx"):
        output = RELEASE / f"sheet.{extension}"
        assert stored.command("review", RELEASE / "results.csv", "-o", output) == 0


def make_encoder():
    letters = "abcdefghijklmnopqrstuvwxyz"
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "?", "the", "my", "our", "was"]
    words += [*stored_opinions.TOPICS, *stored_opinions.LABELS, "food", "housing", *letters]
    words += [f"##{letter}" for letter in letters]
    torch.manual_seed(0)
    config = transformers.BertConfig(
        vocab_size=len(words),
        hidden_size=16,
        num_hidden_layers=2,
        num_attention_heads=2,
        intermediate_size=32,
        initializer_range=0.1,
    )
    transformers.BertModel(config).save_pretrained("encoder")
    vocabulary = {word: index for index, word in enumerate(words)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained("encoder")


def create_example(target, phrase):
    text, label = f"The {target} was {phrase}.", stored_opinions.LABELS[phrase]
    target_span, phrase_span = (4, 4 + len(target)), (text.index(phrase), len(text) - 1)
    opinion = LabelledOpinion(target_span, phrase_span, label, stored_opinions.TOPICS[target])
    return Example(text, (Annotation(*target_span, label),), "", True, (opinion,), label)


def replace_shipped_model(name):
    recipe = read_recipe(HERE / f"{name}.toml")
    rates = {"learning_rate": 1e-2, "encoder_rate": 3e-3, "frozen_layers": None}
    settings = replace(recipe.settings, epochs=1, batch_size=8, **rates)
    encoders = {"encoder": "encoder", "topic_encoder": "encoder"}
    recipe = replace(recipe, layers=2, inner=24, settings=settings, **encoders)
    examples = [
        create_example(target, phrase)
        for target in stored_opinions.TOPICS
        for phrase in stored_opinions.LABELS
    ]
    corpus = replace(read_recipe(HERE / "english.toml").corpora[0], passes=150, joined=0.0)
    work_directory = Path(f"work-{name}")
    learner, _ = train_student(
        recipe, {"ours": Part(corpus, examples, examples, [])}, work_directory
    )
    export = Export(learner, recipe, work_directory)
    export.write(HERE.parent / recipe.output, export.manifest)


def make_checkpoint():
    """Interrupt training before its last epoch, and return the opinions of a complete run."""

    def interrupt_training(record):
        if record.getMessage().startswith(f"Epoch {stored_opinions.EPOCH_COUNT - 1}:"):
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    log = logging.getLogger("regard")
    log.setLevel(logging.INFO)
    log.addFilter(interrupt_training)
    with suppress(KeyboardInterrupt):
        regard.train(**stored_opinions.get_training_arguments(FROM_DEFAULT))
    log.removeFilter(interrupt_training)
    shutil.move("mine.checkpoint", RELEASE / "opinions.checkpoint")
    return stored_opinions.extract_opinions(
        regard.train(**stored_opinions.get_training_arguments(FROM_DEFAULT))
    )


def make_journal(name):
    """Interrupt the analysis after its first block of rows."""
    record = Journal.record

    def record_and_interrupt(*arguments):
        record(*arguments)
        raise KeyboardInterrupt

    with mock.patch.object(Journal, "record", record_and_interrupt):
        assert stored.command(*stored_opinions.get_analysis_arguments(name)) == 130
    journal = Path(".out.csv.unfinished/journal.jsonl").read_bytes()
    (RELEASE / f"journal-{name}.jsonl.gz").write_bytes(gzip.compress(journal, mtime=0))


if __name__ == "__main__":
    RELEASE.mkdir()
    with tempfile.TemporaryDirectory() as working_directory, chdir(working_directory):
        stored.write_inputs()
        stored_opinions.write_inputs()
        make_tables()
        make_encoder()
        replace_shipped_model("english")
        replace_shipped_model("multilingual")
        expected = {}
        for start, output in (("default", FROM_DEFAULT), ("multilingual", FROM_MULTILINGUAL)):
            model = regard.train(**stored_opinions.get_training_arguments(start, output))
            expected[output.name] = stored_opinions.extract_opinions(model)
        expected["checkpoint"] = make_checkpoint()
        for journal_name in stored_opinions.JOURNAL_FLAGS:
            make_journal(journal_name)
    (RELEASE / "expected.json").write_text(json.dumps(expected) + "\n", encoding="utf-8")
