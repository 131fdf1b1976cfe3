"""The categorical dimensions of a report: facets, such as target or group, and labels."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regard._core.errors import InputError, Option
from regard._core.types import SENTIMENTS

Codes = NDArray[np.int64]
FacetKind = Literal["target", "topic", "reason", "cluster", "group", "text column"]

_MAX_NAME_LENGTH = 120


@dataclass(frozen=True, eq=False)
class Facet:
    """A dictionary-encoded column by which opinions are grouped."""

    kind: FacetKind
    heading: str
    names: list[str]
    codes: Codes
    """Indices into `names`, or -1: per text for a group or text column, and else per opinion."""
    is_opinion_group: bool = False
    """Whether the groups are a result column such as `target`, so that `codes` is per opinion."""

    @property
    def is_per_text(self) -> bool:
        return self.kind in ("group", "text column") and not self.is_opinion_group

    @property
    def is_text_share(self) -> bool:
        """Whether the denominator of a share is all texts rather than the facet value's opinions.

        A topic such as crashes is always negative, so only its share of all texts can change.
        """
        return self.kind in ("topic", "reason", "cluster")


class FacetValue(NamedTuple):
    facet: Facet
    code: int
    is_text_share: bool = False
    """Whether to use all texts as the denominator for a target, as for a topic."""

    @property
    def name(self) -> str:
        return self.facet.names[self.code]


class CategoryEncoder:
    """Assigns a code to each distinct value, and names it by its most frequent surface form."""

    def __init__(self) -> None:
        self._codes: list[int] = []
        self._codes_by_key: dict[str, int] = {}
        self._votes: dict[str, Counter[str]] = defaultdict(Counter)

    def __len__(self) -> int:
        return len(self._codes_by_key)

    def add(self, surface_form: str, key: str | None = None, votes: int = 1) -> None:
        """Append a value. Values with the same `key` share a code, and an empty one gets -1."""
        if not surface_form:
            self._codes.append(-1)
            return
        key = surface_form.casefold() if key is None else key
        self._codes.append(self._codes_by_key.setdefault(key, len(self._codes_by_key)))
        self._votes[key][surface_form] += votes

    def merge_keys(self, new_keys: Mapping[str, str]) -> None:
        """Replace each key that is in `new_keys`, and merge the values whose keys then coincide."""
        votes: dict[str, Counter[str]] = defaultdict(Counter)
        keys = [new_keys.get(key, key) for key in self._codes_by_key]
        for key, counts in zip(keys, self._votes.values(), strict=True):
            votes[key].update(counts)
        self._votes, self._codes_by_key = votes, {key: code for code, key in enumerate(votes)}
        new_codes = [self._codes_by_key[key] for key in keys]
        self._codes = remap_codes(self.get_codes(), new_codes).tolist()

    def get_codes(self) -> Codes:
        return np.array(self._codes, dtype=np.int64)

    def get_keys(self) -> list[str]:
        """Return the key of each code."""
        return list(self._codes_by_key)

    def get_names(self) -> list[str]:
        """Return the name of each code, truncated to `_MAX_NAME_LENGTH` characters."""
        names = (votes.most_common(1)[0][0] for votes in self._votes.values())
        return [
            name if len(name) <= _MAX_NAME_LENGTH else name[:_MAX_NAME_LENGTH] + "…"
            for name in names
        ]


def group_by_code(indices: Codes, codes: Codes) -> dict[int, Codes]:
    """Group `indices` by their value in `codes`, in ascending order of code, omitting -1."""
    indices = indices[codes[indices] >= 0]
    ordered = indices[np.argsort(codes[indices], kind="stable")]
    unique_codes, starts = np.unique(codes[ordered], return_index=True)
    return dict(zip(unique_codes.tolist(), np.split(ordered, starts)[1:], strict=True))


def remap_codes(codes: Codes, new_codes: list[int] | Codes) -> Codes:
    """Replace each code with `new_codes[code]`, leaving -1 unchanged."""
    return np.array([*new_codes, -1], dtype=np.int64)[codes]


# The tone affects only colour, order and wording. Labels are never renamed or merged.
_LABELS_BY_TONE = {
    "bad": "negative neg -1 -1.0 bad poor unfavourable unfavorable complaint bearish against",
    "good": "positive pos +1 good favourable favorable praise bullish favour favor",
    "plain": "neutral neu none",
}
_TONE_BY_LABEL = {word: tone for tone, words in _LABELS_BY_TONE.items() for word in words.split()}
_HUES = ("hue1", "hue2", "hue3", "hue4", "hue5", "hue6")


class Label(NamedTuple):
    name: str
    tone: str
    """The CSS class of the label's colour: bad, good, plain, or one of `_HUES` if unknown."""

    @property
    def word(self) -> str:
        """The name for use in a sentence, in quotation marks unless it is a standard label."""
        return self.name if self.name in SENTIMENTS else f"“{self.name}”"


def describe_labels(names: Sequence[str]) -> list[Label]:
    """Assign a tone to each label name, using each of bad, good and plain at most once."""
    known_tones = _TONE_BY_LABEL
    if {"-1", "-1.0"} & set(names):
        known_tones = known_tones | {"0": "plain", "0.0": "plain", "1": "good", "1.0": "good"}
    hues = cycle(_HUES)
    labels: list[Label] = []
    for name in names:
        tone = known_tones.get(name.casefold())
        is_used = any(label.tone == tone for label in labels)
        labels.append(Label(name, tone if tone and not is_used else next(hues)))
    return labels


def order_labels(names: Sequence[str], focus: str | None) -> list[Label]:
    """Sort the labels from bad to good, with `focus` first. Raise `InputError` if it is unknown."""
    labels = sorted(
        describe_labels(names), key=lambda label: {"bad": 0, "good": 2}.get(label.tone, 1)
    )
    if focus is None:
        return labels
    if focus.casefold() not in (name.casefold() for name in names):
        option = Option("focus", choices=tuple(names))
        raise InputError(
            t"These results have no label {focus!r}. Give {option} one of: {', '.join(names)}."
        )
    return sorted(
        labels, key=lambda label: (label.name != focus, label.name.casefold() != focus.casefold())
    )
