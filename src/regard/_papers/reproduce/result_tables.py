"""Markdown tables of the results, and tests of the papers' claims with bootstrap intervals."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from regard._core.metrics import FloatArray
from regard._papers.catalog import read_catalog
from regard._papers.reproduce.published_results import (
    AEN,
    PUBLISHED_CELLS,
    PUBLISHED_SIZES,
    PUBLISHED_TABLES,
    TAN,
    PublishedScores,
    PublishedTable,
)
from regard._papers.reproduce.run_records import TARGET_LENGTH_BINS, Cell, Cells, are_comparable
from regard._papers.reproduce.standard_corpora import CORPORA

NOT_RUN = "not run"
SIZES_FILE = "sizes.json"
LENGTH_CORPUS, LENGTH_MODELS = "z-dataset", ("tan-fm", "tan-mean")

_RESULT_HEADERS = ("Ours, chosen on validation", "Runs", "Best epoch on test (optimistic)")


def _format_markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def format_summary_table(table: PublishedTable, cells: Cells) -> str:
    """Format our accuracy, its gap to the paper's and the run count, in one row per model."""
    published = table.parse_cells()

    def format_entry(model: str, corpus: str) -> str:
        paper_scores, cell = published.get((model, corpus)), cells.get((model, corpus))
        if paper_scores is None or cell is None:
            return NOT_RUN if paper_scores else ""
        gap = _compute_accuracy_gap(cell, paper_scores)
        formatted_gap = f"**{gap:+.1f}**" if _is_large_gap(model, gap) else f"{gap:+.1f}"
        markers = (
            " †" * any(run.retrained for run in cell.runs) + " mixed" * cell.has_mixed_settings
        )
        return f"{paper_scores[0] + gap:.1f} ({formatted_gap}) ×{len(cell.runs)}{markers}"

    rows = [
        [f"`{model}`", *(format_entry(model, corpus) for corpus in table.corpora)]
        for model in table.rows
    ]
    return _format_markdown_table(
        ["Model", *(CORPORA[corpus].title for corpus in table.corpora)], rows
    )


def format_comparison_tables(table: PublishedTable, cells: Cells) -> str:
    """Format the published scores next to ours, in one table per corpus."""
    sections = []
    for corpus in table.corpora:
        rows = [
            [
                f"`{model}`",
                "/".join(f"{score:.2f}" for score in paper_scores),
                *_format_result_cells(cells.get((model, cell_corpus)), paper_scores),
            ]
            for (model, cell_corpus), paper_scores in table.parse_cells().items()
            if cell_corpus == corpus
        ]
        sections.append(
            _format_markdown_table([CORPORA[corpus].title, "Paper", *_RESULT_HEADERS, "Gap"], rows)
        )
    return "\n\n".join(sections)


def format_runs_table(cells: Cells) -> str:
    """Format the test scores of `cells`, without published scores."""
    rows = [
        [f"`{model}`", CORPORA[corpus].title, *_format_result_cells(cell)]
        for (model, corpus), cell in cells.items()
    ]
    return (
        _format_markdown_table(["Model", "Corpus", *_RESULT_HEADERS], rows) if rows else "None yet."
    )


def format_tuning_table(cells: Cells) -> str:
    rows = [
        [
            f"`{model}`",
            CORPORA[corpus].title,
            _format_mean_and_deviation([run.validation for run in cell.runs]),
            len(cell.runs),
        ]
        for (model, corpus), cell in cells.items()
    ]
    return _format_markdown_table(["Model", "Corpus", "Validation", "Runs"], rows)


