"""The summary of a report as one long-format table, suitable for filtering or pivoting."""

from collections.abc import Iterator

from regard._report.aggregation import Statistic
from regard._report.brands import compute_target_statistic, get_reason_target
from regard._report.statistics import compute_wilson_interval
from regard._report.summary import ReportSummary

_MAX_DETAILED_TARGETS = 30
"""The table splits this many most mentioned targets further, plus the ranked ones."""
_DECIMALS = 4

type _Values = dict[str, object]


def get_table_columns(summary: ReportSummary) -> dict[str, type]:
    """Return the type of each column, in order. Any value may also be None."""
    data, focus = summary.data, summary.data.labels[0].name
    columns: dict[str, type] = dict.fromkeys(("breakdown", "target", "period", "group"), str)
    columns |= dict.fromkeys(("mentions", "texts", *(f"n_{name}" for name, _ in data.labels)), int)
    columns |= {f"{prefix}_{focus}": float for prefix in ("share", "low", "high")}
    if summary.topics:
        columns |= {"topic": str, "reason": str, f"texts_{focus}": int, "texts_read": int}
    if data.ratings:
        names = "rating_mean", "rating_impact", "rating_impact_low", "rating_impact_high"
        columns |= dict.fromkeys(names, float)
    if data.has_named_targets and summary.topics and data.has_polar_labels:
        columns["net_sentiment"] = float
    if summary.comparison:
        columns |= {"change": str, "p_value": float}
    return columns


def iter_table_rows(summary: ReportSummary) -> Iterator[list[object]]:
    """Yield the values of `get_table_columns` for each row."""
    columns = get_table_columns(summary)
    for breakdown, statistic, extra_values in _iter_statistics(summary):
        values = _get_values(statistic, summary) | extra_values | {"breakdown": breakdown}
        yield [values.get(name) for name in columns]


def _iter_statistics(summary: ReportSummary) -> Iterator[tuple[str, Statistic, _Values]]:
    aggregator, data = summary.aggregator, summary.data
    highlighted = {*summary.targets[:_MAX_DETAILED_TARGETS], *summary.by_share, *summary.excess}
    targets = [target for target in summary.targets if target in highlighted]
    topics = summary.rank_by_cost(summary.topics)
    yield "all", summary.overall, {}
    yield from (("target", target, {}) for target in summary.targets)
    for topic in topics:
        yield "topic", topic, {}
        for reason in summary.rank_by_cost(summary.get_reasons(topic)):
            yield "reason", reason, {}
    for prefix, parents in {
        "": [summary.overall],
        "target by ": targets,
        "topic by ": topics,
    }.items():
        for facet in (None, *data.all_groupings):
            for parent in parents:
                parts = (
                    aggregator.split_by_group(parent, facet)
                    if facet
                    else aggregator.split_by_period(parent)
                )
                breakdown = prefix + (facet.kind if facet else "period")
                yield from ((breakdown, part, {}) for part in parts if part.total)
    for target in targets if data.has_named_targets else ():
        for cell in aggregator.split_by_subject(
            compute_target_statistic(aggregator, target), data.topics
        ):
            yield "target by topic", cell, {}
    if comparison := summary.comparison:
        yield from (("comparison", group, {}) for group in comparison.groups)
        for difference in comparison.differences:
            values: _Values = {
                "change": difference.kind,
                "p_value": float(f"{difference.p_value:.3g}"),
            }
            yield "comparison", difference.first, values
            yield "comparison", difference.second, values


def _get_values(statistic: Statistic, summary: ReportSummary) -> _Values:
    data, focus = summary.data, summary.data.labels[0].name
    subject, group, period = statistic.scope
    values: _Values = {
        "period": period and period.key,
        "mentions": statistic.total,
        "texts": statistic.text_count,
        f"texts_{focus}": statistic.focus_text_count,
        "texts_read": statistic.population_size,
    }
    values |= {
        f"n_{name}": count for (name, _), count in zip(data.labels, statistic.counts, strict=True)
    }
    if group:
        values["target" if group.facet.kind == "target" else "group"] = group.name
    if subject:
        values[subject.facet.kind] = subject.name
    if subject and subject.facet.kind == "reason" and data.topics:
        example = (
            statistic
            if statistic.total
            else summary.aggregator.compute_statistic(statistic.scope._replace(group=None))
        )
        values["topic"] = data.topics.names[data.topics.codes[example.opinion_indices[0]]]
        values["target"] = get_reason_target(data, example)
    estimates: dict[str, float] = {}
    if statistic.total:
        share = statistic.counts[0] / statistic.total
        low, high = compute_wilson_interval(share, statistic.text_count)
        estimates = {f"share_{focus}": share, f"low_{focus}": low, f"high_{focus}": high}
        estimates["net_sentiment"] = data.compute_net_sentiment(statistic.counts)
    if mean := summary.estimator.estimate_mean(statistic):
        estimates["rating_mean"] = mean.value
    if impact := summary.estimator.estimate_impact(statistic):
        estimates["rating_impact"] = impact.value
        estimates |= {"rating_impact_low": impact.low, "rating_impact_high": impact.high}
    return values | {name: round(value, _DECIMALS) for name, value in estimates.items()}
