"""Rendering the report as a web page.

The templates render the findings and tables. The page's script computes the drill-down views from
the arrays that `PageData` embeds.
"""

import base64
import zlib
from functools import partial
from pathlib import Path

import numpy as np

from regard._report import opening
from regard._report.aggregation import Scope, Statistic
from regard._report.brands import get_reason_target
from regard._report.facets import Codes, Facet, FacetValue
from regard._report.quotes import Quote, sample_quotes
from regard._report.rendering import write_page
from regard._report.report_data import ReportData
from regard._report.statistics import MIN_TEXT_COUNT
from regard._report.summary import RANKING_SIZE, Findings, ReportSummary, select_findings

MAX_LISTED_TARGETS = 2000
_MAX_LISTED_GROUPS = 200

_MAX_QUOTE_CANDIDATES = 200
_GRID_ROWS = 12
_GRID_COLUMNS = 6
_PREFERRED_QUOTE_LENGTHS = range(50, 200)


def write_summary_page(path: Path, summary: ReportSummary, title: str) -> None:
    data, findings = summary.data, select_findings(summary)
    context = {
        "title": title,
        "summary": summary,
        "data": data,
        "labels": data.labels,
        "focus": data.labels[0],
        "findings": findings,
        "targets": summary.targets[:MAX_LISTED_TARGETS],
        "max_groups": _MAX_LISTED_GROUPS,
        "ranking_size": RANKING_SIZE,
        "min_text_count": MIN_TEXT_COUNT,
        "page_data": PageData(data),
        "build_grid": partial(_build_grid, summary, findings),
        "select_quote": QuoteSelector(summary).select_quote,
        "sentences": opening.compose_sentences(summary, findings),
        "max_comparison_items": opening.MAX_COMPARISON_ITEMS,
        "difference_headings": opening.DIFFERENCE_HEADINGS,
        "causation_note": opening.CAUSATION_NOTE,
        "format_net_sentiment": opening.format_net_sentiment,
        "get_reason_target": partial(get_reason_target, data),
        "rating_points": [
            (statistic, mean)
            for statistic in summary.aggregator.split_by_period(summary.overall)
            if (mean := summary.estimator.estimate_mean(statistic))
        ],
    }
    write_page(path, "report", context)


def _build_grid(
    summary: ReportSummary, findings: Findings, facet: Facet, groups: list[Statistic]
) -> tuple[
    list[Statistic], list[Statistic], dict[tuple[FacetValue | None, FacetValue | None], Statistic]
]:
    """Return the heat map's groups (rows), subjects (columns) and cells.

    The rows include every group that `findings` mentions.
    """
    highlighted = [
        *(change.overall for change in findings.changes),
        *(theme.group for theme in findings.themes),
        *(concern.group for concern in findings.concerns),
        findings.group,
    ]
    required_groups = {statistic.scope.group for statistic in highlighted if statistic}
    rows = [
        group
        for rank, group in enumerate(groups)
        if rank < _GRID_ROWS or group.scope.group in required_groups
    ]
    if findings.themes and not (summary.data.has_named_targets and facet.is_per_text):
        columns = [theme.statistic for theme in findings.themes]
    else:
        columns = [concern.statistic for concern in findings.concerns] + summary.filter_specific(
            summary.targets
        )
    columns = list(dict.fromkeys(columns))[:_GRID_COLUMNS]
    cells = (
        cell for column in columns for cell in summary.aggregator.split_by_group(column, facet)
    )
    return rows, columns, {(cell.scope.subject, cell.scope.group): cell for cell in cells}