def format_progress(cells: Cells) -> str:
    published_cells = [cell for key, cell in cells.items() if key in PUBLISHED_CELLS]
    runs = [run for cell in published_cells for run in cell.runs]
    hours = sum(run.cpu_seconds for run in runs) / 3600
    run_count_histogram = sorted(
        Counter(len(cell.runs) for cell in published_cells).items(), reverse=True
    )
    seeds = (
        ", ".join(
            f"{cell_count} with {run_count} seed{'s' * (run_count > 1)}"
            for run_count, cell_count in run_count_histogram
        )
        or "none"
    )
    return (
        f"**{len(published_cells)} of the {len(PUBLISHED_CELLS)} cells have runs**: {seeds}. The "
        f"{len(runs)} runs took {hours:.1f} hours of one core."
    )


def format_large_gaps(cells: Cells) -> str:
    """List the cells whose accuracy is over 3 points below the paper's, or 2 points with BERT."""
    gaps = {
        key: _compute_accuracy_gap(cells[key], paper_scores)
        for table in PUBLISHED_TABLES
        for key, paper_scores in table.parse_cells().items()
        if key in cells and _is_large_gap(key[0], _compute_accuracy_gap(cells[key], paper_scores))
    }
    rows = [
        [f"`{model}`", CORPORA[corpus].title, f"{gap:+.1f}"]
        for (model, corpus), gap in gaps.items()
    ]
    return (
        _format_markdown_table(["Model", "Corpus", "Gap"], rows)
        if rows
        else "None among the cells with runs."
    )


def format_sources_table(cells: Cells) -> str:
    """List the files, vectors, parsers, lexicons and encoders that the runs used."""
    consumers: dict[tuple[str, str], set[str]] = defaultdict(set)
    for run in (run for cell in cells.values() for run in cell.runs):
        consumers["files", ", ".join(f"`{file_name}`" for file_name in run.files)].add(
            CORPORA[run.corpus].title
        )
        for kind, name in ({"vectors": run.vectors} | run.sources).items():
            if name:
                consumers[kind, name].add(f"`{run.model}`")
    rows = [[*key, ", ".join(sorted(names))] for key, names in sorted(consumers.items())]
    return _format_markdown_table(["Kind", "Name", "Used for"], rows)


def format_length_table(cells: Cells) -> str:
    if not are_comparable(cells, LENGTH_CORPUS, *LENGTH_MODELS):
        return "Not run."
    attention_cell, mean_cell = (cells[model, LENGTH_CORPUS] for model in LENGTH_MODELS)
    rows = []
    for name, length_range in TARGET_LENGTH_BINS.items():
        attention_accuracy, mean_accuracy = (
            attention_cell.bootstrap_accuracy(length_range),
            mean_cell.bootstrap_accuracy(length_range),
        )
        target_count = int(attention_cell.get_length_mask(length_range).sum())
        rows.append(
            [
                name,
                target_count,
                f"{attention_accuracy[0]:.1f}",
                f"{mean_accuracy[0]:.1f}",
                _format_interval(attention_accuracy - mean_accuracy),
            ]
        )
    header = ["Words in the target", "Targets", *(f"`{model}`" for model in LENGTH_MODELS), "Gain"]
    return _format_markdown_table(header, rows)


def format_size_table(results_directory: Path) -> str:
    path = results_directory / SIZES_FILE
    measured = json.loads(path.read_bytes()) if path.exists() else {"models": {}}
    parameter_counts, rows = {entry.name: entry.parameter_count for entry in read_catalog()}, []
    for model, (millions, megabytes) in PUBLISHED_SIZES.items():
        original_model = model.removesuffix("-table3")
        measurements = measured["models"].get(model)
        precisions = {"weights_mb": 1, "memory_mb": 0, "targets_per_second": 0}
        measured_values = [
            f"{measurements[key]:,.{precision}f}" if measurements else "not measured"
            for key, precision in precisions.items()
        ]
        sizes = [
            f"{millions:.2f}",
            f"{parameter_counts[model]:,}",
            f"{parameter_counts[original_model]:,}",
            f"{megabytes:.2f}",
        ]
        rows.append([f"`{model}`", *sizes, *measured_values])
    header = ["Model", "Paper, millions", "Ours", "As in its own paper", "Paper, MB"]
    table = _format_markdown_table([*header, "Weights, MB", "Memory, MB", "Targets a second"], rows)
    return f"{table}\n\nMeasured on {measured['hardware']}." if measured["models"] else table


