"""Run records, which contain no corpus text or paths, and their grouping into table cells."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regard._core.errors import InputError
from regard._core.files import atomic_write
from regard._core.metrics import FloatArray, IntArray, compute_accuracy, compute_macro_f1
from regard._core.types import SENTIMENTS, Example, deserialize, serialize, stored_as
from regard._papers.reproduce.standard_corpora import CORPORA
from regard._text.matching import get_sentence_key

FORMAT = "regard-run"
VERSION = 2
"""Version 1 lacks `fingerprint` and `retrained`."""


@stored_as(
    "Record",
    "model corpus seed settings files vectors fingerprint retrained sources chosen parameters"
    " cpu_seconds validation test test_by_epoch predicted gold target_words new_sentence "
    "attention",
)
@dataclass(frozen=True)
class RunRecord:
    """The configuration and results of one run.

    Scores are [accuracy, macro-F1] between 0 and 1. Digit strings have one digit per test target.
    """

    model: str
    corpus: str
    seed: int
    settings: dict[str, Any]
    files: dict[str, str]
    vectors: str | None
    fingerprint: dict[str, str] = field(default_factory=dict)
    """Digests of the split, the tokens and the lexicon files."""
    retrained: bool = False
    """Whether `test` is from a second training on the entire training file, with `chosen`."""
    sources: dict[str, str] = field(default_factory=dict)
    """The encoder, parser and lexicons, and the precision if it was not float32."""
    chosen: dict[str, float] = field(default_factory=dict)
    """The epoch and the SVM's C that were selected on the validation data."""
    parameters: int = 0
    """The number of trainable parameters, including word vectors."""
    cpu_seconds: float = 0.0
    validation: Sequence[float] = ()
    test: Sequence[float] = ()
    test_by_epoch: Sequence[Sequence[float]] = ()
    """The test scores after each epoch of the first training. They are not used for selection."""
    predicted: str = ""
    """0, 1 or 2 for negative, neutral or positive, in the test file's order."""
    gold: str = ""
    target_words: str = ""
    """The word count of each target, capped at 9."""
    new_sentence: str = ""
    """1 for each target whose sentence differs from that of the previous target."""
    attention: dict[str, list[list[float]]] = field(default_factory=dict)
    """TAN's weights on the sentences of the heat maps."""

    def list_differences(self, other: RunRecord) -> list[str]:
        """Name the fields and digests that differ, ignoring the seed and any missing digest."""
        names = "model", "settings", "files", "vectors", "retrained"
        differing_fields = [name for name in names if getattr(self, name) != getattr(other, name)]
        return differing_fields + [
            name
            for name, value in self.fingerprint.items()
            if other.fingerprint.get(name, value) != value
            and (name != "split" or self.seed == other.seed)
        ]


def compute_scores(gold: ArrayLike, predicted: ArrayLike) -> list[float]:
    values = compute_accuracy(gold, predicted), compute_macro_f1(gold, predicted, len(SENTIMENTS))
    return [round(score, 5) for score in values]


def encode_digits(values: ArrayLike) -> str:
    return "".join(map(str, np.asarray(values, np.int64).clip(0, 9)))


def decode_digits(text: str) -> IntArray:
    return np.frombuffer(text.encode(), np.uint8).astype(np.int64) - ord("0")


def get_gold_labels(examples: Sequence[Example]) -> list[int]:
    return [SENTIMENTS.index(example.annotations[0].label) for example in examples]


def build_test_fields(test: Sequence[Example], predicted: str) -> dict[str, Any]:
    """Return the `RunRecord` fields that describe the `predicted` labels of the `test` examples."""
    sentence_keys = [get_sentence_key(example.text) for example in test]
    targets = (
        example.text[example.annotations[0].start : example.annotations[0].end] for example in test
    )
    return {
        "test": compute_scores(get_gold_labels(test), decode_digits(predicted)),
        "predicted": predicted,
        "gold": encode_digits(get_gold_labels(test)),
        "target_words": encode_digits([len(target.split()) for target in targets]),
        "new_sentence": encode_digits(
            [
                index == 0 or key != sentence_keys[index - 1]
                for index, key in enumerate(sentence_keys)
            ]
        ),
    }


