"""Evaluation results and their terminal format. Every score is between 0 and 1."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

from regard._core.metrics import Interval

type ScoringUnit = Literal["targets", "phrases", "texts"]

_SCORE_HEADERS = ("precision", "recall", "F1")


@dataclass(frozen=True, slots=True)
class Scores:
    """Precision, recall and F1 of one class or task."""

    precision: float
    recall: float
    f1: float
    support: int
    """The number of gold items in the file."""


@dataclass(frozen=True, slots=True)
class Baseline:
    """The scores of always predicting the file's most frequent label."""

    label: str
    accuracy: float
    macro_f1: float


@dataclass(frozen=True, slots=True)
class Coverage:
    """The fraction of predictions with at least `min_confidence`, and their accuracy, if any."""

    min_confidence: float
    coverage: float
    accuracy: float | None


@dataclass(frozen=True, slots=True)
class DetectionScores:
    """Exact-span detection scores. `found_and_judged` also requires the correct label."""

    texts: int
    found: Scores
    found_and_judged: Scores


@dataclass(frozen=True, slots=True)
class OpinionScores:
    """Scores of opinion extraction. A field is None if the file lacks its annotations."""

    phrases: Scores | None
    phrases_overlapping: Scores | None
    links: Scores | None
    """Pairs of a target and a phrase that both overlap the gold spans."""
    triplets: Scores | None
    """Pairs of a target and a phrase with exact spans and the correct label."""
    triplets_overlapping: Scores | None
    text_accuracy: float | None
    text_macro_f1: float | None
    topics: Scores | None = None
    """Scores for the set of topics of each text that has gold topics, excluding "other"."""
    topic_accuracy: float | None = None
    """The fraction of the detected gold opinions that have the correct topic."""


@dataclass(frozen=True, slots=True)
class TopicEvaluation:
    """A model's scores for the set of topics of each text in one file."""

    file: str
    scored: int
    """The number of texts that have a gold topic."""
    skipped: int
    """The number of invalid or uncoded records, which are not scored."""
    by_topic: dict[str, Scores]
    """The scores of each topic except "other", from the most frequent gold topic."""
    micro: Scores
    """The scores over all pairs of a text and a topic."""
    macro_f1: float
    """The mean F1 of the gold topics."""

    def to_dict(self) -> dict[str, Any]:
        """Convert the evaluation to a dictionary.

        Returns:
            The JSON object that `regard evaluate --json` outputs for a file without labels.
        """
        return asdict(self)


@dataclass(frozen=True, slots=True)
class Evaluation:
    """A model's scores on one file."""

    file: str
    accuracy: float
    macro_f1: float
    accuracy_interval: Interval
    macro_f1_interval: Interval
    scored: int
    """The number of items that the scores are computed from."""
    unlabelled: int
    """Mentions that are not scored because their label is "conflict" or blank."""
    skipped: int
    """The number of invalid targets and records, which are not scored."""
    majority: Baseline
    classes: dict[str, Scores]
    confusion: dict[str, dict[str, int]]
    """Counts by true label, then by predicted label."""
    calibration_error: float
    coverage: list[Coverage]
    finding: DetectionScores | None
    opinions: OpinionScores | None = None
    unit: ScoringUnit = "targets"
    """What `accuracy` to `coverage` count: the first unit that the file has labels for."""
    topics: TopicEvaluation | None = None
    """The scores of each topic, if the file has topics."""

    def to_dict(self) -> dict[str, Any]:
        """Convert the evaluation to a dictionary.

        Returns:
            The JSON object that `regard evaluate --json` outputs for the file.
        """
        return asdict(self) | {
            "accuracy_interval": list(self.accuracy_interval),
            "macro_f1_interval": list(self.macro_f1_interval),
        }


def format_evaluation(result: Evaluation | TopicEvaluation) -> str:
    """Format `result` as plain-text tables."""
    if isinstance(result, TopicEvaluation):
        skipped = f", {result.skipped:,} could not be scored" if result.skipped else ""
        return f"{result.file}: {result.scored:,} texts scored{skipped}\n\n{_format_topics(result)}"
    blocks = [
        _format_heading(result),
        _format_overall(result),
        _format_classes(result),
        _format_confusion(result),
        _format_calibration(result),
    ]
    if result.finding:
        blocks.append(
            _format_table(
                [f"Exact spans in {result.finding.texts:,} texts", *_SCORE_HEADERS, "targets"],
                ["finding", *_format_scores(result.finding.found)],
                ["finding and judging", *_format_scores(result.finding.found_and_judged)],
            )
        )
    if result.opinions:
        blocks += _format_opinions(result.opinions, include_document_scores=result.unit != "texts")
    if result.topics:
        blocks.append(_format_topics(result.topics))
    return "\n\n".join(blocks)


