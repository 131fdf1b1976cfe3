"""Header detection. A header may follow title rows, span several rows, or be absent."""

import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_low

from regard._io.tables.columns import (
    TEXT_GENRES,
    is_text_name,
    normalize_column_name,
    split_column_name,
)
from regard._io.tables.table import format_cell, is_empty

HEADER_SAMPLE_ROWS = 60
"""The number of non-blank rows to pass to `find_header`."""

_MAX_HEADER_DEPTH = 30
_OTHER_ROLE_NAMES = {"target", "label", "start", "id"}
# A number, date or time in any common format.
_NUMERIC_PATTERN = re.compile(r"\W{0,2}\d[\d\W]*(?:T[\d\W]+)?(?:Z|UTC|[AP]M)?\s*", re.IGNORECASE)
_QUESTION_PATTERN = re.compile(r"\?|:\s*$|^(?:please|tell us|describe|explain)\b", re.IGNORECASE)
_QUESTION_ID_PATTERN = re.compile(r"Q(?:ID)?\d\w*")
_SECOND_PERSON_QUESTION_PATTERN = re.compile(r"^(?=.*\byour?\b).*\?\s*$", re.IGNORECASE)
_LEGACY_QUALTRICS_NAME_PATTERN = re.compile(r"V\d+")
# Customers ask questions too ("Do you deliver?"), so only the usual forms of a survey count.
_SURVEY_PROMPT_PATTERN = re.compile(
    r"""(?!.*\b(?:I|me|my)\b)(?:
      (?:please\ (?:tell\ us|say|describe|share|rate|comment)|tell\ us|describe)\b
    | (?: how\ (?:was|were|likely|satisfied|would\ you\ rate|(?:can|could|did)\ we)
        | what\ (?:could|went|worked|(?:can|should|did)\ we|(?:did|would)(?:n.t)?\ you)
        | what\ do\ you\ (?:like|dislike) | why\ did\ you\ (?:give|choose)
        | (?:do\ you\ have\ )?any\ (?:\w+\ )?(?:comments|feedback|suggestions)
        | (?:is\ there\ )?anything\ else
      )\b[^.?!]*\?$
    | why\?$
    )""",
    re.IGNORECASE | re.VERBOSE,
)
# "Q1", "free_form" or "reviewBody"
_IDENTIFIER_PATTERN = re.compile(r"(?:Q|QID|V)\d\w*|[^\W\d]\w*[_.]\w+|[a-z]{2,}(?:[A-Z][a-z]+)+")
_PLACEHOLDERS = {"", "na", "nan", "null", "none", "unknown"}
_HEADER_NOUNS = set(
    """name id note remark question reason title subject summary date time rating score star
    user author customer guest product store shop category type kind source target label
    sentiment aspect alias pro con like dislike suggestion complaint impression experience
    detail quote snippet input what why
    kommentar kommentare bewertung datum avi commentaire texte nom comentario opinión reseña texto
    fecha nombre recensione commento testo nome comentário avaliação opmerking tekst naam""".split()  # noqa: SIM905
)
_CATEGORY_WORDS = {*TEXT_GENRES, "complaint", "suggestion", "question", "customer", "guest", "user"}
"""Column names that are also the values of a column such as `kind`."""
_HEADER_MODIFIERS = set(
    """your they said other additional general overall open ended free full raw original client
    employee patient student survey nps app positive negative and or of for""".split()  # noqa: SIM905
)

_SparseRow = dict[int, str]
"""The non-blank cells of a row, by column index."""


