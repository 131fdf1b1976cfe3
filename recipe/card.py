"""A shipped model's card: its template, filled in from the recipe and the manifest."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

from recipe.config import RECIPE_DIRECTORY, Recipe
from recipe.scores import read_general_topics
from regard._inference.model_store import Manifest

type Rows = dict[str, dict[str, Any]]

_CONFIDENCE_THRESHOLDS = ("0.0", "0.6", "0.8", "0.9")
_ACCURACY_COLUMNS = {"accuracy": "Accuracy", "macro_f1": "Macro-F1"}
_OPINION_COLUMNS = {
    "phrases": "Phrases, exact",
    "phrases_overlapping": "overlapping",
    "links": "Links",
    "triplets": "Triplets, exact",
    "triplets_overlapping": "overlapping",
}
_POOL_KINDS = {"headline": "Headlines", "comparison": "Comparisons", "other": "Other texts"}


def render_card(recipe: Recipe, manifest: Manifest) -> str:
    tests = manifest.training["tests"]
    format_scores = (
        _format_multilingual_scores if recipe.is_multilingual else _format_english_scores
    )
    template = (RECIPE_DIRECTORY / recipe.card).read_text(encoding="utf-8")
    return template.format(
        recipe=recipe,
        encoder=manifest.config["encoder"],
        tests=tests,
        corpora=_format_corpus_table(recipe, manifest),
        **format_scores(tests),
    )


def _format_english_scores(tests: dict[str, Any]) -> dict[str, Any]:
    targets, validation = tests["targets"], tests["opinions"]["Our validation texts"]
    main_rows = {name: row for name, row in targets.items() if "fp32_accuracy" in row}
    four_label_row = {metric: validation[f"text_{metric}"] for metric in _ACCURACY_COLUMNS}
    pool_rows = {
        f"{title} ({tests['pool'][kind]['mentions']:,} mentions)": tests["pool"][kind]
        for kind, title in _POOL_KINDS.items()
    }
    return {
        "topics": ", ".join(read_general_topics()),
        "cost": 100 * fmean(row["accuracy"] - row["fp32_accuracy"] for row in main_rows.values()),
        "complaints": _format_percent_table(
            tests["complaints"], {"found": "Found", "false_alarms": "False alarms", "mean": "Mean"}
        ),
        "texts": _format_percent_table(
            tests["texts"] | {"Our validation texts, four labels": four_label_row},
            _ACCURACY_COLUMNS,
        ),
        "opinions": _format_percent_table(tests["opinions"], _OPINION_COLUMNS),
        "finding": _format_percent_table(
            {name: row for name, row in targets.items() if "found_f1" in row},
            {"found_f1": "Finding", "found_and_judged_f1": "Finding and judging"},
        ),
        "pool": _format_percent_table(pool_rows, _ACCURACY_COLUMNS, "Validation set"),
        "targets": _format_target_table(targets),
        "coverage": _format_coverage_table(main_rows),
    }


def _format_multilingual_scores(tests: dict[str, Any]) -> dict[str, Any]:
    targets = tests["targets"]
    target_columns = _ACCURACY_COLUMNS | {
        "found_and_judged_f1": "Finding and judging",
        "uncut_accuracy": "Accuracy, whole vocabulary",
    }
    target_rows = {f"{name} ({row['mentions']:,})": row for name, row in targets.items()}
    main_rows = [
        targets[f"SemEval-2016 {name}"] for name in ("Spanish", "French", "Dutch", "Russian")
    ]
    target_rows["Mean of the first four"] = {
        metric: fmean(row[metric] for row in main_rows) for metric in target_columns
    }
    opinion_rows = {f"{name} ({row['texts']})": row for name, row in tests["ours"].items()}
    opinion_columns = {
        "text_accuracy": "Whole text, accuracy",
        "complaints": "Complaints",
        "phrases_overlapping": "Phrases, overlapping",
        "triplets_overlapping": "Triplets, overlapping",
    }
    return {
        "cost": 100 * fmean(row["accuracy"] - row["uncut_accuracy"] for row in targets.values()),
        "targets": _format_percent_table(target_rows, target_columns),
        "texts": _format_percent_table(tests["texts"], _ACCURACY_COLUMNS | {"refused": "Refused"}),
        "ours": _format_percent_table(opinion_rows, opinion_columns),
    }


def _format_target_table(rows: Rows) -> str:
    lines = (
        [
            name,
            f"{row['mentions']:,}",
            _format_percent(row["accuracy"]),
            _format_percent(row["macro_f1"]),
            f"{row['calibration_error']:.3f}",
            _format_percent(row.get("fp32_accuracy")),
        ]
        for name, row in rows.items()
    )
    header = ["Test set", "Mentions", "Accuracy", "Macro-F1", "ECE", "fp32 accuracy"]
    return _format_table(header, lines)


def _format_coverage_table(rows: Rows) -> str:
    lines = []
    for name, row in rows.items():
        cells = (row["coverage"][threshold] for threshold in _CONFIDENCE_THRESHOLDS)
        lines.append(
            [
                name,
                *(f"{_format_percent(accuracy)} ({coverage:.0%})" for coverage, accuracy in cells),
            ]
        )
    header = ["Test set", "All", *(f"≥ {threshold}" for threshold in _CONFIDENCE_THRESHOLDS[1:])]
    return _format_table(header, lines)


def _format_corpus_table(recipe: Recipe, manifest: Manifest) -> str:
    header = ["Corpus", "Labelled by", "Licence", "Texts", "Removed", "Passes"]
    continued, lines = manifest.training.get("continued"), []
    for corpus in recipe.corpora:
        passes = [corpus.passes, corpus.continued_passes] if continued else [corpus.passes]
        if any(passes):
            stage = manifest.training if corpus.passes else manifest.training["continued"]
            usage = stage["corpora"][corpus.name]
            counts = f"{usage['texts']:,}", f"{sum(usage['removed'].values()):,}"
            cells = (f"{value:g}" for value in passes)
            lines.append([corpus.name, corpus.credit, corpus.licence, *counts, *cells])
    return _format_table([*header, "Continued passes"] if continued else header, lines)


def _format_percent_table(rows: Rows, columns: dict[str, str], row_title: str = "Test set") -> str:
    lines = ([name, *(_format_percent(row[key]) for key in columns)] for name, row in rows.items())
    return _format_table([row_title, *columns.values()], lines)


def _format_percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def _format_table(header: list[str], rows: Iterable[list[Any]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
