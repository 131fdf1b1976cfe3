"""Change-point detection: when a share stepped up or down, or a spike began and ended.

For each subject (a target, a topic or a reason) and group, every range of periods is compared with
the remaining periods. The likelihood ratio selects the best range, which is reported if Fisher's
exact test is significant after Bonferroni correction for all subjects and groups.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._report.aggregation import Aggregator, Scope, Statistic
from regard._report.facets import Codes, Facet, FacetValue
from regard._report.periods import merge_periods
from regard._report.report_data import ReportData
from regard._report.statistics import ALPHA, MIN_TEXT_COUNT, compute_fisher_p_value

_MAX_CHANGES = 4
_MAX_REASONS = 3
_MIN_SOURCE_SHARE = 0.8

_MIN_SHARE_DIFFERENCE = 0.015
_MIN_SHARE_RATIO = 1.2
# A log-likelihood penalty, so that one low period at the end does not turn a step into a spike.
_SPIKE_PENALTY = 3.0

Mask = NDArray[np.bool_]


class Change(NamedTuple):
    overall: Statistic
    """The statistic for the subject and group over all periods."""
    before: Statistic
    during: Statistic
    after: Statistic | None
    """None for a step, which lasts until the final period."""
    topic: FacetValue | None
    """If the subject is a reason, the topic that it belongs to."""
    reasons: list[Statistic]
    """For an increase, the reasons in `during` that grew most."""

    @property
    def is_increase(self) -> bool:
        return self.during.share > self.before.share


class _Series(NamedTuple):
    """Text counts, with one column for each period and one row for each of `scopes`."""

    scopes: list[Scope]
    successes: Codes
    sizes: Codes


class _Candidate(NamedTuple):
    score: float
    scope: Scope
    before: range
    during: range
    after: range


def find_changes(aggregator: Aggregator) -> list[Change]:
    """Return up to `_MAX_CHANGES` changes, in descending order of priority.

    The opinions of each change are excluded from later searches, so that it is not reported again
    in a wider scope.
    """
    data = aggregator.data
    if data.timeline is None or len(data.timeline.periods) < 2:
        return []
    # Masks of the opinions that no change explains yet, for per-subject and for overall series.
    subject_mask = np.ones(len(data.label_codes), dtype=bool)
    overall_mask = subject_mask.copy()
    changes: list[Change] = []
    # Pairs of a subject facet and `is_text_share`. A target can worsen in its share of negative
    # mentions, or in the share of all texts that complain about it.
    measures = [(None, False), (data.targets, False), (data.targets, True)]
    measures += [
        (facet, True) for facet in (data.topics, data.reasons, *data.change_levels) if facet
    ]
    test_count = 0
    for _ in range(_MAX_CHANGES):
        all_series = [
            _build_series(
                data, subjects, groups, subject_mask if subjects else overall_mask, is_text_share
            )
            for subjects, is_text_share in measures
            for groups in (None, *(facet for facet in data.groupings if len(facet.names) > 1))
        ]
        test_count = test_count or sum(len(series.scopes) for series in all_series)
        candidates = [
            candidate for series in all_series for candidate in _iter_candidates(series, test_count)
        ]
        if not candidates:
            break
        candidate = max(candidates, key=_compute_priority)
        change = _create_change(aggregator, candidate)
        explained_indices = change.overall.opinion_indices
        if group := _find_source_group(aggregator, change):
            candidate = candidate._replace(scope=candidate.scope._replace(group=group))
            change = _create_change(aggregator, candidate)
        overall_mask[explained_indices] = False
        if candidate.scope.subject:
            subject_mask[explained_indices] = False
        if change.topic and change.topic not in data.generic_values:
            # The topic's other reasons are likely to be other wordings of the same problem.
            topic_scope = candidate.scope._replace(subject=change.topic)
            subject_mask[aggregator.compute_statistic(topic_scope).opinion_indices] = False
        # The test counts texts, but the page shows mentions, so check the difference again.
        if abs(change.during.share - change.before.share) >= _MIN_SHARE_DIFFERENCE:
            changes.append(change)
    return changes


def _find_source_group(aggregator: Aggregator, change: Change) -> FacetValue | None:
    """Return the group that accounts for nearly all of an increase over all groups, if any.

    A small group can have too few earlier texts for its own series to be significant.
    """
    subject, group, _ = change.overall.scope
    if subject is None or group or not change.is_increase or not change.during.is_text_share:
        return None
    for facet in aggregator.data.groupings:
        earlier_groups = {
            part.scope.group for part in aggregator.split_by_group(change.before, facet)
        }
        later_groups = change.after and {
            part.scope.group for part in aggregator.split_by_group(change.after, facet)
        }
        for part in aggregator.split_by_group(change.during, facet):
            if (
                part.numerator >= _MIN_SOURCE_SHARE * change.during.numerator
                and 2 * part.denominator <= change.during.denominator
                and part.scope.group in earlier_groups & (later_groups or earlier_groups)
            ):
                return part.scope.group
    return None


def _compute_priority(candidate: _Candidate) -> float:
    """Weight the score towards narrow scopes, which are more informative than wider ones.

    A cluster has a less readable name than a topic, so it must show the change more clearly.
    """
    return (
        candidate.score
        * (2 if candidate.scope.subject else 1)
        * (0.8 if (subject := candidate.scope.subject) and subject.facet.kind == "cluster" else 1)
        * (1.2 if candidate.scope.group else 1)
    )


def _build_series(
    data: ReportData,
    subjects: Facet | None,
    groups: Facet | None,
    opinion_mask: Mask,
    is_text_share: bool,
) -> _Series:
    """Count the texts in each period, for each pair of a value of `subjects` and of `groups`.

    Pairs with fewer than `MIN_TEXT_COUNT` successes or failures are omitted.
    """
    assert data.timeline is not None
    periods, period_count = data.timeline.codes, len(data.timeline.periods)
    group_codes = groups.codes if groups else np.zeros_like(periods)
    group_count = len(groups.names) if groups else 1
    codes = subjects.codes if subjects else np.zeros_like(data.text_codes)
    generic_codes = [value.code for value in data.generic_values if value.facet is subjects]
    opinion_mask = (
        opinion_mask
        & (codes >= 0)
        & ~np.isin(codes, generic_codes)
        & (periods[data.text_codes] >= 0)
    )
    # One observation for each respondent and subject. A respondent has one text in each column.
    text_units = np.arange(len(periods))
    if groups is None or groups.kind != "text column":
        text_units = data.respondent_codes
    is_counted = (periods >= 0) & (text_units == np.arange(len(periods)))
    pairs, pair_indices = np.unique(
        (codes * len(periods) + text_units[data.text_codes])[opinion_mask], return_inverse=True
    )
    subject_codes, text_indices = np.divmod(pairs, len(periods))
    focus_shares = np.bincount(pair_indices, data.label_codes[opinion_mask] == 0) / np.bincount(
        pair_indices
    )
    is_success = focus_shares > 0 if is_text_share else focus_shares >= 0.5
    keys = subject_codes * group_count + group_codes[text_indices]
    retained_keys, counts = np.unique(keys[is_success], return_counts=True)
    retained_keys = retained_keys[counts >= MIN_TEXT_COUNT]
    is_retained = np.isin(keys, retained_keys)
    rows = retained_keys.searchsorted(keys)
    successes = _count_pairs(
        rows[is_retained & is_success],
        periods[text_indices[is_retained & is_success]],
        len(retained_keys),
        period_count,
    )
    if is_text_share:
        sizes = _count_pairs(
            group_codes[is_counted], periods[is_counted], group_count, period_count
        )[retained_keys % group_count]
    else:
        sizes = _count_pairs(
            rows[is_retained], periods[text_indices[is_retained]], len(retained_keys), period_count
        )
    has_enough_failures = (sizes - successes).sum(1) >= MIN_TEXT_COUNT
    is_target_text_share = is_text_share and subjects is data.targets
    scopes = [
        Scope(
            _create_facet_value(subjects, key // group_count, is_target_text_share),
            _create_facet_value(groups, key % group_count),
        )
        for key in retained_keys[has_enough_failures].tolist()
    ]
    return _Series(scopes, successes[has_enough_failures], sizes[has_enough_failures])


def _create_facet_value(
    facet: Facet | None, code: int, is_text_share: bool = False
) -> FacetValue | None:
    return None if facet is None else FacetValue(facet, code, is_text_share)


def _count_pairs(rows: Codes, columns: Codes, height: int, width: int) -> Codes:
    return np.bincount(rows * width + columns, minlength=height * width).reshape(height, width)


def _iter_candidates(series: _Series, test_count: int) -> Iterator[_Candidate]:
    """Yield each row's best range of periods, if it is significant across `test_count` rows."""
    row_count, period_count = series.successes.shape
    successes, sizes = series.successes.cumsum(1), series.sizes.cumsum(1)
    total_successes, total_sizes = successes[:, -1:], sizes[:, -1:]
    scores, bounds = np.zeros(row_count), np.zeros((row_count, 2), dtype=np.int64)
    for start in range(1, period_count):
        range_successes, range_sizes = (
            cumulative[:, start:] - cumulative[:, start - 1 : start]
            for cumulative in (successes, sizes)
        )
        ratios = _compute_log_likelihood_ratio(
            range_successes, range_sizes, total_successes, total_sizes
        )
        ratios -= _SPIKE_PENALTY * (sizes[:, start:] < total_sizes)
        ratios[sizes[:, start - 1] == 0] = 0
        is_better = ratios.max(1) > scores
        scores[is_better] = ratios.max(1)[is_better]
        bounds[is_better] = np.column_stack([np.full(row_count, start), start + ratios.argmax(1)])[
            is_better
        ]
    for row in np.flatnonzero(scores > 0).tolist():
        first, last = bounds[row].tolist()
        nonempty_periods = np.flatnonzero(series.sizes[row]).tolist()
        before = _get_enclosing_range([index for index in nonempty_periods if index < first])
        during = _get_enclosing_range(
            [index for index in nonempty_periods if first <= index <= last]
        )
        after = _get_enclosing_range([index for index in nonempty_periods if index > last])
        inside_successes, inside_size = (
            int(counts[row, first : last + 1].sum()) for counts in (series.successes, series.sizes)
        )
        row_successes, row_size = int(total_successes[row, 0]), int(total_sizes[row, 0])
        if inside_successes * row_size < row_successes * inside_size:
            inside_successes, row_successes = (
                inside_size - inside_successes,
                row_size - row_successes,
            )
        # `ALPHA` is divided equally among steps and spikes, upward and downward.
        range_count = math.comb(len(nonempty_periods) - 1, 2 if after else 1)
        p_value = compute_fisher_p_value(inside_successes, inside_size, row_successes, row_size)
        if p_value <= ALPHA / (4 * range_count * test_count):
            yield _Candidate(float(scores[row]), series.scopes[row], before, during, after)


