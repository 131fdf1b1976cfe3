"""Label counts for any subset of opinions, and the share of the focus label in that subset.

`splitScope` in assets/report-count.js repeats this arithmetic for the page's interactive views.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regard._report.facets import Codes, Facet, FacetValue, group_by_code
from regard._report.periods import Period
from regard._report.report_data import ReportData
from regard._report.statistics import compute_wilson_interval

_NO_INDICES: Codes = np.arange(0)


class Scope(NamedTuple):
    """A filter on opinions. A field that is None matches every opinion."""

    subject: FacetValue | None = None
    """A target, a topic or a reason."""
    group: FacetValue | None = None
    """A group, a text column, or a target that stands for the texts that name it."""
    period: Period | None = None


@dataclass(frozen=True, eq=False)
class Statistic:
    """The counts of the opinions in one `scope`."""

    scope: Scope
    counts: list[int]
    """The number of opinions with each label. The first is the focus label."""
    text_count: int
    """Like every count of texts here, it counts a respondent's several texts once."""
    focus_text_count: int
    """The number of texts that have an opinion with the focus label."""
    opinion_indices: Codes = field(repr=False)
    """The indices of the opinions in the scope, ascending."""
    population: Codes = field(repr=False)
    """The indices of all texts in the scope's group and period, regardless of subject."""
    population_size: int

    @property
    def is_text_share(self) -> bool:
        subject = self.scope.subject
        return subject is not None and (subject.is_text_share or subject.facet.is_text_share)

    @property
    def total(self) -> int:
        return len(self.opinion_indices)

    @property
    def numerator(self) -> int:
        return self.focus_text_count if self.is_text_share else self.counts[0]

    @property
    def denominator(self) -> int:
        return self.population_size if self.is_text_share else self.total

    @property
    def sample_size(self) -> int:
        """The interval's sample size. It counts texts, as opinions in a text are correlated."""
        return self.population_size if self.is_text_share else self.text_count

    @property
    def share(self) -> float:
        return self.numerator / self.denominator

    @property
    def complaint_share(self) -> float:
        """The share of the population that has an opinion with the focus label."""
        return self.focus_text_count / self.population_size

    @property
    def low(self) -> float:
        return compute_wilson_interval(self.share, self.sample_size)[0]

    @property
    def high(self) -> float:
        return compute_wilson_interval(self.share, self.sample_size)[1]


@dataclass(frozen=True)
class Aggregator:
    """Computes a `Statistic` for a scope, and splits one by subject, group or period."""

    data: ReportData

    @cached_property
    def overall(self) -> Statistic:
        data = self.data
        opinion_indices, population = np.arange(len(data.label_codes)), np.arange(len(data.days))
        return self._create_statistic(Scope(), opinion_indices, population)

    def compute_statistic(self, scope: Scope) -> Statistic:
        (subject, group, period), data = scope, self.data
        text_mask = np.ones(len(data.days), dtype=bool)
        if group and group.facet.is_per_text:
            text_mask &= group.facet.codes == group.code
        elif group:
            text_mask[:] = False
            text_mask[data.text_codes[group.facet.codes == group.code]] = True
        if period and data.timeline:
            text_mask &= np.isin(data.timeline.codes, period.indices)
        opinion_mask = text_mask[data.text_codes]
        for value in (subject, group):
            if value and not value.facet.is_per_text:
                opinion_mask &= value.facet.codes == value.code
        return self._create_statistic(
            scope, np.flatnonzero(opinion_mask), np.flatnonzero(text_mask)
        )

    def split_by_subject(self, statistic: Statistic, facet: Facet | None) -> list[Statistic]:
        """Return a statistic for each value of `facet`, by descending opinion count."""
        if facet is None:
            return []
        parts = [
            self._create_statistic(
                statistic.scope._replace(subject=FacetValue(facet, code)),
                opinion_indices,
                statistic.population,
                statistic.population_size,
            )
            for code, opinion_indices in group_by_code(
                statistic.opinion_indices, facet.codes
            ).items()
        ]
        return sorted(
            parts, key=lambda part: (-part.total, part.scope.subject and part.scope.subject.name)
        )

    def split_by_group(self, statistic: Statistic, facet: Facet) -> list[Statistic]:
        """Return a statistic for each group in `facet`, by descending opinion count."""
        split = self._split_by_text_codes if facet.is_per_text else self._split_by_opinion_codes
        parts = [
            self._create_statistic(
                statistic.scope._replace(group=FacetValue(facet, code)), *indices
            )
            for code, indices in split(statistic, facet.codes).items()
        ]
        return sorted(
            parts, key=lambda part: (-part.total, part.scope.group and part.scope.group.name)
        )

    def split_by_period(self, statistic: Statistic) -> list[Statistic]:
        """Return a statistic for each period, in chronological order."""
        if (timeline := self.data.timeline) is None:
            return []
        return [
            self._create_statistic(
                statistic.scope._replace(period=timeline.periods[code]), *indices
            )
            for code, indices in self._split_by_text_codes(statistic, timeline.codes).items()
        ]

    def _split_by_text_codes(
        self, statistic: Statistic, codes: Codes
    ) -> dict[int, tuple[Codes, Codes]]:
        """Return the opinion and text indices for each per-text code whose share is defined."""
        opinion_indices = group_by_code(statistic.opinion_indices, codes[self.data.text_codes])
        return {
            code: (opinion_indices.get(code, _NO_INDICES), population)
            for code, population in group_by_code(statistic.population, codes).items()
            if code in opinion_indices or statistic.is_text_share
        }

    def _split_by_opinion_codes(
        self, statistic: Statistic, codes: Codes
    ) -> dict[int, tuple[Codes, Codes]]:
        """Return the opinion indices for each per-opinion code, and the texts with that code."""
        text_codes = self.data.text_codes
        all_indices = group_by_code(
            np.flatnonzero(np.isin(text_codes, statistic.population)), codes
        )
        return {
            code: (indices, np.unique(text_codes[all_indices[code]]))
            for code, indices in group_by_code(statistic.opinion_indices, codes).items()
        }

    def _create_statistic(
        self,
        scope: Scope,
        opinion_indices: Codes,
        population: Codes,
        population_size: int | None = None,
    ) -> Statistic:
        data = self.data
        labels = data.label_codes[opinion_indices]
        texts = data.respondent_codes[data.text_codes[opinion_indices]]
        if population_size is None:
            population_size = len(
                np.unique(data.respondent_codes[population]) if data.is_survey else population
            )
        counts = np.bincount(labels, minlength=len(self.data.labels)).tolist()
        text_count, focus_text_count = (
            len(set(codes.tolist())) for codes in (texts, texts[labels == 0])
        )
        return Statistic(
            scope,
            counts,
            text_count,
            focus_text_count,
            opinion_indices,
            population,
            population_size,
        )
