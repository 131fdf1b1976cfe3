"""The sentences that open a report, made from its figures, and the opening as Markdown."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from regard._core.files import atomic_write
from regard._report.aggregation import Statistic
from regard._report.changes import Change
from regard._report.comparison import Comparison, ComparisonItem
from regard._report.ratings import Ratings
from regard._report.rendering import format_count, format_percent, replace_unsafe_characters
from regard._report.summary import Findings, Priority, ReportSummary, select_findings

MARKDOWN_SUFFIXES = (".md", ".markdown")
MAX_COMPARISON_ITEMS = 8
DIFFERENCE_HEADINGS = {"new": "New", "grew": "Grew", "shrank": "Shrank", "gone": "Went away"}
CAUSATION_NOTE = "This is association, and no proof of cause."

_MIN_SENTENCES, _MAX_SENTENCES = 3, 5
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&#]|(?<=:)/(?=/)|(?<=\bwww)\.")


def compose_sentences(summary: ReportSummary, findings: Findings) -> list[str]:
    """Return three to five sentences that state the most important findings."""
    sentences = [_describe_totals(summary)]
    if summary.comparison:
        sentences += _describe_comparison(summary, summary.comparison)
    sentences += _describe_brands(summary)
    sentences += _describe_priorities(summary, findings.priorities)
    if findings.changes:
        sentences.append(describe_change(summary, findings.changes[0]))
    sentences += _describe_remarks(summary, findings)
    if not findings.changes and (timeline := summary.data.timeline) and len(timeline.periods) > 1:
        sentences.append("Nothing changed over time by more than chance could explain.")
    if len(sentences) < _MIN_SENTENCES:
        data, overall = summary.data, summary.overall
        shares = [
            f"{format_percent(count / overall.total)} {label.word}"
            for label, count in zip(data.labels, overall.counts, strict=True)
            if count
        ]
        sentences.append(f"The {data.noun}s are {_join_words(shares)}.")
    # The main change outranks any other sentence but the first.
    if (
        findings.changes
        and (change := describe_change(summary, findings.changes[0])) in sentences[_MAX_SENTENCES:]
    ):
        sentences[_MAX_SENTENCES - 1] = change
    return sentences[:_MAX_SENTENCES]


def describe_change(summary: ReportSummary, change: Change) -> str:
    data, timeline, during = summary.data, summary.data.timeline, change.during
    subject, group, period = during.scope
    assert timeline is not None
    assert period is not None
    if during.is_text_share:
        measure = f"{data.text_noun}s that {_get_verb(summary)} {_get_name(during)}"
    else:
        measure = f"{data.labels[0].word} {data.noun}s" + (f" on {subject.name}" if subject else "")
    week = "the week of " if timeline.unit == "week" else ""
    start = week + timeline.periods[period.indices[0]].name
    subject_clause = f"{f'For {group.name}, the' if group else 'The'} share of {measure}"
    share, previous_share = format_percent(during.share), format_percent(change.before.share)
    if change.after and change.after.scope.period:
        end = week + timeline.periods[change.after.scope.period.indices[0]].name
        return (
            f"{subject_clause} {'rose' if change.is_increase else 'fell'} from {previous_share} "
            f"to {share} {'on' if timeline.unit == 'day' else 'in'} {start}, and has been "
            f"{format_percent(change.after.share)} since {end}."
        )
    direction = "up" if change.is_increase else "down"
    return f"{subject_clause} has been {share} since {start}, {direction} from {previous_share}."


def _get_verb(summary: ReportSummary) -> str:
    focus = summary.data.labels[0]
    return "complain about" if focus.tone == "bad" else f"are {focus.word} about"


def _get_name(statistic: Statistic) -> str:
    subject = statistic.scope.subject
    assert subject is not None
    return f"“{subject.name}”" if subject.facet.kind == "reason" else subject.name


def _join_words(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _describe_totals(summary: ReportSummary) -> str:
    data, overall = summary.data, summary.overall
    size = overall.text_count if data.has_named_targets else overall.population_size
    focus = data.labels[0]
    qualifier = " analysed" if summary.topics and size < data.total_text_count else ""
    qualifier = " naming a target" if data.has_named_targets else qualifier
    sentence = (
        f"Of {format_count(size, data.text_noun)}"
        f"{qualifier}, "
        f"{format_percent(overall.focus_text_count / size)} {_get_verb(summary)} something"
    )
    if focus.tone == "bad" and not overall.focus_text_count:
        sentence = f"Of {format_count(size, data.text_noun)}, none complains"
    if data.ratings and data.overall_rating:
        mean, count = data.ratings.format_mean(data.overall_rating[0]), data.overall_rating[1]
        source = f" over {format_count(count, 'rating')}" if count != size else ""
        sentence += (
            f", and the NPS is {mean}{source}"
            if data.ratings.is_recommendation
            else f", and the mean rating is {mean} out of {data.ratings.scale}{source}"
        )
    return f"{sentence}."


def _describe_comparison(summary: ReportSummary, comparison: Comparison) -> Iterator[str]:
    first_name, second_name = comparison.names
    prefix = f"In {second_name}, compared with {first_name},"
    for is_increase in (True, False):
        items = [item for item in comparison.items if item.is_increase == is_increase][:2]
        if items:
            parts = [f"{item.name} ({_format_shares(comparison, item)})" for item in items]
            yield (
                f"{prefix} {'more' if is_increase else 'fewer'} {summary.data.text_noun}s "
                f"{_get_verb(summary)} {_join_words(parts)}."
            )
            prefix = "Meanwhile,"
    if not comparison.items:
        yield (
            f"No {'topic or reason' if summary.topics else 'target'} differs between {first_name} "
            f"and {second_name} by more than chance could explain."
        )


def _format_shares(comparison: Comparison, item: ComparisonItem) -> str:
    first, second = map(format_percent, comparison.get_shares(item.counts))
    return f"{second} against {first}"


def _describe_brands(summary: ReportSummary) -> Iterator[str]:
    data, grid = summary.data, summary.brand_grid
    if grid is None or not data.has_polar_labels:
        return
    scores = sorted(
        (data.compute_net_sentiment(brand.overall.counts), brand.overall.total, group.name)
        for brand in grid.brands
        if (group := brand.overall.scope.group)
        and brand.overall.text_count >= summary.min_text_count
    )
    if len(scores) > 1 and scores[0][0] < scores[-1][0]:
        lowest, highest = (
            f"{name} ({format_net_sentiment(net)} over {format_count(total, data.noun)})"
            for net, total, name in (scores[0], scores[-1])
        )
        yield f"Net sentiment is highest for {highest} and lowest for {lowest}."


def format_net_sentiment(net_sentiment: float) -> str:
    points = round(100 * net_sentiment)
    return f"{points:+}".replace("-", "−") if points else "0"


def _describe_priorities(summary: ReportSummary, priorities: list[Priority]) -> Iterator[str]:
    data, ratings = summary.data, summary.data.ratings
    noun = "complaint" if data.labels[0].tone == "bad" else f"{data.labels[0].word} subject"
    if not priorities:
        yield f"No specific {noun} stands out."
        return
    first, *others = priorities
    is_base_all = data.has_named_targets and not summary.comparison
    base = f"{'all ' if is_base_all else ''}{data.text_noun}s"
    noun += _format_priority_scope(summary)
    share = f"{format_percent(first.statistic.complaint_share)} of {base}"
    if ratings and first.impact and first.mean:
        runners_up = [
            f"{_get_name(other.statistic)} ({ratings.format_difference(-other.impact.value)})"
            for other in others[:2]
            if other.impact
        ]
        yield (
            f"The costliest {noun} is {_get_name(first.statistic)}, at "
            f"{ratings.format_difference(-first.impact.value)} {ratings.unit}"
            f"{', which may be chance' if first.impact.high >= 0 else ''}: {share} raise it, "
            f"and {_describe_mean(ratings, first.mean.value)}{_format_runners_up(runners_up)}"
        )
    else:
        runners_up = [
            f"{_get_name(other.statistic)} ({format_percent(other.statistic.complaint_share)})"
            for other in others[:2]
        ]
        yield (
            f"The commonest {noun} is {_get_name(first.statistic)}, in {share}"
            + _format_runners_up(runners_up)
        )


def _format_priority_scope(summary: ReportSummary) -> str:
    return f" in {summary.comparison.names[1]}" if summary.comparison else ""


def _describe_mean(ratings: Ratings, mean: float) -> str:
    text = ratings.format_mean(mean)
    return f"their NPS is {text}" if ratings.is_recommendation else f"they give {text} on average"


def _format_runners_up(names: list[str]) -> str:
    return f"; next come{'s' * (len(names) == 1)} {_join_words(names)}." if names else "."


def _describe_remarks(summary: ReportSummary, findings: Findings) -> Iterator[str]:
    data = summary.data
    if (group := findings.group) and group.scope.group and not summary.comparison:
        yield (
            f"Among the groups, {group.scope.group.name} stands out: {format_percent(group.share)} "
            f"of its {data.noun}s are {data.labels[0].word}, against "
            f"{format_percent(summary.overall.share)} overall."
        )
    if findings.praised:
        yield f"Going well: {_join_words(list(map(_get_name, findings.praised)))}."


def write_markdown(path: Path, summary: ReportSummary, title: str) -> None:
    """Write the opening as text to paste into a mail."""
    text = "\n".join(_iter_markdown_lines(summary, title)) + "\n"
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(replace_unsafe_characters(text), encoding="utf-8")


def _escape_markdown(text: str) -> str:
    """Escape `text`, so that users' words cannot become a link, an image or HTML."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))


