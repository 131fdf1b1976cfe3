"""A results table as arrays, with one entry for each labelled opinion or for each text."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._report.accumulator import MentionAccumulator
from regard._report.date_parsing import UNDATED
from regard._report.facets import (
    CategoryEncoder,
    Codes,
    Facet,
    FacetKind,
    FacetValue,
    Label,
    order_labels,
    remap_codes,
)
from regard._report.groups import has_several_languages, resolve_compared_groups
from regard._report.masking import mask_contacts, mask_group_names
from regard._report.periods import Timeline, build_timeline, find_date_outliers, format_date
from regard._report.quotes import QuoteStore
from regard._report.ratings import Ratings
from regard._report.rendering import format_count
from regard._report.report_options import DateOrder, ReportOptions
from regard._report.target_merging import find_generic_targets, merge_target_variants

_NO_OPINION = "with no opinion found"
_UNREAD_DESCRIPTIONS = {
    "unsupported_language": "in another language",
    "empty_text": "blank",
    "too_long": "too long to judge",
}
_SKIPPED_DESCRIPTIONS = _UNREAD_DESCRIPTIONS | {
    "not_found": "without any of the targets",
    "empty_target": "without a target",
    "bad_span": "with a span that does not fit",
}


@dataclass(frozen=True)
class ReportData:
    """The data of a report.

    If the results have no topics, each opinion is a mention, and only texts with a mention count.
    """

    file_name: str
    labels: list[Label]
    """The focus label is first."""
    label_codes: Codes
    text_codes: Codes
    targets: Facet
    has_named_targets: bool
    """Whether the user named the targets."""
    topics: Facet | None
    reasons: Facet | None
    generic_values: frozenset[FacetValue]
    """Targets and topics that are too generic to rank, such as the company's own name."""
    non_english_languages: NDArray[np.str_]
    """Each opinion's language code, or "" if it is English or unknown."""
    quotes: QuoteStore
    # These five have one entry for each text.
    respondent_codes: Codes
    """The index of the first text from the same input row."""
    ratings: Ratings | None
    groupings: list[Facet]
    days: Codes
    timeline: Timeline | None
    opinion_groups: Facet | None
    """The groups, if they are a result column such as `target` rather than a property of texts."""
    compared_groups: tuple[FacetValue, FacetValue] | None
    overall_rating: tuple[float, int] | None
    """The mean and the number of all ratings, including those without a text that was read."""
    document_labels: list[tuple[Label, int]]
    """The number of texts with each document-level label. Named targets limit the texts."""
    total_text_count: int
    """The number of input rows, whether or not their texts were read."""
    warnings: list[str]
    """Sentences that describe the texts that were excluded."""
    unsure_count: int
    change_levels: tuple[Facet, ...] = ()
    """Groupings of opinions across topics. They are shown only where one has changed."""

    @property
    def noun(self) -> str:
        return "opinion" if self.topics else "mention"

    @cached_property
    def is_survey(self) -> bool:
        """Whether there are several text columns, so that a respondent can have several texts."""
        return any(facet.kind == "text column" for facet in self.groupings)

    @property
    def text_noun(self) -> str:
        return "respondent" if self.is_survey else "text"

    @property
    def all_groupings(self) -> list[Facet]:
        return [*filter(None, [self.opinion_groups]), *self.groupings]

    @property
    def has_polar_labels(self) -> bool:
        return {"bad", "good"} <= {label.tone for label in self.labels}

    def compute_net_sentiment(self, counts: list[int]) -> float:
        """Return the positive share less the negative share, given the count of each label."""
        signs = ({"bad": -1, "good": 1}.get(label.tone, 0) for label in self.labels)
        return sum(sign * count for sign, count in zip(signs, counts, strict=True)) / sum(counts)

    def get_source(self, opinion_index: int) -> list[str]:
        """Return an opinion's group, text column and date, omitting any that it lacks."""
        text_index = self.text_codes[opinion_index]
        parts = [facet.names[facet.codes[text_index]] for facet in self.groupings]
        day = self.days[text_index]
        return parts if day == UNDATED else [*parts, format_date(date.fromordinal(day))]