def _compute_log_likelihood_ratio(
    successes: Codes, size: Codes, total_successes: Codes, total_size: Codes
) -> NDArray[np.float64]:
    """Compare separate shares inside and outside a range with one common share.

    The result is 0 where the shares differ too little, or either is based on too few texts.
    """
    outside_successes, outside_size = total_successes - successes, total_size - size
    inside_share, outside_share = (
        successes / np.maximum(size, 1),
        outside_successes / np.maximum(outside_size, 1),
    )
    low, high = np.minimum(inside_share, outside_share), np.maximum(inside_share, outside_share)
    is_material = (high >= _MIN_SHARE_RATIO * low) | (1 - low >= _MIN_SHARE_RATIO * (1 - high))
    is_material &= (high - low >= _MIN_SHARE_DIFFERENCE) & (
        np.minimum(size, outside_size) >= MIN_TEXT_COUNT
    )
    ratio = (
        _compute_log_likelihood(successes, size)
        + _compute_log_likelihood(outside_successes, outside_size)
        - _compute_log_likelihood(total_successes, total_size)
    )
    return np.where(is_material, ratio, 0.0)


def _compute_log_likelihood(successes: Codes, size: Codes) -> NDArray[np.float64]:
    """Return the maximized binomial log-likelihood, without the binomial coefficient."""
    success_term, failure_term, size_term = (
        count * np.log(np.maximum(count, 1)) for count in (successes, size - successes, size)
    )
    return np.asarray(success_term + failure_term - size_term)


