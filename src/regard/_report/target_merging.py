"""Merging the variants of detected targets, and identifying generic targets."""

import re
from collections import Counter
from collections.abc import Container, Iterator
from difflib import SequenceMatcher

import numpy as np

from regard._inference.topics import OVERALL_TOPIC
from regard._report.facets import Facet, remap_codes
from regard._report.statistics import MIN_TEXT_COUNT
from regard._text.canonicalization import get_canonical_key
from regard._themes.embedding import get_encoder

_MAX_HEADS = 300
_MAX_PAIRS = 1500
_DETERMINER = re.compile(r"^(?:the|an?|this|that|these|those|my|our|your|their|its|his|her) (?=.)")
_SEPARATORS = re.compile(r"[\s\-/'’]+")
_MAX_ABBREVIATION_LENGTH = 5
_ABBREVIATED_SUFFIX = re.compile(r"(?!ment$|ness$|.?ing$|.?[eo]r$)[a-z]{3,}")
_MIN_COSINE_SIMILARITY = 0.62
_MIN_STRING_SIMILARITY = 0.88
_MIN_COMPANY_SHARE = 0.03


def merge_target_variants(targets: Facet, keys: list[str], english_codes: Container[int]) -> Facet:
    """Merge "Wi-Fi" into "wifi", "application" into "app", and a rare "mobile app" into "app".

    A head is a more frequent target into which another may be merged. Only the targets in
    `english_codes` are compared by embedding, because the encoder supports only English.
    """
    counts = np.bincount(targets.codes[targets.codes >= 0], minlength=len(targets.names)).tolist()
    keys = [
        _DETERMINER.sub("", key) if code in english_codes else key for code, key in enumerate(keys)
    ]
    order = sorted(range(len(keys)), key=lambda code: (-counts[code], len(targets.names[code])))
    codes_by_key: dict[str, int] = {}
    canonical_codes = {
        code: codes_by_key.setdefault(_SEPARATORS.sub("", keys[code]), code) for code in order
    }
    word_codes = [
        code
        for code in codes_by_key.values()
        if code in english_codes and not re.search(r"[\d@]", keys[code])
    ]
    pairs = [
        (code, head)
        for rank, code in enumerate(word_codes[: 4 * _MAX_PAIRS])
        for head in word_codes[: min(rank, _MAX_HEADS)]
        if counts[head] > 1
        and (keys[code][:2] == keys[head][:2] or keys[code].endswith(keys[head]))
        and _is_merge_candidate(keys[code], keys[head], is_rare=counts[code] < MIN_TEXT_COUNT)
    ][:_MAX_PAIRS]
    head_codes: dict[int, int] = {}
    for code, head in _filter_similar_pairs(pairs, keys):
        if head not in head_codes:
            head_codes.setdefault(code, head)
    merged_codes = [
        head_codes.get(canonical_codes[code], canonical_codes[code]) for code in range(len(keys))
    ]
    retained_codes, codes = np.unique(merged_codes, return_inverse=True)
    names = [targets.names[code] for code in retained_codes.tolist()]
    return Facet(targets.kind, targets.heading, names, remap_codes(targets.codes, codes))


def find_generic_targets(
    targets: Facet, topics: Facet | None, group_names: list[str], capitalized_counts: Counter[str]
) -> Iterator[int]:
    """Yield the codes of the targets that name the whole company, a handle or a product."""
    has_target = targets.codes >= 0
    counts = np.bincount(targets.codes[has_target], minlength=len(targets.names))
    keys = list(map(get_canonical_key, targets.names))
    generic_keys = {OVERALL_TOPIC, *map(get_canonical_key, group_names)}
    proper_noun_codes = [
        code for code, key in enumerate(keys) if 4 * capitalized_counts[key] >= counts[code]
    ]
    proper_noun_codes.sort(key=lambda code: -counts[code])
    if proper_noun_codes:
        company_key = keys[proper_noun_codes[0]]
        runner_up_count = max(
            (counts[code] for code in proper_noun_codes if company_key not in keys[code]), default=0
        )
        if counts[proper_noun_codes[0]] >= max(
            MIN_TEXT_COUNT, _MIN_COMPANY_SHARE * counts.sum(), 3 * runner_up_count
        ):
            generic_keys.add(company_key)
    overall_counts = np.zeros_like(counts)
    if topics is not None and OVERALL_TOPIC in topics.names:
        is_overall = has_target & (topics.codes == topics.names.index(OVERALL_TOPIC))
        overall_counts = np.bincount(targets.codes[is_overall], minlength=len(counts))
    for code, key in enumerate(keys):
        if key in generic_keys or key.startswith("@") or 2 * overall_counts[code] > counts[code]:
            yield code


def _is_merge_candidate(name: str, head: str, *, is_rare: bool) -> bool:
    """Return whether one name abbreviates the other, or a rare `name` is a form of `head`.

    The forms are a misspelling, and `head` with a modifier before it.
    """
    shorter, longer = sorted((name, head), key=len)
    if 2 <= len(shorter) <= _MAX_ABBREVIATION_LENGTH and longer.startswith(shorter):
        # "bed" does not abbreviate "bedroom", nor "pay" "payment".
        suffix = longer[len(shorter) :]
        return bool(_ABBREVIATED_SUFFIX.fullmatch(suffix)) and not get_encoder().has_word(suffix)
    if not is_rare:
        return False
    if name.endswith(f" {head}"):
        return True
    is_close = name[:2] == head[:2] and len(shorter) > 4 and len(longer) - len(shorter) <= 1
    return is_close and SequenceMatcher(None, name, head).ratio() >= _MIN_STRING_SIMILARITY


def _filter_similar_pairs(pairs: list[tuple[int, int]], keys: list[str]) -> list[tuple[int, int]]:
    """Return the `pairs` whose embeddings are similar, which excludes "car" and "card"."""
    if not pairs:
        return []
    vectors = get_encoder().embed_texts([keys[code] for pair in pairs for code in pair])
    cosines = (vectors[::2] * vectors[1::2]).sum(1)
    return [
        pair
        for pair, cosine in zip(pairs, cosines, strict=True)
        if cosine >= _MIN_COSINE_SIMILARITY
    ]
