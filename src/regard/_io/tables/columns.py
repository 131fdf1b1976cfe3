"""Column names: the result schema, and mapping columns to roles such as text and target by name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product

from regard._core.console import log
from regard._core.errors import Hint, InputError, Option
from regard._io.tables.table import format_cell

RESULT_COLUMN_PREFIX = "regard_"

TEXT_GENRES = (
    "review",
    "comment",
    "tweet",
    "article",
    "post",
    "message",
    "feedback",
    "sentence",
    "document",
)
_TEXT_SUFFIXES = ("text", "body", "content")
TEXT_COLUMN_NAMES = {
    *_TEXT_SUFFIXES,
    *("texts", "fulltext", "verbatim"),
    *map("".join, product(["", "customer", "user"], TEXT_GENRES, ["", "s", *_TEXT_SUFFIXES])),
}
FALLBACK_TEXT_COLUMN_NAMES = {
    "headline",
    "response",
    "answer",
    "opinion",
    "description",
    "transcript",
}
_ALL_TEXT_COLUMN_NAMES = TEXT_COLUMN_NAMES | FALLBACK_TEXT_COLUMN_NAMES

_WRAPPER_KEYS = r"(?:\.(?:label|value|rendered|plain|raw|[#_]text|\$t))?$"
"""A key under which feeds wrap a field's string, as in `content.label`."""
_TITLE_PATTERN = re.compile(
    rf"(?:{'|'.join(TEXT_GENRES)})?(?:title|headline|heading|subject|summary)"
    "|titel|titre|t[ií]tulo|titolo|betreff"
)
_REPLY_PATTERN = re.compile(
    r"""\b(?:repl(?:y|ies)|responses?|answers?|developer|owner|management|merchant|seller|vendor
    | business|agent|admin)\b""",
    re.VERBOSE,
)

OPINION_COLUMNS: dict[str, type] = {
    "phrase": str,
    "phrase_start": int,
    "phrase_end": int,
    "topic": str,
    "text_sentiment": str,
    "language": str,
}
OUTPUT_COLUMNS: dict[str, type] = {
    "row": int,
    "text_column": str,
    "target": str,
    "mention": str,
    "mention_start": int,
    "mention_end": int,
    "sentiment": str,
    "confidence": float,
    "p_": float,
    "status": str,
    "unsure": bool,
    **OPINION_COLUMNS,
}
"""All columns that `analyze` can add, in order. "p_" expands to one column per label."""
_OPTIONAL_COLUMNS = {"text_column", "target", "p_", "unsure", *OPINION_COLUMNS}

# These columns identify a results table, even if the others were deleted or reordered.
_SIGNATURE_COLUMNS = ("mention", "mention_start", "mention_end", "sentiment")


@dataclass(frozen=True)
class ColumnMapping:
    """The index of the column with each role, or None if the table has no such column."""

    text: int | None = None
    target: int | None = None
    start: int | None = None
    end: int | None = None
    label: int | None = None
    result_columns: dict[str, int] = field(default_factory=dict)
    """The indices of the columns that `analyze` added, by unprefixed name. Empty for raw input."""

    text_columns: dict[str, int] = field(default_factory=dict)
    """For results of several text columns: the column index for each `text_column` value."""

    def get_text_index(self, values: Sequence[object]) -> int:
        """Return the index of the column that contains the text of the row with these `values`."""
        assert self.text is not None
        if not self.text_columns:
            return self.text
        return self.text_columns.get(
            format_cell(values[self.result_columns["text_column"]]), self.text
        )


