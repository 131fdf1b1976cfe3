"""Comparing named targets: a grid of target by topic, and each target's own reasons."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regard._report.aggregation import Aggregator, Scope, Statistic
from regard._report.facets import FacetValue, group_by_code
from regard._report.report_data import ReportData

_MAX_BRANDS = 12
_MAX_TOPICS = 6
_MAX_REASONS = 4


class Brand(NamedTuple):
    overall: Statistic
    cells: list[Statistic | None]
    """One for each of the grid's topics, or None if the target has no opinion on it."""
    reasons: list[Statistic]


class BrandGrid(NamedTuple):
    topics: list[Statistic]
    brands: list[Brand]


def split_reasons_by_target(data: ReportData) -> ReportData:
    """Split each reason by named target, so that no reason counts or quotes another target."""
    reasons = data.reasons
    if reasons is None or not data.has_named_targets or len(data.targets.names) < 2:
        return data
    names: list[str] = []
    codes = np.full(len(reasons.codes), -1)
    for code, reason_indices in group_by_code(np.arange(len(codes)), reasons.codes).items():
        parts = group_by_code(reason_indices, data.targets.codes + 1).values()
        for indices in parts:
            codes[indices] = len(names)
            name = reasons.names[code]
            if len(parts) > 1:
                phrases = Counter(
                    data.quotes.get_phrase_text(index).lower() for index in indices.tolist()
                )
                if name.lower() not in phrases:
                    name = min(phrases, key=lambda phrase: (-phrases[phrase], len(phrase)))
            names.append(name)
    return replace(data, reasons=replace(reasons, names=names, codes=codes))


def get_reason_target(data: ReportData, reason: Statistic) -> str | None:
    """Return the named target that `reason` is about, if there are several to tell apart."""
    if not data.has_named_targets or len(data.targets.names) < 2 or not reason.total:
        return None
    code = data.targets.codes[reason.opinion_indices[0]]
    return data.targets.names[code] if code >= 0 else None


def compute_target_statistic(aggregator: Aggregator, target: Statistic) -> Statistic:
    """Return `target` as a group, whose population is the texts that name it."""
    return aggregator.compute_statistic(Scope(group=target.scope.subject))


def build_brand_grid(
    aggregator: Aggregator, targets: Sequence[Statistic], topics: Sequence[Statistic]
) -> BrandGrid | None:
    """Return the grid of the first `targets` by the most discussed `topics`, if they are named."""
    data = aggregator.data
    if not data.has_named_targets or data.topics is None or len(targets) < 2:
        return None
    columns = sorted(topics, key=lambda topic: -topic.total)[:_MAX_TOPICS]
    brands = []
    for target in targets[:_MAX_BRANDS]:
        overall = compute_target_statistic(aggregator, target)
        cells: dict[FacetValue | None, Statistic] = {
            cell.scope.subject: cell for cell in aggregator.split_by_subject(overall, data.topics)
        }
        reasons = aggregator.split_by_subject(overall, data.reasons)
        brands.append(
            Brand(
                overall,
                [cells.get(topic.scope.subject) for topic in columns],
                sorted(reasons, key=lambda reason: -reason.text_count)[:_MAX_REASONS],
            )
        )
    return BrandGrid(columns, brands)