def build_report_data(accumulator: MentionAccumulator, options: ReportOptions) -> ReportData:
    """Convert `accumulator` to arrays. Raise `InputError` if it has no labelled row."""
    file_name = accumulator.results.table.name
    statuses, has_named_targets = (
        accumulator.statuses,
        options.has_named_targets or accumulator.has_named_targets,
    )
    descriptions = _SKIPPED_DESCRIPTIONS | (
        {"no_targets": _SKIPPED_DESCRIPTIONS["not_found"]} if has_named_targets else {}
    )
    skipped_counts = Counter(descriptions.get(status, _NO_OPINION) for status in statuses if status)
    skipped_message = ", ".join(
        f"{count:,} {description}" for description, count in skipped_counts.most_common()
    )
    skipped_message = (
        f"Of {format_count(len(statuses), 'text')}: {skipped_message}." if skipped_message else ""
    )
    if not accumulator.text_indices:
        raise InputError(
            f"{file_name} has nothing to report on. {skipped_message or 'It has no rows.'} "
            "Check the text column, or give other targets, or none."
        )
    topics = (
        _create_facet("topic", "Topic", accumulator.topics) if len(accumulator.topics) else None
    )
    text_mask = np.array(
        [status not in _UNREAD_DESCRIPTIONS if topics else not status for status in statuses]
    )
    days, warnings = _resolve_days(accumulator, text_mask, options.date_order, file_name)
    accumulator.merge_inflected_targets()
    targets, generic_codes = _create_facet("target", "Target", accumulator.targets), []
    languages = np.array(accumulator.non_english_languages)
    if not has_named_targets and targets.names:
        english_codes = set(targets.codes[languages == ""].tolist())
        targets = merge_target_variants(targets, accumulator.targets.get_keys(), english_codes)
        generic_codes = list(
            find_generic_targets(
                targets, topics, accumulator.groups.get_names(), accumulator.capitalized_counts
            )
        )
    groups = _create_groups(accumulator, targets, text_mask)
    groupings = [groups] if groups and groups.is_per_text else []
    if len(accumulator.text_columns) > 1:
        text_columns = _create_facet("text column", "text column", accumulator.text_columns)
        groupings.append(replace(text_columns, codes=text_columns.codes[text_mask]))
    row_hashes = np.array(accumulator.row_hashes)
    if len(accumulator.text_columns) < 2:  # Concatenated results can repeat a row number.
        row_hashes = np.arange(len(row_hashes))
    _, first_indices, row_codes = np.unique(
        row_hashes[text_mask], return_index=True, return_inverse=True
    )
    row_indices = np.sort(np.unique(row_hashes, return_index=True)[1])
    ratings, overall_rating = _resolve_ratings(accumulator, row_indices, text_mask, warnings)
    if repeated_count := len(accumulator.repeated_row_hashes):
        warnings.append(
            f"Left out as duplicates: {format_count(repeated_count, 'row')} with the same id, "
            "date and text as another."
        )
        log.warning("%s", warnings[-1])
    document_codes = accumulator.document_labels.get_codes()
    if has_named_targets:
        document_codes = document_codes[np.unique(accumulator.text_indices)]
    labels, label_codes = _resolve_labels(accumulator, options.focus)
    return ReportData(
        file_name=mask_contacts(Path(file_name).name),
        labels=labels,
        label_codes=label_codes,
        text_codes=(text_mask.cumsum() - 1)[accumulator.text_indices],
        targets=targets,
        has_named_targets=has_named_targets,
        topics=topics,
        reasons=None,
        generic_values=frozenset(FacetValue(targets, code) for code in generic_codes),
        non_english_languages=languages,
        quotes=accumulator.quotes,
        respondent_codes=first_indices[row_codes],
        ratings=ratings,
        groupings=groupings,
        opinion_groups=groups if groups and not groups.is_per_text else None,
        compared_groups=_select_compared_groups(accumulator, groups, options),
        overall_rating=overall_rating,
        days=days,
        timeline=build_timeline(days, options.period, len(label_codes))
        if np.any(days != UNDATED)
        else None,
        document_labels=_count_document_labels(
            accumulator.document_labels.get_names(), document_codes
        ),
        total_text_count=len(row_indices),
        warnings=[skipped_message, *warnings] if skipped_message else warnings,
        unsure_count=accumulator.unsure_count,
    )


def _create_facet(kind: FacetKind, heading: str, categories: CategoryEncoder) -> Facet:
    return Facet(kind, heading, categories.get_names(), categories.get_codes())


def _create_groups(
    accumulator: MentionAccumulator, targets: Facet, text_mask: NDArray[np.bool_]
) -> Facet | None:
    """Return the values of the group column, or else the languages if there are several."""
    columns, results = accumulator.columns, accumulator.results
    if columns.group is not None:
        heading = results.table.columns[columns.group].strip()
        if columns.group == results.column_mapping.result_columns.get("target"):
            return Facet("group", heading, targets.names, targets.codes, is_opinion_group=True)
        names = mask_group_names(accumulator.groups.get_names(), heading)
        codes = accumulator.groups.get_codes()
        codes = codes if columns.is_opinion_group else codes[text_mask]
        return Facet("group", heading, names, codes, columns.is_opinion_group)
    codes = accumulator.languages.get_codes()[text_mask]
    if not columns.by_language or not has_several_languages(Counter(codes.tolist())):
        return None
    option = Option("group_column")
    log.info(Message(t"The texts' languages are the groups; {option} chooses another, or none."))
    used_codes, codes = np.unique(codes, return_inverse=True)
    names = accumulator.languages.get_names()
    return Facet("group", "language", [names[code] for code in used_codes.tolist()], codes)


