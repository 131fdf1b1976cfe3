"""The rankings of a report, and the findings that its page starts with."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regard._report.aggregation import Aggregator, Statistic
from regard._report.brands import BrandGrid, build_brand_grid
from regard._report.changes import Change, find_changes
from regard._report.comparison import Comparison, compare_groups
from regard._report.facets import FacetValue
from regard._report.impact import Estimate, RatingEstimator
from regard._report.rendering import format_percent
from regard._report.report_data import ReportData
from regard._report.statistics import (
    ALPHA,
    MIN_TEXT_COUNT,
    compute_fisher_p_value,
    compute_wilson_interval,
)

RANKING_SIZE = 10

_MAX_THEMES = 6
_MAX_REASONS = 5
_MAX_PRIORITIES = 5
_MAX_PRIORITY_REASONS = 2
_MIN_DOMINANT_GROUP_TEXTS = 3
_MAX_PRAISED = 3
_MAX_PRAISE_CANDIDATES = 30
_MIN_DOMINANT_GROUP_SHARE = 0.75
_MIN_PRAISE_SHARE = 2 / 3


@dataclass(frozen=True)
class ReportSummary:
    """The rankings that both the page and the table show."""

    data: ReportData
    aggregator: Aggregator
    overall: Statistic
    topics: list[Statistic]
    """Sorted by descending number of texts with the focus label."""
    targets: list[Statistic]
    """Sorted by descending number of mentions."""
    min_text_count: int
    """The number of texts that a target needs to appear in `by_share` or `excess`."""
    by_share: list[Statistic]
    """The targets with the highest lower confidence bound on the focus label's share."""
    excess: list[Statistic]
    """The targets whose focus label count most exceeds the count expected at the overall share."""

    @cached_property
    def estimator(self) -> RatingEstimator:
        return RatingEstimator(self.data)

    @cached_property
    def comparison(self) -> Comparison | None:
        return compare_groups(self.aggregator, self.estimator)

    @cached_property
    def brand_grid(self) -> BrandGrid | None:
        return build_brand_grid(self.aggregator, self.targets, self.filter_specific(self.topics))

    @property
    def has_costs(self) -> bool:
        return self.data.ratings is not None and self.data.labels[0].tone == "bad"

    def rank_by_cost(self, statistics: list[Statistic]) -> list[Statistic]:
        """Sort by descending cost in rating. Without `has_costs`, retain the order."""
        return sorted(statistics, key=self.estimator.get_impact) if self.has_costs else statistics

    def get_reasons(self, topic: Statistic) -> list[Statistic]:
        """Return the reasons of `topic`, by descending text count."""
        reasons = self.aggregator.split_by_subject(topic, self.data.reasons)
        return sorted(reasons, key=lambda reason: -reason.text_count)

    def filter_specific(self, statistics: list[Statistic]) -> list[Statistic]:
        """Remove the generic subjects: the company itself, and the topics "overall" and "other"."""
        return [
            statistic
            for statistic in statistics
            if statistic.scope.subject not in self.data.generic_values
        ]


def build_summary(data: ReportData) -> ReportSummary:
    aggregator = Aggregator(data)
    overall = aggregator.overall
    topics = sorted(
        aggregator.split_by_subject(overall, data.topics), key=lambda topic: -topic.numerator
    )
    targets = aggregator.split_by_subject(overall, data.targets)
    min_text_count = _compute_min_text_count(overall.text_count)
    candidates = [
        target for target in targets if target.text_count >= min_text_count and target.numerator
    ]
    candidates = [
        target for target in candidates if target.scope.subject not in data.generic_values
    ]
    top_by_lower_bound = sorted(candidates, key=lambda target: -target.low)[:RANKING_SIZE]
    by_share = sorted(top_by_lower_bound, key=lambda target: -target.share)
    above_overall = [
        target for target in candidates if _is_share_higher(target, overall) or len(targets) == 1
    ]
    excess = sorted(
        above_overall, key=lambda target: overall.share * target.total - target.numerator
    )[:3]
    return ReportSummary(
        data, aggregator, overall, topics, targets, min_text_count, by_share, excess
    )