def _get_enclosing_range(indices: list[int]) -> range:
    return range(indices[0], indices[-1] + 1) if indices else range(0)


def _create_change(aggregator: Aggregator, candidate: _Candidate) -> Change:
    timeline = aggregator.data.timeline
    assert timeline is not None

    def compute_for_periods(period_indices: range) -> Statistic:
        return aggregator.compute_statistic(
            candidate.scope._replace(period=merge_periods(timeline, period_indices))
        )

    overall = aggregator.compute_statistic(candidate.scope)
    before, during = map(compute_for_periods, (candidate.before, candidate.during))
    after = compute_for_periods(candidate.after) if candidate.after else None
    subject, topics = candidate.scope.subject, aggregator.data.topics
    if topics and subject and subject.facet.kind == "reason":
        topic = FacetValue(topics, int(topics.codes[overall.opinion_indices[0]]))
        return Change(overall, before, during, after, topic, [])
    return Change(overall, before, during, after, None, _rank_reasons(aggregator, before, during))


def _rank_reasons(aggregator: Aggregator, before: Statistic, during: Statistic) -> list[Statistic]:
    """Return the reasons in `during` with the most texts beyond what `before` would predict."""
    data = aggregator.data
    if during.share <= before.share:
        return []
    previous_shares = {
        reason.scope.subject: reason.share
        for reason in aggregator.split_by_subject(before, data.reasons)
    }
    increases = {
        reason: reason.share - previous_shares.get(reason.scope.subject, 0)
        for reason in aggregator.split_by_subject(during, data.reasons)
        if reason.text_count > 1 and reason.scope.subject not in data.generic_values
    }
    ranked = sorted(increases, key=increases.__getitem__, reverse=True)
    return [reason for reason in ranked[:_MAX_REASONS] if increases[reason] > 0]
