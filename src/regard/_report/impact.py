"""Mean ratings, and how much a complaint lowers the mean. This is association, not causation."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from regard._report.aggregation import Scope, Statistic
from regard._report.facets import Codes
from regard._report.report_data import ReportData
from regard._report.statistics import Z_95


class Estimate(NamedTuple):
    value: float
    standard_error: float
    sample_size: int

    @property
    def low(self) -> float:
        return self.value - Z_95 * self.standard_error

    @property
    def high(self) -> float:
        return self.value + Z_95 * self.standard_error


class _Moments(NamedTuple):
    size: int
    total: float
    sum_of_squares: float

    @property
    def mean(self) -> float:
        return self.total / self.size

    def sum_squared_deviations(self, center: float) -> float:
        return max(0.0, self.sum_of_squares - 2 * center * self.total + self.size * center**2)


@dataclass(frozen=True)
class RatingEstimator:
    """Estimates the ratings of a statistic's respondents. Every result is None without ratings."""

    data: ReportData
    _population_moments: dict[Scope, _Moments] = field(default_factory=dict)

    def estimate_mean(self, statistic: Statistic) -> Estimate | None:
        """Return the mean rating of those who complain of the subject, or of all without one."""
        moments = (
            self._get_complaint_moments(statistic)
            if statistic.scope.subject
            else self._get_population_moments(statistic)
        )
        if not moments.size:
            return None
        variance = moments.sum_squared_deviations(moments.mean) / max(1, moments.size - 1)
        return Estimate(moments.mean, math.sqrt(variance / moments.size), moments.size)

    def estimate_impact(self, statistic: Statistic) -> Estimate | None:
        """Return the mean rating of all texts less that of the texts without the complaint."""
        if not statistic.scope.subject:
            return None
        population = self._get_population_moments(statistic)
        complaints = self._get_complaint_moments(statistic)
        others = _Moments(
            population.size - complaints.size,
            population.total - complaints.total,
            population.sum_of_squares - complaints.sum_of_squares,
        )
        if not complaints.size or not others.size:
            return None
        impact = population.mean - others.mean
        # The delta method, which covers both the complaint's share and the two means.
        squared_influence = (
            complaints.sum_squared_deviations(population.mean)
            + others.sum_squared_deviations(others.mean) * (complaints.size / others.size) ** 2
            + others.size * impact**2
        )
        return Estimate(impact, math.sqrt(squared_influence) / population.size, complaints.size)

    def get_impact(self, statistic: Statistic) -> float:
        """Return the impact as a sort key, which is 0 if it is unknown."""
        impact = self.estimate_impact(statistic)
        return impact.value if impact else 0.0

    def _get_population_moments(self, statistic: Statistic) -> _Moments:
        scope = statistic.scope._replace(subject=None)
        if scope not in self._population_moments:
            self._population_moments[scope] = self._compute_moments(statistic.population)
        return self._population_moments[scope]

    def _get_complaint_moments(self, statistic: Statistic) -> _Moments:
        indices = statistic.opinion_indices
        return self._compute_moments(
            self.data.text_codes[indices[self.data.label_codes[indices] == 0]]
        )

    def _compute_moments(self, text_indices: Codes) -> _Moments:
        if self.data.ratings is None:
            return _Moments(0, 0.0, 0.0)
        values = self.data.ratings.values[np.unique(self.data.respondent_codes[text_indices])]
        values = values[~np.isnan(values)]
        return _Moments(len(values), float(values.sum()), float(values @ values))