def map_columns_by_name(
    columns: list[str],
    *,
    text: str | None = None,
    target: str | None = None,
    label: str | None = None,
) -> ColumnMapping:
    """Map each role to the requested column, or else to the column with its conventional name.

    Args:
        columns: The table's column names.
        text: The name or 1-based number of the text column.
        target: The name or 1-based number of the target column.
        label: The name or 1-based number of the label column.

    Raises:
        InputError: If a requested column is missing, or several columns match one role.
    """
    result_columns = find_result_columns(columns)
    indices = {
        "target": result_columns.get("target"),
        "start": result_columns.get("mention_start"),
        "end": result_columns.get("mention_end"),
        "label": None,
    }
    for role, requested_name in {
        "target": target,
        "start": None,
        "end": None,
        "label": label,
    }.items():
        if requested_name is not None:
            indices[role] = resolve_column_index(columns, requested_name, f"{role}_column")
        elif indices[role] is None:
            indices[role] = _select_single_match(columns, find_named_columns(columns, {role}), role)
    if indices["label"] is None:
        indices["label"] = result_columns.get("sentiment")
    if text is not None:
        indices["text"] = resolve_column_index(columns, text, "text_column")
    else:
        indices["text"] = _find_text_column(columns, excluded={indices["target"], indices["label"]})
    names = make_unique_names(columns) if "text_column" in result_columns else []
    return ColumnMapping(
        **indices,
        result_columns=result_columns,
        text_columns={name: index for index, name in enumerate(names)},
    )


def resolve_column_index(columns: Sequence[str], requested_name: str, option_name: str) -> int:
    """Return the index of the column `requested_name`, ignoring case and spacing.

    A decimal string that names no column is read as a 1-based column number. Errors refer to the
    option `option_name`.
    """
    matches = [index for index, name in enumerate(columns) if name == requested_name]
    matches = matches or find_named_columns(columns, {normalize_column_name(requested_name)} - {""})
    if len(matches) == 1:
        return matches[0]
    if not matches and requested_name.isdecimal() and 1 <= int(requested_name) <= len(columns):
        return int(requested_name) - 1
    option = make_column_option(option_name, columns)
    if matches:
        column_numbers = " or ".join(str(index + 1) for index in matches)
        raise InputError(
            t"Several columns are named {requested_name!r}. Give {option} {column_numbers}."
        )
    raise InputError(
        t"There is no column {requested_name!r}. The columns are {format_names(columns)}. "
        t"Give one of them to {option}."
    )


def make_column_option(option_name: str, columns: Sequence[str]) -> Option:
    """Refer to an option that selects one of `columns`, by number if a name is not unique."""
    name_counts = Counter(columns)
    choices = (
        name if name and name_counts[name] == 1 else str(column_number)
        for column_number, name in enumerate(columns, 1)
    )
    return Option(option_name, choices=tuple(choices))


def find_result_columns(columns: Sequence[str]) -> dict[str, int]:
    """Return the indices of the columns that `analyze` added, by unprefixed name.

    The result is empty unless `columns` are those of a results table.
    """
    base_names = [
        re.sub(f"^(?:{RESULT_COLUMN_PREFIX})+", "", name.strip().lower()) for name in columns
    ]
    # If two columns have the same base name, the longer, prefixed one is the result column.
    indices_by_length = sorted(range(len(columns)), key=lambda index: len(columns[index].strip()))
    indices = {base_names[index]: index for index in indices_by_length}
    if not all(name in indices for name in _SIGNATURE_COLUMNS):
        return {}
    # The input's columns come first, and may include names such as `target` or `p_value`.
    first_result_index = indices.get("row", indices["mention"])
    # A `topic` column after the results of a run without opinions was added by the user.
    has_opinions = indices.get("phrase_start", -1) > first_result_index
    return {
        name: index
        for name, index in sorted(indices.items(), key=lambda item: item[1])
        if (schema_name := "p_" if name.startswith("p_") else name) in OUTPUT_COLUMNS
        and (schema_name not in _OPTIONAL_COLUMNS or index > first_result_index)
        and (schema_name not in OPINION_COLUMNS or has_opinions)
    }


def get_output_column_types(labels: Sequence[str], optional: Iterable[str]) -> dict[str, type]:
    """Return the types of the required and the requested `optional` columns, by unprefixed name."""
    omitted = _OPTIONAL_COLUMNS - {"p_", *optional}
    return {
        name + label: column_type
        for name, column_type in OUTPUT_COLUMNS.items()
        if name not in omitted
        for label in (labels if name == "p_" else [""])
    }