def find_header(rows: Sequence[Sequence[object]], text_column: str | None = None) -> int:
    """Return the index of the header in `rows`, none of which may be blank."""
    sparse_rows = list(map(_make_sparse_row, rows))
    candidates = sparse_rows[:_MAX_HEADER_DEPTH]

    # 1. A row of several names that includes a text column name. A data row may also contain the
    # word "review", but then an equally wide row precedes it and no text follows in that column.
    max_column_above = -1
    for index, cells in enumerate(candidates):
        rows_below = sparse_rows[index + 1 :]
        text_columns = [
            column
            for column, cell in _select_rare_cells(cells, rows_below).items()
            if contains_text_name([cell], text_column)
        ]
        if len(cells) > 1 and text_columns:
            if max(cells) > max_column_above and all(len(row) < 3 for row in candidates[:index]):
                return index
            is_distinctive = max(cells) > max_column_above or _OTHER_ROLE_NAMES & set(
                map(normalize_column_name, cells.values())
            )
            has_text_below = any(
                _find_column_with_most_words(rows_below) == column or _has_prose(rows_below, column)
                for column in text_columns
            )
            is_subheader = (
                _omits_first_column(candidates[index - 1], cells, rows_below)
                and len(candidates[index - 1]) > 2
            )
            if (
                is_distinctive
                and has_text_below
                and not (
                    is_subheader
                    and _is_header_continuation(candidates[index - 1], cells, rows_below)
                )
            ):
                return index
        max_column_above = max(max_column_above, *cells)

    # 2. The first row with about as many cells as the data rows, if its cells look like names.
    data_rows = sparse_rows[len(sparse_rows) // 2 :]
    median_cell_count, median_last_column = (
        median_low(map(len, data_rows)),
        median_low(map(max, data_rows)),
    )
    full_row_indices = (
        row_index
        for row_index, cells in enumerate(candidates)
        if 2 * len(cells) > median_cell_count or max(cells) >= median_last_column
    )
    first_full_index = next(full_row_indices, 0)
    if median_cell_count > 1 and all(
        map(looks_like_column_name, candidates[first_full_index].values())
    ):
        return first_full_index

    # 3. In a single-column table, a row that contains only a text column name.
    for index, cells in enumerate(candidates[: max(first_full_index, 5)]):
        if len(cells) > 1:
            break
        next_cells = list(candidates[index + 1].values()) if index + 1 < len(candidates) else []
        if contains_text_name(list(cells.values()), text_column) and not contains_text_name(
            next_cells, text_column
        ):
            return index
    return first_full_index


def detect_header(rows: Sequence[Sequence[object]], text_column: str | None = None) -> bool | None:
    """Return whether the first of `rows` holds column names, or None if that is ambiguous."""
    row, *rows_below = map(_make_sparse_row, rows)
    rare_cells = _select_rare_cells(row, rows_below)
    text_index = _find_column_with_most_words(rows_below or [row]) or 0
    cell = row.get(text_index, "").strip()
    numeric_cells = [
        row[column]
        for column in _find_numeric_columns(rows_below)
        if normalize_column_name(row.get(column, "")) not in _PLACEHOLDERS
    ]
    label_count = sum(not is_numeric(value) for value in numeric_cells)
    is_requested = any(
        is_text_name(name, text_column) and not is_text_name(name) for name in row.values()
    )
    if is_requested or list(row.values()) == list(map(str, row)):  # pandas names columns 0, 1, 2.
        return True
    is_known = _is_known_name(cell) and not _is_identifier_value(cell, text_index, rows_below)
    if is_known or _SURVEY_PROMPT_PATTERN.match(cell):
        return True
    is_sentence = cell.endswith((".", "!")) and " " in cell
    # A year can be a column's name.
    has_years = all(re.fullmatch(r"(?:19|20)\d\d", value) for value in numeric_cells)
    if numeric_cells and not label_count and (is_sentence or not has_years):
        return False
    known_count = sum(
        _is_known_name(name)
        and (name.strip().lower() not in _CATEGORY_WORDS or _has_prose(rows_below, column))
        and not _is_identifier_value(name, column, rows_below)
        for column, name in rare_cells.items()
    )
    # One label proves little, because "Not sure" is also an answer in a numeric column.
    if known_count + label_count > is_sentence and (
        known_count or label_count > 1 or " " not in cell or cell.endswith("?")
    ):
        return True
    if known_count or label_count or not cell:
        return None
    return None if rare_cells == row and _could_be_name(cell, len(row)) else False


def count_header_rows(rows: Sequence[Sequence[object]]) -> int:
    """Return how many of the leading `rows` form the header that starts with the first: 1 to 3."""
    header, *rows_below = map(_make_sparse_row, rows)
    for index, row in enumerate(rows_below[:2]):
        if all(cell.startswith('{"ImportId"') for cell in row.values()):  # Qualtrics
            return index + 2
    row_count = 1
    while row_count < min(3, len(rows_below)) and _is_header_continuation(
        header, rows_below[row_count - 1], rows_below[row_count:]
    ):
        row_count += 1
    return row_count


def find_text_index(rows: Sequence[Sequence[object]]) -> int | None:
    """Return the index of the column with the most words in `rows`."""
    return _find_column_with_most_words(list(map(_make_sparse_row, rows)))


def contains_text_name(cells: Sequence[str], text_column: str | None = None) -> bool:
    """Return whether any of `cells` is a conventional text column name or matches `text_column`."""
    return any(is_text_name(cell, text_column) for cell in cells if len(cell) < 1000)


def looks_like_column_name(cell: str) -> bool:
    """Return whether `cell` resembles a column name rather than a number or a sentence."""
    return (
        cell[:1].isalpha()
        and len(cell) <= 40
        and len(cell.split()) <= 3
        and not cell.rstrip().endswith((".", "!", "?"))
    )


def _make_sparse_row(row: Sequence[object]) -> _SparseRow:
    return {column: format_cell(cell) for column, cell in enumerate(row) if not is_empty(cell)}


def _find_column_with_most_words(rows: Sequence[_SparseRow]) -> int | None:
    word_counts: Counter[int] = Counter()
    for row in rows:
        word_counts.update(
            {
                column: len(cell[:2000].split())
                for column, cell in row.items()
                if not is_numeric(cell)
            }
        )
    return word_counts.most_common(1)[0][0] if word_counts else None


def _has_prose(rows: Sequence[_SparseRow], column: int) -> bool:
    return any(len(row.get(column, "").split(maxsplit=3)) > 3 for row in rows)


def is_numeric(cell: str) -> bool:
    return len(cell) < 40 and _NUMERIC_PATTERN.fullmatch(cell) is not None


def _find_numeric_columns(rows: Sequence[_SparseRow]) -> set[int]:
    """Return the indices of the columns that contain mostly numbers or dates."""
    cell_counts = Counter(column for row in rows for column in row)
    numeric_counts = Counter(
        column for row in rows for column, cell in row.items() if is_numeric(cell)
    )
    return {
        column for column in numeric_counts if 2 * numeric_counts[column] >= cell_counts[column]
    }


def _is_known_name(cell: str) -> bool:
    """Return whether `cell` is an identifier, or consists only of words that name columns."""
    if _IDENTIFIER_PATTERN.fullmatch(cell.strip()) or contains_text_name([cell]):
        return True
    words = [word for word in split_column_name(cell).split() if not word.isdecimal()]
    return (
        not cell.rstrip().endswith((".", "!"))
        and any(map(_is_header_noun, words))
        and all(_is_header_noun(word) or word in _HEADER_MODIFIERS for word in words)
    )


def _is_identifier_value(cell: str, column: int, rows_below: Sequence[_SparseRow]) -> bool:
    """Return whether `cell`, such as "user_1", resembles a name only as the cells below it do."""
    values = [row[column] for row in rows_below if row.get(column, cell) != cell]
    return 2 * sum(_is_known_name(value) for value in values) > len(values) and not (
        cell.strip().isalpha() and cell.strip()[1:].islower()
    )


def _is_header_noun(word: str) -> bool:
    return is_text_name(word) or not _HEADER_NOUNS.isdisjoint([word, word.removesuffix("s")])


def _could_be_name(cell: str, column_count: int) -> bool:
    """Return whether `cell`, which is above the texts and is no known name, could name them."""
    words = split_column_name(cell).split()
    if cell.endswith(("?", ":")):
        return True
    return looks_like_column_name(cell) and (
        column_count > 1 or len(words) == 1 or any(map(_is_header_noun, words))
    )


def _select_rare_cells(row: _SparseRow, rows_below: Sequence[_SparseRow]) -> _SparseRow:
    """Return the cells of `row` that, unlike categories, rarely recur in their column.

    Copies of the entire row are ignored, because a header may be repeated.
    """
    other_rows = [other for other in rows_below if other != row]
    return {
        column: cell
        for column, cell in row.items()
        if 4 * sum(other.get(column) == cell for other in other_rows) <= len(other_rows)
    }


def _omits_first_column(
    header: _SparseRow, row: _SparseRow, rows_below: Sequence[_SparseRow]
) -> bool:
    return min(header) not in row and all(min(header) in other for other in rows_below[1:])


def _is_header_continuation(
    header: _SparseRow, row: _SparseRow, rows_below: Sequence[_SparseRow]
) -> bool:
    """Return whether `row` continues `header`, as survey exports add questions or answer types.

    Such a row has a label or no value in each column where the data rows are numeric.
    """
    numeric_columns = _find_numeric_columns(rows_below)
    if not rows_below or any(
        is_numeric(row[column]) for column in numeric_columns if column in row
    ):
        return False
    labels = {
        row[column]
        for column in numeric_columns
        if column in row and len(normalize_column_name(row[column])) > 2
    }
    repeats_header = any(
        normalize_column_name(cell) == normalize_column_name(header.get(column, "")) != ""
        for column, cell in row.items()
    )
    # SurveyMonkey leaves its metadata columns blank, and lists each question's type or options.
    has_answer_types = any(
        normalize_column_name(cell) in ("response", "openendedresponse")
        or (column not in header and looks_like_column_name(cell))
        for column, cell in row.items()
    )
    if has_answer_types and _omits_first_column(header, row, rows_below):
        return True
    has_question = any(map(_QUESTION_PATTERN.search, row.values()))
    # Labels alone prove nothing: "Prefer not to say" is an answer in a numeric column.
    if labels and (
        repeats_header
        or all(map(_LEGACY_QUALTRICS_NAME_PATTERN.fullmatch, list(header.values())[:2]))
    ):
        return True
    if contains_text_name(list(header.values())) or not has_question:
        return False
    question_cells = [
        row.get(column, "")
        for column, name in header.items()
        if _QUESTION_ID_PATTERN.fullmatch(name)
    ]
    return (
        bool(labels and any(map(_SURVEY_PROMPT_PATTERN.match, row.values())))
        or repeats_header
        or bool(question_cells and all(map(_SECOND_PERSON_QUESTION_PATTERN.search, question_cells)))
    )
