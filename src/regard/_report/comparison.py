"""Comparing two groups: which complaints are new, grew, shrank or went away in the second."""

import math
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from regard._report.aggregation import Aggregator, Scope, Statistic
from regard._report.facets import Codes, Facet
from regard._report.impact import Estimate, RatingEstimator
from regard._report.report_data import ReportData
from regard._report.statistics import ALPHA, MIN_TEXT_COUNT, compute_two_sided_p_value
from regard._report.wordings import Wording, find_wordings

_FAMILY_ALPHA = ALPHA / 5
"""`ALPHA` is divided among the totals, topics, reasons, targets and wordings."""
_MIN_SHARE_RATIO = 1.2
_MIN_NEW_RATIO = 10
_MAX_ABSENT_SHARE = 0.02
_MAX_PHRASES = 4
_MAX_PHRASE_CANDIDATES = 500
_MIN_OVERLAP = 0.5

type DifferenceKind = Literal["new", "grew", "shrank", "gone"]


class Difference(NamedTuple):
    """A significant difference in the share of texts that complain of one subject."""

    first: Statistic
    second: Statistic
    p_value: float
    """Corrected for the number of subjects of its kind."""

    @property
    def kind(self) -> DifferenceKind:
        return classify_difference(self.first.complaint_share, self.second.complaint_share)

    @property
    def is_increase(self) -> bool:
        return self.second.complaint_share > self.first.complaint_share

    @property
    def higher(self) -> Statistic:
        return self.second if self.is_increase else self.first


class ComparisonItem(NamedTuple):
    """One finding: a difference, with the reasons and wordings that describe the same texts."""

    name: str
    kind: DifferenceKind
    counts: tuple[int, int]
    """The number of complaining respondents in each group."""
    difference: Difference | None
    """None if only a wording differs."""
    reasons: list[Difference]
    wordings: list[Wording]
    phrases: list[tuple[str, int]]
    """The commonest phrases in the group with the higher share, with their opinion counts."""
    opinion_indices: Codes
    """The complaints in the group with the higher share."""

    @property
    def is_increase(self) -> bool:
        return self.kind in ("new", "grew")

    @property
    def examples(self) -> list[str]:
        """The wordings, reasons and phrases that are listed under `name`."""
        reasons = (reason.higher.scope.subject for reason in self.reasons)
        return [
            *(wording.text for wording in self.wordings[0 if self.difference else 1 :]),
            *(subject.name for subject in reasons if subject),
            *(phrase for phrase, _ in self.phrases),
        ]


class Comparison(NamedTuple):
    groups: tuple[Statistic, Statistic]
    names: tuple[str, str]
    complaint_p_value: float
    """For the share of texts with any complaint."""
    ratings: tuple[Estimate, Estimate] | None
    has_rating_difference: bool
    differences: list[Difference]
    items: list[ComparisonItem]
    """The increases, then the decreases, each by descending difference in share."""

    @property
    def has_complaint_difference(self) -> bool:
        return self.complaint_p_value <= _FAMILY_ALPHA / 2

    def get_shares(self, counts: tuple[int, int]) -> tuple[float, float]:
        first, second = self.groups
        return counts[0] / first.population_size, counts[1] / second.population_size


def classify_difference(first_share: float, second_share: float) -> DifferenceKind:
    low, high = sorted((first_share, second_share))
    is_absent = low <= _MAX_ABSENT_SHARE and _MIN_NEW_RATIO * low <= high
    if second_share > first_share:
        return "new" if is_absent else "grew"
    return "gone" if is_absent else "shrank"


def compare_groups(aggregator: Aggregator, estimator: RatingEstimator) -> Comparison | None:
    """Compare the two groups in `ReportData.compared_groups`, if there are any."""
    data = aggregator.data
    if data.compared_groups is None:
        return None
    first, second = (aggregator.compute_statistic(Scope(group=g)) for g in data.compared_groups)
    groups = first, second
    # A target's own name and reasons trivially differ from those of another target.
    are_targets = not data.compared_groups[0].facet.is_per_text
    topics, reasons, targets = (
        _find_differences(aggregator, groups, facet)
        for facet in (
            data.topics,
            None if are_targets else data.reasons,
            data.targets
            if not are_targets and (data.has_named_targets or not data.topics)
            else None,
        )
    )
    items: list[ComparisonItem] = []
    for difference in (*topics, *targets):
        items.append(_create_item(data, difference))
    for reason in reasons:
        if parent := _find_parent(data, items, reason.higher.opinion_indices, reason.is_increase):
            parent.reasons.append(reason)
        else:
            items.append(_create_item(data, reason))
    for wording in find_wordings(data, groups, _FAMILY_ALPHA):
        counts, indices = wording.counts, wording.opinion_indices
        kind = classify_difference(
            counts[0] / first.population_size, counts[1] / second.population_size
        )
        # A wording is tested among the complaining texts, so its share of all texts may not differ.
        if _compute_p_value(counts, groups) > _FAMILY_ALPHA:
            continue
        item = ComparisonItem(f"“{wording.text}”", kind, counts, None, [], [wording], [], indices)
        if parent := _find_parent(data, items, indices, item.is_increase):
            parent.wordings.append(wording)
        else:
            items.append(item)
    items = list(map(_limit_examples, items))
    items.sort(
        key=lambda item: (
            not item.is_increase,
            -abs(item.counts[0] / first.population_size - item.counts[1] / second.population_size),
        )
    )
    first_rating, second_rating = map(estimator.estimate_mean, groups)
    ratings = (first_rating, second_rating) if first_rating and second_rating else None
    return Comparison(
        groups,
        (data.compared_groups[0].name, data.compared_groups[1].name),
        _compute_p_value((first.focus_text_count, second.focus_text_count), groups),
        ratings,
        ratings is not None and _are_means_different(*ratings),
        [*topics, *reasons, *targets],
        items,
    )