def get_per_text_column_types(
    column_types: dict[str, type], labels: Sequence[str]
) -> dict[str, type]:
    """Return the column types of results that are aggregated to one row per text and target."""
    shared_names = ("row", "text_column", "target", "sentiment", "status")
    count_types: dict[str, type] = {f"n_{label}": int for label in labels}
    return (
        {name: column_types[name] for name in shared_names if name in column_types}
        | count_types
        | {"quote": str}
    )


def make_unused_name(name: str, columns: Iterable[str]) -> str:
    """Prepend `RESULT_COLUMN_PREFIX` to `name` until it differs from every name in `columns`."""
    used_names = {column.strip().lower() for column in columns}
    while name.lower() in used_names:
        name = RESULT_COLUMN_PREFIX + name
    return name


def make_unique_names(columns: Sequence[str]) -> list[str]:
    """Replace blank and duplicate names in `columns` with names such as `column_3` and `note_2`."""
    names: dict[str, None] = {}
    for index, column in enumerate(columns):
        base_name = name = column or f"column_{index + 1}"
        suffix = 1
        while name in names or (name != column and name in columns):
            suffix += 1
            name = f"{base_name}_{suffix}"
        names[name] = None
    return list(names)


def normalize_column_name(name: str) -> str:
    """Return a key that is equal for "Review Text", "review_text" and "reviewText"."""
    return re.sub(r"[\W_]+", "", name.casefold())


def split_column_name(name: str) -> str:
    """Lowercase `name` and separate its words: "review details" for "reviewDetails"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:300]).lower()))


def find_named_columns(columns: Sequence[str], keys: set[str]) -> list[int]:
    """Return the indices of the columns whose normalized name is in `keys`."""
    return [index for index, name in enumerate(columns) if normalize_column_name(name) in keys]


def is_text_name(name: str, requested_name: str | None = None) -> bool:
    """Return whether `name` is a conventional text column name or matches `requested_name`."""
    if (
        requested_name is not None
        and not requested_name.isdecimal()
        and normalize_column_name(name) == normalize_column_name(requested_name)
    ):
        return True
    return normalize_column_name(name) in _ALL_TEXT_COLUMN_NAMES and not name.rstrip().endswith(
        (".", "!")
    )


def get_field_name(path: str) -> str:
    """Return the key that names the field at a dotted `path`: "title" for "entry.title.label"."""
    return re.sub(_WRAPPER_KEYS, "", path, count=1).rpartition(".")[2]


def is_title_name(name: str) -> bool:
    """Return whether the column or dotted path `name` is conventional for the title of a text."""
    return _TITLE_PATTERN.fullmatch(normalize_column_name(get_field_name(name))) is not None


def is_reply_name(name: str) -> bool:
    """Return whether the column or dotted path `name` could hold a company's reply to a text."""
    return _REPLY_PATTERN.search(split_column_name(name)) is not None


def format_names(columns: Iterable[str]) -> str:
    """Format names for a message: quoted, comma-separated, and truncated if long or numerous."""
    names = [repr(name if len(name) <= 60 else name[:59] + "…") for name in columns]
    return ", ".join(names[:40]) + (f" and {len(names) - 40:,} more" if len(names) > 40 else "")


def _find_text_column(columns: list[str], excluded: set[int | None]) -> int | None:
    for keys in ({"text"}, TEXT_COLUMN_NAMES, FALLBACK_TEXT_COLUMN_NAMES):
        matches = [index for index in find_named_columns(columns, keys) if index not in excluded]
        if matches:
            index = _select_single_match(columns, matches, "text")
            if keys != {"text"}:
                log.info("Taking the text from the column %r.", columns[matches[0]])
            return index
    return None


def _select_single_match(columns: list[str], matches: list[int], role: str) -> int | None:
    if len(matches) > 1:
        choices = " or ".join(f"{columns[index]!r} (column {index + 1})" for index in matches)
        option = make_column_option(f"{role}_column", columns)
        fix = "Rename one." if role in ("start", "end") else Hint(t"Choose with {option}.")
        raise InputError(
            t"The {role} could be in {choices}. {fix} The columns are {format_names(columns)}."
        )
    return matches[0] if matches else None