def _format_interval(values: FloatArray) -> str:
    """Format the observed `values[0]` with the 95% percentile interval of the remaining values."""
    low, high = np.percentile(values[1:], [2.5, 97.5])
    return "{:+.1f} [{:+.1f}, {:+.1f}]".format(
        *(round(value, 6) + 0 for value in (values[0], low, high))
    )


def _format_result_cells(cell: Cell | None, paper_scores: PublishedScores = ()) -> list[str]:
    if cell is None:
        return [NOT_RUN, "0", "", ""]
    best_epoch_scores = [
        max(map(tuple, run.test_by_epoch)) for run in cell.runs if run.test_by_epoch
    ]
    return [
        _format_mean_and_deviation([run.test for run in cell.runs]),
        _describe_runs(cell),
        _format_mean_and_deviation(best_epoch_scores) if best_epoch_scores else "",
        *([f"{_compute_accuracy_gap(cell, paper_scores):+.1f}"] if paper_scores else []),
    ]


def _describe_runs(cell: Cell) -> str:
    """Format the run count of `cell` with notes on the training procedure."""
    if cell.has_mixed_settings:
        return f"{len(cell.runs)}, of mixed settings"
    notes = [str(len(cell.runs))]
    if "encoder" in cell.first_run.sources:
        frozen = cell.first_run.settings["frozen_layers"]
        notes.append("fully fine-tuned" if frozen is None else f"{frozen} layers frozen")
    return ", ".join(notes + ["retrained"] * cell.first_run.retrained)


def _is_large_gap(model: str, gap: float) -> bool:
    return gap < (-2 if "bert" in model else -3)


def _compute_accuracy_gap(cell: Cell, paper_scores: PublishedScores) -> float:
    return 100 * float(np.mean([run.test[0] for run in cell.runs])) - paper_scores[0]


def _format_mean_and_deviation(scores: Sequence[Sequence[float]]) -> str:
    """Format accuracy and macro-F1, each as mean ± standard deviation."""
    return " / ".join(
        f"{values.mean():.1f} ± {values.std(ddof=1):.1f}" if len(values) > 1 else f"{values[0]:.1f}"
        for values in 100 * np.array(scores).T
    )


type _Measure = Callable[[Cells, str], FloatArray | None]
"""Returns a difference in the layout of `Cell.bootstrap_accuracy`, or None if runs are missing."""


@dataclass(frozen=True)
class _Claim:
    """A paper's claim that an accuracy difference lies between two bounds."""

    text: str
    measure: _Measure
    corpora: tuple[str, ...]
    lower_bound: float = 0.0
    upper_bound: float = math.inf

    on_every_corpus: bool = False
    """Whether the claim must hold on each corpus, rather than on their mean."""

    def evaluate(self, differences: Sequence[FloatArray]) -> str:
        samples = np.array(differences if self.on_every_corpus else [np.mean(differences, 0)])
        low, high = np.percentile(samples[:, 1:], [2.5, 97.5], 1)
        if all((self.lower_bound < low) & (high < self.upper_bound)):
            return "holds"
        return (
            "does not hold"
            if any((high < self.lower_bound) | (self.upper_bound < low))
            else "undecided"
        )


def _measure_mean_gain(pairs: dict[str, str], cells: Cells, corpus: str) -> FloatArray | None:
    """Return the mean accuracy gain of each key of `pairs` over its value."""
    if not are_comparable(cells, corpus, *pairs, *pairs.values()):
        return None
    gains = [
        cells[model, corpus].bootstrap_accuracy() - cells[baseline, corpus].bootstrap_accuracy()
        for model, baseline in pairs.items()
    ]
    return np.asarray(np.mean(gains, 0))


