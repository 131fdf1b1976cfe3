"""Choosing a report's groups, and resolving the two that it compares."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from regard._analysis.result_rows import format_name
from regard._core.errors import InputError, Option
from regard._io.tables.columns import format_names
from regard._text.language_detection import LANGUAGE_NAMES

_MIN_OTHER_LANGUAGE_SHARE = 0.1


def format_group(cell: object) -> str:
    """Return a cell as a group's name, in one Unicode normal form and with single spaces."""
    return " ".join(unicodedata.normalize("NFC", format_name(cell)).split())


def get_group_key(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def get_language_name(code: str | None) -> str:
    """Return a language's name. A text too short to identify is read as English."""
    return LANGUAGE_NAMES.get((code or "en").lower(), code or "")


def has_several_languages(counts: Counter[int]) -> bool:
    """Return whether enough texts are outside the main language to compare languages."""
    other_count = counts.total() - max(counts.values(), default=0)
    return other_count > 0 and other_count >= _MIN_OTHER_LANGUAGE_SHARE * counts.total()


def resolve_compared_groups(values: Sequence[object], names: Sequence[str]) -> tuple[int, int]:
    """Return the indices in `names` of the two `values` of the option `compare`.

    Raises:
        InputError: A value is not in `names`, or both are the same group.
    """
    keys = list(map(get_group_key, names))
    indices = []
    for value in values:
        name = format_group(value)
        # A numeric cell loses its ".0", and a file's group is its name without the directory.
        forms = name, name.removesuffix(".0"), name.replace("\\", "/").rpartition("/")[2]
        key = next((key for key in map(get_group_key, forms) if key in keys), None)
        if key is None:
            raise InputError(
                t"There is no group {name!r}. Give {Option('compare')} two of "
                t"{format_names(names)}, or name another column with {Option('group_column')}."
            )
        indices.append(keys.index(key))
    if indices[0] == indices[1]:
        raise InputError(t"{Option('compare')} needs two different groups.")
    return indices[0], indices[1]
