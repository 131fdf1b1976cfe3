"""Convert offsets between code points and the units that clients use."""

import re
from array import array
from bisect import bisect_left

import regex

_ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
# `\X` alone is quadratic on a run of flag emoji, because it rescans the run at each flag.
_GRAPHEME = regex.compile(r"[🇦-🇿]{2}(?=[🇦-🇿])|\X")


class CodePointOffsets:
    """Converts the offsets of one text. This base class keeps code points, Python's unit."""

    def __init__(self, text: str) -> None:
        pass

    def to_units(self, code_point_offset: int) -> int:
        return code_point_offset


class GraphemeOffsets(CodePointOffsets):
    """Counts grapheme clusters. An offset inside a cluster maps to the cluster's end."""

    def __init__(self, text: str) -> None:
        self._starts = array("L", (match.start() for match in _GRAPHEME.finditer(text)))

    def to_units(self, code_point_offset: int) -> int:
        return bisect_left(self._starts, code_point_offset)


class Utf16Offsets(CodePointOffsets):
    """Counts UTF-16 code units, as JavaScript, Java and C# do."""

    def __init__(self, text: str) -> None:
        self._astral_code_point_offsets = [
            match.start() for match in _ASTRAL_CHARACTER.finditer(text)
        ]
        self._astral_unit_offsets = [
            code_point_offset + index
            for index, code_point_offset in enumerate(self._astral_code_point_offsets)
        ]

    def to_units(self, code_point_offset: int) -> int:
        return code_point_offset + bisect_left(self._astral_code_point_offsets, code_point_offset)

    def to_code_points(self, unit_offset: int) -> int:
        """Convert `unit_offset` to code points, or return -1 if it is inside a surrogate pair."""
        astral_count = bisect_left(self._astral_unit_offsets, unit_offset)
        return (
            -1
            if astral_count and self._astral_unit_offsets[astral_count - 1] + 1 == unit_offset
            else unit_offset - astral_count
        )
