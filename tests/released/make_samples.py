"""How `tests/samples/release-0.1` was made. Only the release's own code may make it again.

PYTHONPATH=RELEASE/src:tests python -m released.make_samples
"""

import gzip
import json
import logging
import pickle
import shutil
import signal
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

import spacy
from released import stored
from released.stored import ENCODER, LINEAR, NETWORK, RELEASE, TEXT, command

import regard


def make_checkpoint(name):
    """Press Ctrl-C before the last epoch, and return the answers of an unbroken run."""

    def interrupt(record):
        if record.getMessage().startswith(f"Epoch {stored.EPOCHS - 1}:"):
            signal.raise_signal(signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    log = logging.getLogger("regard")
    log.setLevel(logging.INFO)
    log.addFilter(interrupt)
    with suppress(KeyboardInterrupt):
        regard.train(**stored.training(name))
    log.removeFilter(interrupt)
    shutil.move("mine.checkpoint", RELEASE / f"{name}.checkpoint")
    model = regard.train(**stored.training(name))
    # With the best weights in the checkpoint, the answers do not hang on torch's random numbers.
    training = json.loads(Path("mine/manifest.json").read_bytes())["training"]
    assert training["best_epoch"] < training["epochs_run"]
    return stored.answers(model)


def make_journal(name):
    """Press Ctrl-C while the second block of rows is judged."""
    calls = [regard.load(ENCODER).predict_many, mock.Mock(side_effect=KeyboardInterrupt)]
    with mock.patch.object(regard.Model, "predict_many", lambda _, *x: calls.pop(0)(*x)):
        assert command(*stored.analysis(name)) == 130
    journal = Path(".out.csv.unfinished/journal.jsonl").read_bytes()
    (RELEASE / f"journal-{name}.jsonl.gz").write_bytes(gzip.compress(journal, mtime=0))


def make_tables():
    for extension in ("csv", "xlsx", "parquet", "jsonl"):
        flags = ["-t", "soup", "bread", "--min-confidence", 0.7, "--model", ENCODER]
        output = RELEASE / f"results.{extension}"
        assert command("analyze", "reviews.csv", "-o", output, *flags) == 0
    for extension in ("csv", "xlsx"):
        assert command("review", RELEASE / "results.csv", "-o", RELEASE / f"sheet.{extension}") == 0


def make_pickles():
    """A model pickles as its absolute path, which is made relative here."""
    mentions = regard.load(ENCODER).predict(TEXT, ["soup", "wine"])
    (RELEASE / "mentions.pickle").write_bytes(pickle.dumps(mentions))
    for name, folder, base in [
        ("model", ENCODER, ENCODER.parent),
        ("bundled", None, Path(regard.__file__).parents[1]),
    ]:
        model = regard.load(folder, threads=1)
        model._folder = model.path.relative_to(base)
        (RELEASE / f"{name}.pickle").write_bytes(pickle.dumps(model))


def make_pipeline():
    shutil.copytree(LINEAR, "own")
    nlp = spacy.blank("xx")
    nlp.tokenizer = spacy.tokenizer.Tokenizer(nlp.vocab)
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": "FOOD", "pattern": word} for word in ("soup", "bread")]
    )
    nlp.add_pipe("regard", config={"model": "own", "threads": 1})
    nlp.to_disk(RELEASE / "pipeline")


if __name__ == "__main__":
    RELEASE.mkdir()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        stored.write_inputs()
        answers = {x.name: stored.answers(regard.load(x)) for x in (ENCODER, NETWORK, LINEAR)}
        answers |= {name: make_checkpoint(name) for name in stored.CHECKPOINTS}
        for journal in stored.JOURNALS:
            make_journal(journal)
        make_tables()
        make_pickles()
        make_pipeline()
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(x)}" for key, x in answers.items())
    (RELEASE / "answers.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