def _iter_markdown_lines(summary: ReportSummary, title: str) -> Iterator[str]:
    data, findings, comparison = summary.data, select_findings(summary), summary.comparison
    sections: dict[str, list[str]] = {}
    if comparison:
        sections[f"From {comparison.names[0]} to {comparison.names[1]}"] = [
            _describe_item(comparison, item) for item in comparison.items[:MAX_COMPARISON_ITEMS]
        ]
    heading = "What to fix first" if data.labels[0].tone == "bad" else "What comes up most"
    heading += _format_priority_scope(summary)
    sections[heading] = [_describe_priority(summary, priority) for priority in findings.priorities]
    sections["What changed"] = [describe_change(summary, change) for change in findings.changes]
    yield f"# {_escape_markdown(title)}\n"
    yield _escape_markdown(" ".join(compose_sentences(summary, findings)))
    for name, items in sections.items():
        if items:
            yield f"\n## {_escape_markdown(name)}\n"
            for number, item in enumerate(items, 1):
                yield f"{number}. {_escape_markdown(item[:1].upper() + item[1:])}"
    notes = [f"From {data.file_name}{f', {data.timeline.date_range}' if data.timeline else ''}."]
    if data.ratings and any(priority.impact for priority in findings.priorities):
        notes.append(
            f"A cost is how much higher the {data.ratings.name} is without the {data.text_noun}s "
            f"that raise the complaint, with its 95% interval. {CAUSATION_NOTE}"
        )
    notes += [*data.warnings, f"A model judged each {data.noun}, and is sometimes wrong."]
    yield f"\n{_escape_markdown(' '.join(notes))}"