class QuoteSelector:
    """Selects the quote of each card, and never quotes one respondent twice."""

    def __init__(self, summary: ReportSummary) -> None:
        self._summary = summary
        self._is_quoted = np.zeros(len(summary.data.days), dtype=bool)

    def select_quote(
        self, statistic: Statistic, opinion_indices: Codes | None = None
    ) -> tuple[Quote, list[str]] | None:
        """Return a confident quote of moderate length and its source, or None if none is left.

        It is one of `opinion_indices` if they are given, and else of the top reason if possible.
        """
        data, name = self._summary.data, ""
        if opinion_indices is None:
            candidates = [*self._summary.get_reasons(statistic), statistic]
            main_reason = next(
                (part for part in candidates if self._filter_unquoted(part.opinion_indices)),
                statistic,
            )
            opinion_indices = main_reason.opinion_indices
            name = main_reason.scope.subject.name.lower() if main_reason.scope.subject else ""
        quotes = {index: data.quotes[index] for index in self._filter_unquoted(opinion_indices)}
        if not quotes:
            return None

        def score_quote(index: int) -> float:
            quote = quotes[index]
            text = "".join(quote.parts)
            has_preferred_length = len(text) in _PREFERRED_QUOTE_LENGTHS and "…" not in text
            return (
                (quote.confidence or 0)
                + 0.2 * has_preferred_length
                + 0.1 * (quote.phrase_text.lower() == name)
            )

        index = max(reversed(quotes), key=score_quote)
        self._is_quoted[data.respondent_codes[data.text_codes[index]]] = True
        return quotes[index], data.get_source(index)

    def _filter_unquoted(self, indices: Codes) -> list[int]:
        data = self._summary.data
        is_quoted = self._is_quoted[data.respondent_codes[data.text_codes[indices]]]
        is_candidate = (data.label_codes[indices] == 0) & ~is_quoted
        return list(indices[is_candidate][-_MAX_QUOTE_CANDIDATES:].tolist())


class PageData:
    """Collects the statistics that the templates link to, and serializes the script's data.

    Quotes are sampled for every registered statistic, so templates must serialize last.
    """

    def __init__(self, data: ReportData) -> None:
        self._data = data
        self._ids_by_scope: dict[Scope, int] = {}
        self._opinion_groups: list[Codes] = []
        subjects = (data.targets, data.topics, data.reasons, *data.change_levels)
        self._facets: list[Facet] = [*filter(None, subjects), *data.all_groupings]

    def register_statistic(self, statistic: Statistic) -> int:
        """Return the index of the statistic's scope in the serialized `scopes`."""
        if statistic.scope not in self._ids_by_scope:
            self._ids_by_scope[statistic.scope] = len(self._opinion_groups)
            self._opinion_groups.append(statistic.opinion_indices)
        return self._ids_by_scope[statistic.scope]

    def serialize_quotes(self) -> list[list[object]]:
        """Return the sampled quotes, by descending confidence."""
        data, date_index = self._data, len(self._data.groupings)
        sampled = {
            index: data.quotes[index]
            for index in sample_quotes(self._opinion_groups, data.label_codes).tolist()
        }
        return [
            [
                index,
                quote.parts,
                quote.direction,
                quote.location,
                quote.confidence,
                *data.get_source(index)[date_index:],
            ]
            for index, quote in sorted(sampled.items(), key=lambda pair: -(pair[1].confidence or 0))
        ]

    def serialize_data(self) -> dict[str, object]:
        data, timeline = self._data, self._data.timeline
        return {
            "id": zlib.crc32(ascii([facet.names for facet in self._facets]).encode()),
            "noun": data.noun,
            "labels": [[*label, label.word] for label in data.labels],
            "labelCodes": _pack_codes(data.label_codes),
            "textCodes": _pack_codes(data.text_codes),
            "textNoun": data.text_noun,
            "respondentCodes": _pack_codes(data.respondent_codes) if data.is_survey else None,
            "textCount": len(data.days),
            "facets": [
                {
                    "kind": facet.kind,
                    "byText": facet.is_per_text,
                    "heading": facet.heading,
                    "names": facet.names,
                    "codes": _pack_codes(facet.codes),
                }
                for facet in self._facets
            ],
            "timeline": timeline
            and {
                "unit": timeline.unit,
                "names": [period.name for period in timeline.periods],
                "codes": _pack_codes(timeline.codes),
            },
            "scopes": list(map(self._serialize_scope, self._ids_by_scope)),
        }

    def _serialize_scope(self, scope: Scope) -> list[object]:
        subject, group, period = scope
        facet_values = [
            value and [self._facets.index(value.facet), *value[1:]] for value in (subject, group)
        ]
        return [*facet_values, period and [period.indices[0], period.indices[-1], period.name]]


def _pack_codes(codes: Codes) -> list[object]:
    """Return the width of each integer in bytes, and `codes` as little-endian Base64."""
    byte_width = next(size for size in (1, 2, 4) if codes.max(initial=0) < 1 << 8 * size - 1)
    return [byte_width, base64.b64encode(codes.astype(f"<i{byte_width}").tobytes()).decode()]