def _is_share_higher(statistic: Statistic, other: Statistic) -> bool:
    """Return whether `statistic` has a higher share than `other`, even after rounding."""
    return statistic.share > other.share and format_percent(statistic.share) != format_percent(
        other.share
    )


def _compute_min_text_count(text_count: int) -> int:
    """Return the text count that a target needs to be ranked, which grows with `text_count`.

    Among thousands of rare targets some are all negative by chance, and would fill the ranking. In
    a small file every target is rare, so the threshold is lower.
    """
    return max(1, min(MIN_TEXT_COUNT, text_count // 20), round(text_count / 1000))


class Theme(NamedTuple):
    statistic: Statistic
    reasons: list[Statistic]
    group: Statistic | None
    """The group in which the topic's share is significantly higher than in the others."""


class Concern(NamedTuple):
    statistic: Statistic
    is_significant: bool
    """Whether the target differs significantly from other targets, in a group or over time."""
    group: Statistic | None
    """The group with a significantly higher share, or else with most of the focus label count."""


class Priority(NamedTuple):
    """A topic to fix, or a target if there are no topics."""

    statistic: Statistic
    impact: Estimate | None
    mean: Estimate | None
    """The mean rating of those who complain. Like `impact`, it is None without costs."""
    reasons: list[Statistic]


class Findings(NamedTuple):
    changes: list[Change]
    themes: list[Theme]
    minor_themes: list[Theme]
    """The topics that rank directly below `themes`."""
    concerns: list[Concern]
    """The targets to highlight, if the user named the targets or there are no themes."""
    group: Statistic | None
    praised: list[Statistic]
    """The subjects that are significantly positive and appear in no negative finding."""
    priorities: list[Priority]


def select_findings(summary: ReportSummary) -> Findings:
    """Select the findings. A difference is reported only if it is statistically significant."""
    changes = find_changes(summary.aggregator)
    topics = [topic for topic in summary.filter_specific(summary.topics) if topic.numerator]
    themes = [
        Theme(topic, _select_reasons(topic, summary), _find_top_group(topic, summary))
        for topic in topics[:_MAX_THEMES]
    ]
    next_topics = [topic for topic in topics[_MAX_THEMES : 2 * _MAX_THEMES] if topic.numerator > 1]
    minor_themes = [Theme(topic, summary.get_reasons(topic)[:1], None) for topic in next_topics]
    targets = summary.excess if summary.data.has_named_targets or not themes else []
    concerns = [_create_concern(target, summary, changes) for target in targets]
    group = _find_top_group(summary.overall, summary) if len(summary.targets) != 1 else None
    priorities = _select_priorities(summary)
    criticized = {theme.statistic.scope.subject for theme in themes}
    criticized |= {priority.statistic.scope.subject for priority in priorities}
    praised = _select_praised(summary, changes, targets, criticized)
    minor_themes = [theme for theme in minor_themes if theme.statistic not in praised]
    return Findings(changes, themes, minor_themes, concerns, group, praised, priorities)


def _select_priorities(summary: ReportSummary) -> list[Priority]:
    """Return the costliest complaints, or the commonest if none lowers the rating.

    In a comparison they are those of the second group, so that none has already gone away.
    """
    estimator, topics, targets = summary.estimator, summary.topics, summary.targets
    if summary.comparison:
        topics, targets = (
            summary.aggregator.split_by_subject(summary.comparison.groups[1], facet)
            for facet in (summary.data.topics, summary.data.targets)
        )
    subjects = summary.filter_specific(topics) or summary.filter_specific(targets)
    subjects = sorted(
        (subject for subject in subjects if subject.focus_text_count),
        key=lambda subject: -subject.focus_text_count,
    )
    costly = [
        subject
        for subject in summary.rank_by_cost(subjects)
        if summary.has_costs and estimator.get_impact(subject) < 0
    ]
    priorities = []
    for subject in (costly or subjects)[:_MAX_PRIORITIES]:
        reasons = summary.get_reasons(subject)
        reasons = [reason for reason in reasons if reason.text_count > 1] or reasons
        if costly:
            reasons = [r for r in summary.rank_by_cost(reasons) if estimator.get_impact(r) < 0]
        priorities.append(
            Priority(
                subject,
                estimator.estimate_impact(subject) if costly else None,
                estimator.estimate_mean(subject) if costly else None,
                reasons[:_MAX_PRIORITY_REASONS],
            )
        )
    return priorities


def _select_reasons(topic: Statistic, summary: ReportSummary) -> list[Statistic]:
    """Return the top reasons. A reason from a single text must rank in the top three."""
    reasons = summary.get_reasons(topic)[:_MAX_REASONS]
    return [reason for rank, reason in enumerate(reasons) if reason.text_count > 1 or rank < 3]


def _create_concern(statistic: Statistic, summary: ReportSummary, changes: list[Change]) -> Concern:
    group = _find_top_group(statistic, summary)
    has_changed = statistic.scope.subject in [
        subject._replace(is_text_share=False)
        for change in changes
        if (subject := change.overall.scope.subject)
    ]
    comparison_count = sum(target.text_count >= MIN_TEXT_COUNT for target in summary.targets)
    is_significant = bool(group or has_changed) or _is_significantly_higher(
        statistic, summary.overall, comparison_count
    )
    if group is None:
        group = next(
            (
                candidate
                for candidate in _split_by_groups(statistic, summary)
                if candidate.numerator >= _MIN_DOMINANT_GROUP_SHARE * statistic.numerator
                and candidate.focus_text_count >= _MIN_DOMINANT_GROUP_TEXTS
            ),
            None,
        )
    return Concern(statistic, is_significant, group)


def _is_significantly_higher(part: Statistic, parent: Statistic, comparison_count: int) -> bool:
    """Test `part` against the remainder of `parent`, with Bonferroni correction."""
    other_denominator = parent.denominator - part.denominator
    if (
        part.text_count < MIN_TEXT_COUNT
        or not other_denominator
        or not _is_share_higher(part, parent)
    ):
        return False
    sample_size, other_size = (
        part.sample_size,
        max(1, parent.sample_size * other_denominator // parent.denominator),
    )
    successes, other_successes = (
        round(part.share * sample_size),
        round((parent.numerator - part.numerator) / other_denominator * other_size),
    )
    return (
        compute_fisher_p_value(
            successes, sample_size, successes + other_successes, sample_size + other_size
        )
        <= ALPHA / _MAX_THEMES / comparison_count
    )


def _split_by_groups(statistic: Statistic, summary: ReportSummary) -> list[Statistic]:
    """Split `statistic` by group. Text columns are excluded: "cons" is trivially more negative."""
    facets = (
        facet for facet in summary.data.groupings if facet.kind == "group" and len(facet.names) > 1
    )
    return [
        group for facet in facets for group in summary.aggregator.split_by_group(statistic, facet)
    ]


def _find_top_group(statistic: Statistic, summary: ReportSummary) -> Statistic | None:
    groups = _split_by_groups(statistic, summary)
    significant_groups = [
        group for group in groups if _is_significantly_higher(group, statistic, len(groups))
    ]
    return max(
        significant_groups,
        key=lambda group: group.numerator - statistic.share * group.denominator,
        default=None,
    )


def _select_praised(
    summary: ReportSummary,
    changes: list[Change],
    concerns: list[Statistic],
    criticized: set[FacetValue | None],
) -> list[Statistic]:
    data = summary.data
    if data.labels[-1].tone != "good":
        return []
    is_in_increase = np.zeros(len(data.label_codes), dtype=bool)
    for change in changes:
        if change.is_increase and change.overall.scope.subject:
            is_in_increase[change.during.opinion_indices] = True
    is_in_increase &= data.label_codes == 0
    statistics = summary.filter_specific(
        summary.targets if concerns or not summary.topics else summary.topics
    )
    praised = [
        statistic
        for statistic in sorted(statistics, key=lambda statistic: -statistic.counts[-1])[
            :_MAX_PRAISE_CANDIDATES
        ]
        if statistic.text_count >= MIN_TEXT_COUNT
        and compute_wilson_interval(statistic.counts[-1] / statistic.total, statistic.text_count)[0]
        > _MIN_PRAISE_SHARE
        if statistic not in concerns
        and statistic.scope.subject not in criticized
        and is_in_increase[statistic.opinion_indices].sum() < MIN_TEXT_COUNT
        and not _find_top_group(statistic, summary)
    ]
    return praised[:_MAX_PRAISED]