def _select_compared_groups(
    accumulator: MentionAccumulator, groups: Facet | None, options: ReportOptions
) -> tuple[FacetValue, FacetValue] | None:
    """Return the groups that `options.compare` names, or else the two input files."""
    columns = accumulator.columns
    if groups is None or columns.group is None:
        return None
    if options.compare:
        names = accumulator.groups.get_names() if groups.is_per_text else groups.names
        first, second = resolve_compared_groups(options.compare, names)
    elif columns.group == columns.source and len(groups.names) == 2:
        first, second = 0, 1
    else:
        return None
    for code in (first, second):
        if code not in groups.codes:
            message = f"The group {groups.names[code]!r} has no text to compare."
            if options.compare:
                raise InputError(message)
            log.warning("%s", message)
            return None
    return FacetValue(groups, first), FacetValue(groups, second)


def _resolve_ratings(
    accumulator: MentionAccumulator,
    row_indices: Codes,
    text_mask: NDArray[np.bool_],
    warnings: list[str],
) -> tuple[Ratings | None, tuple[float, int] | None]:
    """Return `ReportData.ratings` and `overall_rating`, and append to `warnings`.

    `row_indices` has the index of one text of each input row.
    """
    if accumulator.ratings is None:
        return None, None
    ratings = accumulator.ratings.get_ratings()
    if ratings is None or np.isnan(ratings.values[text_mask]).all():
        warnings.append("No text that was read has a usable rating.")
        log.warning("%s", warnings[-1])
        return None, None
    values = ratings.values[row_indices]
    if unrated_count := int(np.isnan(values).sum()):
        warnings.append(
            f"The ratings leave out {format_count(unrated_count, 'row')} without a usable rating."
        )
        log.warning("%s", warnings[-1])
    overall_rating = float(np.nanmean(values)), len(values) - unrated_count
    return replace(ratings, values=ratings.values[text_mask]), overall_rating


def _resolve_days(
    accumulator: MentionAccumulator,
    text_mask: NDArray[np.bool_],
    order: DateOrder | None,
    file_name: str,
) -> tuple[Codes, list[str]]:
    """Return each text's date ordinal, with outliers as `UNDATED`, and any warnings."""
    if accumulator.dates is None:
        return np.full(np.count_nonzero(text_mask), UNDATED), []
    days, warnings = accumulator.dates.get_days(order)[text_mask], []
    if undated_count := int(np.count_nonzero(days == UNDATED)):
        warnings.append(
            f"The trend leaves out {format_count(undated_count, 'text')} without a usable date."
        )
        example = accumulator.dates.get_invalid_example(order)
        log.warning("%s%s", warnings[-1], f" See {example} of {file_name}." if example else "")
    if (is_outlier := find_date_outliers(days)).any():
        warnings.append(
            f"The trend leaves out {format_count(int(is_outlier.sum()), 'text')} dated far "
            f"from the rest, as on {format_date(date.fromordinal(days[is_outlier][0]))}."
        )
        log.warning("%s", warnings[-1])
    return np.where(is_outlier, UNDATED, days), warnings


def _count_document_labels(names: list[str], codes: Codes) -> list[tuple[Label, int]]:
    counts = Counter(codes.tolist())
    labels = [
        label._replace(tone="mixed") if label.name == "mixed" else label
        for label in order_labels(names, None)
    ]
    labels.sort(key=lambda label: {"bad": 0, "mixed": 1, "good": 3}.get(label.tone, 2))
    return [(label, count) for label in labels if (count := counts[names.index(label.name)])]


def _resolve_labels(
    accumulator: MentionAccumulator, focus: str | None
) -> tuple[list[Label], Codes]:
    """Return the ordered labels, and each opinion's index into them.

    The labels are those of the `p_` columns, even if unused, and any others that the rows contain.
    """
    observed_names = accumulator.labels.get_names()
    names = {name.casefold(): name for name in accumulator.results.labels + observed_names}
    labels = order_labels(list(names.values()), focus)
    if focus is None and labels[0].tone != "bad":
        name, option = labels[0].name, Option("focus")
        log.info(Message(t"Ranking by the share of {name!r}; {option} chooses another label."))
    indices_by_name = {label.name.casefold(): index for index, label in enumerate(labels)}
    return labels, remap_codes(
        accumulator.labels.get_codes(),
        [indices_by_name[name.casefold()] for name in observed_names],
    )