def write_record(path: Path, record: RunRecord) -> None:
    fields = {"format": FORMAT, "version": VERSION} | serialize(record)
    lines = ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items())
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def read_record(path: Path) -> RunRecord:
    try:
        fields = json.loads(path.read_bytes())
        if fields.pop("format") != FORMAT:
            raise ValueError("it is of another kind")
        version = fields.pop("version")
        if version <= VERSION:
            return deserialize(RunRecord, fields)
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise InputError(
            f"{path} is not the record of a run ({error!r:.100}). Remove it to run that again."
        ) from error
    raise InputError(f"{path} has format version {version}, which is too new. Upgrade Regard.")


RESAMPLE_COUNT = 2000
TARGET_LENGTH_BINS = {"1": (1, 1), "2": (2, 2), "3": (3, 3), "4 or more": (4, 9)}
"""Inclusive ranges of target word counts, by display name."""


class Cell:
    """The runs of one model on one corpus."""

    def __init__(self, runs: list[RunRecord]) -> None:
        self.runs = sorted(runs, key=lambda run: run.seed)
        self.first_run = self.runs[0]

    @property
    def has_mixed_settings(self) -> bool:
        return any(first.list_differences(second) for first, second in combinations(self.runs, 2))

    def get_length_mask(self, length_range: tuple[int, int]) -> FloatArray:
        """Return 1 for each target whose word count is in `length_range`, and 0 for the others."""
        lengths = decode_digits(self.first_run.target_words)
        return ((length_range[0] <= lengths) & (lengths <= length_range[1])).astype(np.float64)

    def bootstrap_accuracy(self, length_range: tuple[int, int] = (0, 9)) -> FloatArray:
        """Return the mean accuracy in per cent: the observed value, then one per resample.

        Both test sentences and runs are resampled. All models share the sentence resamples, so the
        difference between two cells is a paired bootstrap.
        """
        sample_counts, mask = (
            _resample_sentences(self.first_run.new_sentence),
            self.get_length_mask(length_range),
        )
        run_accuracies = (
            sample_counts
            @ (self._is_correct * mask).T
            / np.maximum(sample_counts @ mask, 1)[:, None]
        )
        seed = zlib.crc32(f"{self.first_run.model} {self.first_run.corpus}".encode())
        return np.asarray(
            100 * (run_accuracies * _draw_sample_counts(len(self.runs), seed)).mean(1)
        )

    @cached_property
    def _is_correct(self) -> FloatArray:
        return np.array(
            [decode_digits(run.predicted) == decode_digits(run.gold) for run in self.runs],
            np.float64,
        )


type Cells = dict[tuple[str, str], Cell]
"""Cells by architecture and corpus."""


def read_cells(results_directory: Path) -> Cells:
    paths = (
        path
        for corpus in CORPORA
        for path in sorted(results_directory.glob(f"{corpus}/[!.]*.json"))
    )
    return group_records(map(read_record, paths))


def group_records(records: Iterable[RunRecord]) -> Cells:
    groups: dict[tuple[str, str], list[RunRecord]] = defaultdict(list)
    for record in records:
        groups[record.model, record.corpus].append(record)
    return {key: Cell(runs) for key, runs in groups.items()}


def are_comparable(cells: Cells, corpus: str, *models: str) -> bool:
    """Return whether all `models` have runs on `corpus`, with identical test targets and order."""
    model_cells = [cells.get((model, corpus)) for model in models]
    test_sets = {(run.gold, run.new_sentence) for cell in model_cells if cell for run in cell.runs}
    return all(model_cells) and len(test_sets) == 1


@lru_cache(maxsize=len(CORPORA))
def _resample_sentences(new_sentence: str) -> FloatArray:
    sentence_indices = decode_digits(new_sentence).cumsum() - 1
    return _draw_sample_counts(int(sentence_indices[-1]) + 1, zlib.crc32(new_sentence.encode()))[
        :, sentence_indices
    ]


def _draw_sample_counts(size: int, seed: int) -> FloatArray:
    """Return a row of ones, then how often each of `size` items occurs in each resample."""
    # RandomState's stream is stable across NumPy versions, so the documented intervals are too.
    random = np.random.RandomState(seed)
    samples = random.randint(size, size=(RESAMPLE_COUNT, size))
    return np.array([np.ones(size), *(np.bincount(row, minlength=size) for row in samples)])
