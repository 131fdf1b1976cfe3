"""Locating the mentions of named targets, including their variants and coreferences."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from regard._core.types import Target
from regard._text.coreference import resolve_coreferences
from regard._text.matching import Match, TextIndex, filter_spans
from regard._text.variants import VariantMatcher


def locate_targets(
    text: str, targets: Sequence[str], language: str | None, *, variants: bool, coreferences: bool
) -> tuple[list[Target], list[str]]:
    """Return the model targets for `text`, in the order of `targets`, and the name of each.

    Each mention becomes a span. A target without a mention remains a string, so that the model
    reports it as `not_found`.
    """
    matches = find_exact_mentions(text, targets)
    if variants:
        matches += find_variant_mentions(text, targets, matches, language)
    spans: dict[str, list[Target]] = defaultdict(list)
    for start, end, target in (
        resolve_coreferences(text, matches) if coreferences else sorted(matches)
    ):
        spans[target].append((start, end))
    pairs: list[tuple[Target, str]] = [
        (span, target) for target in targets for span in spans[target] or [target]
    ]
    return [span for span, _ in pairs], [name for _, name in pairs]


def find_exact_mentions(text: str, targets: Sequence[str]) -> list[Match]:
    index = TextIndex(text)
    return [Match(*span, target) for target in targets for span in index.find_mentions(target)]


def find_variant_mentions(
    text: str, targets: Sequence[str], exact_matches: Sequence[Match], language: str | None = None
) -> list[Match]:
    """Find plural, hyphenated and similar forms of `targets`, skipping `exact_matches`."""
    used_spans = {(match.start, match.end) for match in exact_matches}
    variants_by_name: dict[str, list[Match]] = defaultdict(list)
    for start, end, index in _get_variant_matcher(tuple(targets)).find_variants(text, language):
        if (start, end) not in used_spans:
            used_spans.add((start, end))
            variants_by_name[targets[index]].append(Match(start, end, targets[index]))
    exact_by_name: dict[str, list[Match]] = defaultdict(list)
    for match in exact_matches:
        exact_by_name[match.name].append(match)
    return [
        match
        for name, variants in variants_by_name.items()
        for match in filter_spans(variants, reserved=exact_by_name[name])
    ]


def may_contain_variants(text: str, targets: Sequence[str]) -> bool:
    """Return False only if `text` has no English variant of `targets`. This is a fast check."""
    return _get_variant_matcher(tuple(targets)).may_match(text)


@lru_cache(maxsize=4)
def _get_variant_matcher(targets: tuple[str, ...]) -> VariantMatcher:
    return VariantMatcher((target, False) for target in targets)