def _describe_item(comparison: Comparison, item: ComparisonItem) -> str:
    first, second = map(format_percent, comparison.get_shares(item.counts))
    quoted = [f"“{text}”" for text in item.examples]
    examples = f" For example: {_join_words(quoted)}." if quoted else ""
    return (
        f"{DIFFERENCE_HEADINGS[item.kind]}: {item.name}, from {first} to {second} "
        f"({item.counts[0]:,} to {item.counts[1]:,}).{examples}"
    )


def _describe_priority(summary: ReportSummary, priority: Priority) -> str:
    statistic, ratings = priority.statistic, summary.data.ratings
    text = (
        f"{format_percent(statistic.complaint_share)} of {summary.data.text_noun}s "
        f"({statistic.focus_text_count:,})"
    )
    if ratings and (impact := priority.impact) and priority.mean:
        cost, low, high = (
            ratings.format_difference(-x) for x in (impact.value, impact.high, impact.low)
        )
        text = (
            f"costs {cost} {ratings.unit} ({low} to {high}); {text} raise it, and "
            f"{_describe_mean(ratings, priority.mean.value)}"
        )
    reasons = ", ".join(
        f"{_get_name(reason)} ({reason.text_count:,})" for reason in priority.reasons
    )
    return f"{_get_name(statistic)}: {text}.{f' Main reasons: {reasons}.' if reasons else ''}"