def _measure_long_target_gain(cells: Cells, corpus: str) -> FloatArray | None:
    if not are_comparable(cells, corpus, "tan-fm", "tan-mean"):
        return None
    attention_cell, mean_cell = cells["tan-fm", corpus], cells["tan-mean", corpus]
    short_gain, long_gain = (
        attention_cell.bootstrap_accuracy(length_range) - mean_cell.bootstrap_accuracy(length_range)
        for length_range in ((1, 1), (2, 9))
    )
    return long_gain - short_gain


def _measure_gain_over_baselines(cells: Cells, corpus: str) -> FloatArray | None:
    baselines = [
        model
        for model, cell_corpus in TAN.parse_cells()
        if cell_corpus == corpus and not model.startswith("tan-")
    ]
    if not are_comparable(cells, corpus, "tan-fm-pe", *baselines):
        return None
    best = max(
        (cells[model, corpus].bootstrap_accuracy() for model in baselines),
        key=lambda accuracies: accuracies[0],
    )
    return cells["tan-fm-pe", corpus].bootstrap_accuracy() - best


_measure_attention_gain = partial(
    _measure_mean_gain,
    {f"tan-{kind}{pe}": f"tan-mean{pe}" for kind in ("fc", "fm") for pe in ("", "-pe")},
)
_measure_position_gain = partial(
    _measure_mean_gain, {f"tan-{kind}-pe": f"tan-{kind}" for kind in ("fc", "fm", "mean")}
)

_CLAIMS = (
    _Claim("PCT helps", partial(_measure_mean_gain, {"aen-glove": "aen-no-pct"}), AEN.corpora),
    _Claim("MHA helps", partial(_measure_mean_gain, {"aen-glove": "aen-no-mha"}), AEN.corpora),
    _Claim(
        "Label smoothing helps",
        partial(_measure_mean_gain, {"aen-glove": "aen-no-lsr"}),
        AEN.corpora,
    ),
    _Claim(
        "AEN matches its BiLSTM form (is at most 1 behind)",
        partial(_measure_mean_gain, {"aen-glove": "aen-bilstm"}),
        AEN.corpora,
        lower_bound=-1.0,
    ),
    _Claim(
        "AEN-BERT beats BERT-SPC",
        partial(_measure_mean_gain, {"aen-bert": "bert-spc"}),
        AEN.corpora,
    ),
    _Claim("Target attention helps", _measure_attention_gain, TAN.corpora),
    _Claim("Target attention gains 2.5 to 4", _measure_attention_gain, TAN.corpora, 2.5, 4.0),
    _Claim("It gains more on long targets", _measure_long_target_gain, ("z-dataset",)),
    _Claim("Positions help", _measure_position_gain, TAN.corpora),
    _Claim("Positions gain about 1 (0.5 to 1.5)", _measure_position_gain, TAN.corpora, 0.5, 1.5),
    _Claim(
        "TAN beats every baseline", _measure_gain_over_baselines, TAN.corpora, on_every_corpus=True
    ),
)


def format_claims_table(cells: Cells) -> str:
    rows = []
    for claim in _CLAIMS:
        measured = {corpus: claim.measure(cells, corpus) for corpus in claim.corpora}
        available = [values for values in measured.values() if values is not None]
        formatted = {
            corpus: NOT_RUN if values is None else _format_interval(values)
            for corpus, values in measured.items()
        }
        overall = ["", NOT_RUN]
        if available:
            coverage = f" on {len(available)} of {len(measured)} corpora" * (
                len(available) < len(measured)
            )
            overall = [
                _format_interval(np.mean(available, 0)),
                f"**{claim.evaluate(available)}**{coverage}",
            ]
        rows.append([claim.text, *(formatted.get(corpus, "") for corpus in CORPORA), *overall])
    return _format_markdown_table(
        ["Claim", *(standard.title for standard in CORPORA.values()), "Mean", "Verdict"], rows
    )