def _format_topics(result: TopicEvaluation) -> str:
    table = _format_table(
        ["Topic", *_SCORE_HEADERS, "texts"],
        *([topic, *_format_scores(scores)] for topic, scores in result.by_topic.items()),
        ["all topics", *_format_scores(result.micro)],
    )
    return f"{table}\n  Macro-F1 of the topics: {result.macro_f1:.1%}"


def _format_opinions(result: OpinionScores, *, include_document_scores: bool) -> list[str]:
    scores_by_name = {
        "phrases, exact": result.phrases,
        "phrases, overlapping": result.phrases_overlapping,
        "links, overlapping": result.links,
        "triplets, exact": result.triplets,
        "triplets, overlapping": result.triplets_overlapping,
        "topics of each text": result.topics,
    }
    ratios = {"Topic accuracy on the opinions found": result.topic_accuracy}
    if include_document_scores:
        ratios["Whole-text accuracy"] = result.text_accuracy
        ratios["Whole-text macro-F1"] = result.text_macro_f1
    rows = [[name, *_format_scores(scores)] for name, scores in scores_by_name.items() if scores]
    ratio_rows = [[name, f"{ratio:.1%}"] for name, ratio in ratios.items() if ratio is not None]
    blocks = [_format_table(["Opinions", *_SCORE_HEADERS, "in the file"], *rows)] if rows else []
    return [*blocks, _format_table(*ratio_rows)] if ratio_rows else blocks


def _format_heading(result: Evaluation) -> str:
    parts = [f"{result.scored:,} {result.unit} scored"]
    if result.unlabelled:
        parts.append(f"{result.unlabelled:,} left out as conflicting or unlabelled")
    if result.skipped:
        parts.append(f"{result.skipped:,} could not be scored")
    return f"{result.file}: {', '.join(parts)}"


def _format_overall(result: Evaluation) -> str:
    def format_row(name: str, value: float, interval: Interval, baseline: float) -> list[str]:
        return [
            name,
            f"{value:.1%}",
            f"{interval.low:.1%} to {interval.high:.1%}",
            f"{baseline:.1%}",
        ]

    return _format_table(
        ["", "model", "95% interval", f"majority ({result.majority.label})"],
        format_row("accuracy", result.accuracy, result.accuracy_interval, result.majority.accuracy),
        format_row("macro-F1", result.macro_f1, result.macro_f1_interval, result.majority.macro_f1),
    )


def _format_classes(result: Evaluation) -> str:
    rows = ([label, *_format_scores(scores)] for label, scores in result.classes.items())
    return _format_table(["Label", *_SCORE_HEADERS, result.unit], *rows)


def _format_confusion(result: Evaluation) -> str:
    rows = (
        [label, *(f"{count:,}" for count in counts.values())]
        for label, counts in result.confusion.items()
    )
    return _format_table(["Confusion: true \\ predicted", *result.confusion], *rows)


def _format_calibration(result: Evaluation) -> str:
    points = result.coverage
    table = _format_table(
        ["Confidence at least", *(f"{point.min_confidence:.2f}" for point in points)],
        ["coverage", *(f"{point.coverage:.1%}" for point in points)],
        [
            "accuracy",
            *("-" if point.accuracy is None else f"{point.accuracy:.1%}" for point in points),
        ],
    )
    return f"{table}\n  Expected calibration error: {result.calibration_error:.3f}"


def _format_scores(scores: Scores) -> list[str]:
    values = (scores.precision, scores.recall, scores.f1)
    return [*(f"{value:.1%}" for value in values), f"{scores.support:,}"]


def _format_table(*rows: Sequence[str]) -> str:
    name_width, *cell_widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join(["", name.ljust(name_width), *map(str.rjust, cells, cell_widths, strict=True)])
        for name, *cells in rows
    )
