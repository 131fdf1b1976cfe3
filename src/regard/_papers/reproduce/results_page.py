"""Regenerating the marked regions of a Markdown page from the run records."""

import re
from pathlib import Path
from urllib.parse import quote

from regard._core.errors import InputError, require_extra
from regard._core.files import atomic_write
from regard._papers.reproduce import result_tables
from regard._papers.reproduce.published_results import AEN, ATTENTION_CORPUS, PUBLISHED_CELLS, TAN
from regard._papers.reproduce.run_records import Cells, are_comparable, read_cells

_REGION_PATTERN = re.compile(r"(<!-- begin (\S+) -->\n).*?(<!-- end \2 -->)", re.DOTALL)
_FIGURES = {
    "length": (
        "Accuracy by target length",
        result_tables.LENGTH_CORPUS,
        result_tables.LENGTH_MODELS,
    ),
    "shift": ("Context attention as target attention moves", ATTENTION_CORPUS, ("tan-fm",)),
    "positions": (
        "Attention with and without positions",
        ATTENTION_CORPUS,
        ("tan-fm", "tan-fm-pe"),
    ),
}
_DETAILS_TEMPLATE = """\
# The papers' results, cell by cell

`regard reproduce --page` writes this page from the records. [The main page]({page}) has the
findings and the protocol.

Scores are accuracy / macro-F1 in per cent, as mean ± standard deviation over the runs. The gap is
our accuracy less the paper's. A **retrained** run chose its epoch or C on validation data, and was
then trained again on the whole training file.

**Best epoch on test** is the epoch with the highest test accuracy, before any retraining. It is
here because AEN's public code selects on the test set (every five steps, so more optimistically
still). Nothing is chosen by it. Do not quote it as a result.

## AEN

{aen}

## TAN

{tan}

## Cells far below the paper

These are more than 3 points of accuracy below, or 2 with BERT.

{far}

## What the runs read

{sources}
"""


def get_details_path(page: Path) -> Path:
    return page.with_stem(f"{page.stem}-cells")


def render_details_page(page: Path, results_directory: Path) -> str:
    """Return the text of the page to which the `details` region links."""
    return _DETAILS_TEMPLATE.format(
        page=quote(page.name), **_render_detail_regions(read_cells(results_directory))
    )


def render_page(page: Path, results_directory: Path) -> str:
    """Return the text of `page` with each marked region regenerated from the records."""
    text, cells = page.read_text(encoding="utf-8"), read_cells(results_directory)
    regions = _render_detail_regions(cells) | {
        "progress": result_tables.format_progress(cells),
        "aen-summary": result_tables.format_summary_table(AEN, cells),
        "tan-summary": result_tables.format_summary_table(TAN, cells),
        "details": f"[Every cell in full]({quote(get_details_path(page).name)}): macro-F1, "
        "the spread over seeds, the paper's figures and what each run read.",
        "others": result_tables.format_runs_table(
            {key: cell for key, cell in cells.items() if key not in PUBLISHED_CELLS}
        ),
        "sizes": result_tables.format_size_table(results_directory),
        "claims": result_tables.format_claims_table(cells),
        "length-table": result_tables.format_length_table(cells),
    }
    for name, (title, *_) in _FIGURES.items():
        regions[name] = (
            f"![{title}]({_get_figure_path(name)})"
            if name in _list_available_figures(cells)
            else "Not run."
        )
    region_names = {match[2] for match in _REGION_PATTERN.finditer(text)}
    if not region_names or region_names - set(regions):
        raise InputError(
            f"{page} must mark regions as docs/papers.md does, from <!-- begin NAME --> to "
            f"<!-- end NAME -->, with names among: {', '.join(regions)}."
        )
    return _REGION_PATTERN.sub(lambda match: f"{match[1]}\n{regions[match[2]]}\n\n{match[3]}", text)


def write_page(page: Path, results_directory: Path) -> None:
    """Regenerate `page`, and write its figures and its details page to the same directory."""
    require_extra("reproduce", "Drawing the figures", "matplotlib")
    from regard._papers.reproduce.tan_figures import draw_figure

    text, cells = render_page(page, results_directory), read_cells(results_directory)
    for name in _list_available_figures(cells):
        draw_figure(name, cells, page.parent / _get_figure_path(name))
    texts = {page: text}
    if "<!-- begin details -->" in text:
        texts[get_details_path(page)] = render_details_page(page, results_directory)
    for path, content in texts.items():
        with atomic_write(path) as temporary_path:
            temporary_path.write_text(content, encoding="utf-8")


def _render_detail_regions(cells: Cells) -> dict[str, str]:
    return {
        "aen": result_tables.format_comparison_tables(AEN, cells),
        "tan": result_tables.format_comparison_tables(TAN, cells),
        "far": result_tables.format_large_gaps(cells),
        "sources": result_tables.format_sources_table(cells),
    }


def _list_available_figures(cells: Cells) -> list[str]:
    return [
        name
        for name, (_, corpus, models) in _FIGURES.items()
        if are_comparable(cells, corpus, *models)
    ]


def _get_figure_path(name: str) -> str:
    return f"figures/tan-{name}.png"
