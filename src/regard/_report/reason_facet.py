"""Adding the reasons within each topic to a report's data."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from regard._core.types import OTHER_TOPIC
from regard._inference.topics import OVERALL_TOPIC
from regard._report.change_levels import build_change_levels
from regard._report.facets import Codes, Facet, FacetValue, group_by_code
from regard._report.reasons import MAX_EMBEDDED_PHRASES, find_reasons, find_reasons_by_words
from regard._report.report_data import ReportData
from regard._report.statistics import MIN_TEXT_COUNT
from regard._text.canonicalization import get_canonical_key

_MIN_EMBEDDED_PHRASES = 20
_MIN_SUBJECT_SHARE = 0.04


def add_reasons(data: ReportData) -> ReportData:
    """Return `data` with the reasons for the focus label, if it has topics.

    The topics "overall" and "other" become generic values, and so do the reasons of "overall".
    """
    if (topics := data.topics) is None:
        return data
    reasons = _build_reason_facet(data, topics.codes)
    is_overall = np.array([name == OVERALL_TOPIC for name in topics.names])[topics.codes]
    generic_values = {
        FacetValue(topics, code)
        for code, name in enumerate(topics.names)
        if name in (OVERALL_TOPIC, OTHER_TOPIC)
    } | {FacetValue(reasons, code) for code in set(reasons.codes[is_overall].tolist()) - {-1}}
    return replace(
        data,
        reasons=reasons,
        change_levels=build_change_levels(data, ~is_overall),
        generic_values=data.generic_values | generic_values,
    )


def _build_reason_facet(data: ReportData, topic_codes: Codes) -> Facet:
    """Cluster the phrases with the focus label, separately for each topic and language."""
    focus_indices = np.flatnonzero(data.label_codes == 0)
    names: list[str] = []
    codes = np.full(len(topic_codes), -1)
    languages, language_codes = np.unique(data.non_english_languages, return_inverse=True)
    for opinion_indices in group_by_code(
        focus_indices, topic_codes * len(languages) + language_codes
    ).values():
        phrase_texts = map(data.quotes.get_phrase_text, opinion_indices.tolist())
        phrases = list(map(_lowercase_phrase, phrase_texts))
        if counts := Counter(filter(None, phrases)):
            max_embedded = max(
                _MIN_EMBEDDED_PHRASES,
                MAX_EMBEDDED_PHRASES * len(opinion_indices) // len(focus_indices),
            )
            codes_by_phrase: dict[str, int] = {}
            if data.non_english_languages[opinion_indices[0]]:
                reasons = find_reasons_by_words(counts)
            else:
                reasons = find_reasons(
                    counts, max_embedded, _find_frequent_targets(data.targets, opinion_indices)
                )
            for reason in reasons:
                codes_by_phrase |= dict.fromkeys(reason.phrases, len(names))
                names.append(reason.name)
            codes[opinion_indices] = [codes_by_phrase.get(phrase, -1) for phrase in phrases]
    return Facet("reason", "Reason", names, codes)


def _find_frequent_targets(targets: Facet, opinion_indices: Codes) -> list[str]:
    """The targets of many of these opinions."""
    min_count = max(MIN_TEXT_COUNT, _MIN_SUBJECT_SHARE * len(opinion_indices))
    frequent_codes = (
        code
        for code, indices in group_by_code(opinion_indices, targets.codes).items()
        if len(indices) >= min_count
    )
    return [get_canonical_key(targets.names[code]) for code in frequent_codes]


def _lowercase_phrase(phrase: str) -> str:
    return re.sub(r"\bi\b", "I", phrase.replace("İ", "i").lower())