def _compute_p_value(counts: tuple[int, int], groups: tuple[Statistic, Statistic]) -> float:
    return compute_two_sided_p_value(
        counts[0], groups[0].population_size, counts[1], groups[1].population_size
    )


def _find_differences(
    aggregator: Aggregator, groups: tuple[Statistic, Statistic], facet: Facet | None
) -> list[Difference]:
    """Test each specific value of `facet`, with Bonferroni correction. Sort by p-value."""
    first_counts, second_counts = (
        Counter(
            {
                part.scope.subject: part.focus_text_count
                for part in aggregator.split_by_subject(group, facet)
            }
        )
        for group in groups
    )
    subjects = [
        subject
        for subject, count in (first_counts + second_counts).items()
        if count >= MIN_TEXT_COUNT and subject not in aggregator.data.generic_values
    ]
    differences = []
    for subject in subjects:
        counts = first_counts[subject], second_counts[subject]
        p_value = len(subjects) * _compute_p_value(counts, groups)
        low, high = sorted(
            count / g.population_size for count, g in zip(counts, groups, strict=True)
        )
        if p_value <= _FAMILY_ALPHA and high >= _MIN_SHARE_RATIO * low:
            first, second = (
                aggregator.compute_statistic(group.scope._replace(subject=subject))
                for group in groups
            )
            differences.append(Difference(first, second, p_value))
    return sorted(differences, key=lambda difference: difference.p_value)


def _create_item(data: ReportData, difference: Difference) -> ComparisonItem:
    subject, indices = difference.higher.scope.subject, difference.higher.opinion_indices
    assert subject is not None
    indices = indices[data.label_codes[indices] == 0]
    quotes = (data.quotes[index] for index in indices[:_MAX_PHRASE_CANDIDATES].tolist())
    phrases = Counter(quote.phrase_text.lower() for quote in quotes if quote.phrase)
    return ComparisonItem(
        f"“{subject.name}”" if subject.facet.kind == "reason" else subject.name,
        difference.kind,
        (difference.first.focus_text_count, difference.second.focus_text_count),
        difference,
        [],
        [],
        phrases.most_common(3 * _MAX_PHRASES),
        indices,
    )


def _limit_examples(item: ComparisonItem) -> ComparisonItem:
    """Retain distinct examples, preferring those that were tested, up to `_MAX_PHRASES`."""
    item = item._replace(reasons=item.reasons[: _MAX_PHRASES - 1])
    phrases, wordings = item.phrases, item.wordings
    item = item._replace(phrases=[], wordings=wordings[: 0 if item.difference else 1])
    for wording in wordings[len(item.wordings) :]:
        if len(item.examples) < _MAX_PHRASES and not _is_listed(wording.text, item):
            item.wordings.append(wording)
    for phrase, count in phrases:
        max_count = _MAX_PHRASES if count > 1 else _MAX_PHRASES // 2
        if len(item.examples) < max_count and not _is_listed(phrase, item):
            item.phrases.append((phrase, count))
    return item


def _is_listed(text: str, item: ComparisonItem) -> bool:
    return any(text in example.lower() for example in (item.name, *item.examples))


def _find_parent(
    data: ReportData, items: list[ComparisonItem], opinion_indices: Codes, is_increase: bool
) -> ComparisonItem | None:
    """Return the item that changed in the same direction and has most of these opinions' texts."""
    texts = np.unique(data.text_codes[opinion_indices])

    def compute_overlap(item: ComparisonItem) -> float:
        return float(np.isin(texts, data.text_codes[item.opinion_indices]).mean())

    candidates = [item for item in items if item.is_increase == is_increase]
    parent = max(candidates, key=compute_overlap, default=None)
    return parent if parent and compute_overlap(parent) >= _MIN_OVERLAP else None


def _are_means_different(first: Estimate, second: Estimate) -> bool:
    """Apply a two-sided z-test."""
    if min(first.sample_size, second.sample_size) < 2 * MIN_TEXT_COUNT:
        return False
    error = max(1e-9, math.hypot(first.standard_error, second.standard_error))
    return math.erfc(abs(first.value - second.value) / error / math.sqrt(2)) <= _FAMILY_ALPHA / 2
