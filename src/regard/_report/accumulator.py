"""Reading a results table in one pass, retaining a few integers for each opinion and text."""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

from regard._analysis.result_rows import ResultRecord, ResultTable
from regard._core.console import log
from regard._core.errors import InputError, Message, Option
from regard._core.types import OTHER_TOPIC
from regard._inference.supported_languages import detect_language
from regard._io.tables.columns import (
    find_named_columns,
    is_title_name,
    make_column_option,
    resolve_column_index,
)
from regard._io.tables.table import Row, format_cell
from regard._report.date_detection import find_date_columns
from regard._report.dates import DateColumn
from regard._report.facets import CategoryEncoder
from regard._report.groups import format_group, get_group_key, get_language_name
from regard._report.inflections import find_lemma_keys
from regard._report.masking import mask_contacts, sanitize_record
from regard._report.quotes import QuoteStore
from regard._report.ratings import RatingColumn, parse_rating, rank_rating_column
from regard._report.report_options import ReportOptions
from regard._report.sources import SOURCE_COLUMN
from regard._text.canonicalization import S_PLURAL_LANGUAGES, canonicalize_target, get_canonical_key
from regard._text.matching import fold_text

_SAMPLE_ROW_COUNT = 200
# In descending order of preference.
_GROUP_WORDS = (
    "source file",
    *("product", "outlet", "publication", "publisher", "brand", "store", "branch", "hotel"),
    *("restaurant", "source", "site", "channel", "category", "location", "region", "group"),
)
_GROUP_SUFFIXES = ("", "name", "title", "id")
_ID_NAME = re.compile(
    r"(?:review|response|respondent|comment|ticket|tweet|post|message|feedback|survey|case|record"
    r"|submission|user|customer|author|reviewer)? ?(?:id|uuid|guid)(?: str)?|respondent"
)
_PER_TEXT_RESULT_COLUMNS = ("row", "text_column", "text_sentiment", "language")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


@dataclass(frozen=True)
class ReportColumns:
    """The indices of the input columns that a report uses, besides the text and results."""

    date: int | None
    group: int | None
    file: int | None
    """The column of file names, which is present if the input was a directory of texts."""
    by_language: bool = False
    """Whether to group by language if the texts are in several languages."""
    rating: int | None = None
    source: int | None = None
    """The column that names each row's input, if several were combined."""
    ids: tuple[int, ...] = ()
    """The columns that identify a review or its writer."""
    is_opinion_group: bool = False
    """Whether `group` is a result column whose value can differ within one text."""


def find_report_columns(results: ResultTable, options: ReportOptions) -> ReportColumns:
    """Return the columns that `options` names, and detect the others."""
    table, mapping = results.table, results.column_mapping
    names, used_indices = table.columns, {*mapping.result_columns.values(), mapping.text}
    free_indices = [index for index in range(len(names)) if index not in used_indices]
    rows, date_indices = list(islice(table, _SAMPLE_ROW_COUNT)), []
    if options.date_column is None:
        date_indices = find_date_columns(names, rows, free_indices, table.name)
    date = _choose_column(names, "date", options, date_indices)
    group = _choose_column(names, "group", options, _find_group_columns(names, free_indices))
    file_indices = [
        index for index in find_named_columns(names, {"file", "filename"}) if index != mapping.text
    ]
    if group is None and options.compare:
        raise InputError(
            t"{Option('compare')} needs the column that holds both values. "
            t"Name it with {make_column_option('group_column', names)}."
        )
    rating_indices = _find_rating_columns(
        names, rows, [index for index in free_indices if index != date]
    )
    rating = (
        _choose_column(names, "rating", options, rating_indices)
        if rating_indices or options.rating_column is not None
        else None
    )
    if rating is not None and not any(parse_rating(row.values[rating]) for row in table):
        raise InputError(
            t"The column {names[rating]!r} holds no ratings, such as 4, '4 out of 5' or '★★★★☆'. "
            t"Give {make_column_option('rating_column', names)} another column, or 'none'."
        )
    return ReportColumns(
        date,
        group,
        next(iter(file_indices), None),
        by_language=group is None and options.group_column is None,
        rating=rating,
        source=names.index(SOURCE_COLUMN) if SOURCE_COLUMN in names else None,
        ids=tuple(
            index
            for index in free_indices
            if _ID_NAME.fullmatch(" ".join(_split_column_name(names[index])))
        ),
        is_opinion_group=any(
            index == group and name not in _PER_TEXT_RESULT_COLUMNS
            for name, index in mapping.result_columns.items()
        ),
    )


def _find_rating_columns(
    names: list[str], rows: Sequence[Row], free_indices: list[int]
) -> list[int]:
    ranks = {
        index: rank_rating_column(
            _split_column_name(names[index]), [row.values[index] for row in rows]
        )
        for index in free_indices
    }
    return [index for _, index in sorted((r, i) for i, r in ranks.items() if r is not None)]


def _find_group_columns(names: list[str], free_indices: list[int]) -> list[int]:
    candidates = [f"{word} {suffix}".split() for word in _GROUP_WORDS for suffix in _GROUP_SUFFIXES]
    return [
        index
        for candidate in candidates
        for index in free_indices
        if _split_column_name(names[index]) == candidate
    ]


def _choose_column(
    names: list[str], role: str, options: ReportOptions, candidate_indices: list[int]
) -> int | None:
    """Return the index of the column for `role`: the requested one, or else the first candidate."""
    option = Option(f"{role}_column")
    requested_name = options.get_column(option.name)
    if requested_name == "none" and requested_name not in names:
        return None
    if requested_name is not None:
        return resolve_column_index(names, requested_name, option.name)
    if not candidate_indices:
        log.info(Message(t"There is no obvious {role} column; {option} names one."))
        return None
    name = names[candidate_indices[0]]
    log.info(Message(t"Taking the {role} from the column {name!r}; {option} chooses another."))
    return candidate_indices[0]


def _split_column_name(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


_MAX_LABELS = 50
BLANK = "(blank)"

# A word is often capitalized only because it starts a sentence, so lowercase forms weigh more.
_LOWER_CASE_VOTES = 4

_get_target_key = lru_cache(maxsize=100_000)(get_canonical_key)


class MentionAccumulator:
    """Accumulates the labelled rows of a results table, and its texts, column by column."""

    def __init__(self, results: ResultTable, columns: ReportColumns, quotes: QuoteStore) -> None:
        table = results.table
        self.results, self.columns, self.quotes = results, columns, quotes
        self.labels, self.targets = CategoryEncoder(), CategoryEncoder()
        self.topics = CategoryEncoder()
        self.text_indices: list[int] = []
        self.non_english_languages: list[str] = []
        """Each opinion's language code, or "" if it is English or unknown."""
        self.unsure_count = 0
        self._has_missing_target = False
        self._is_derived: dict[str, bool] = {}
        """Whether each target is the name that `analyze` derives from one of its mentions."""
        self.capitalized_counts: Counter[str] = Counter()
        """How often each target is capitalized in the middle of a sentence."""
        # The remaining attributes have one entry for each text.
        self.statuses: list[str] = []
        """The status of a text without a labelled row, or "" if the text has one."""
        self.groups = CategoryEncoder()
        """Per opinion instead, if `columns.is_opinion_group` is true."""
        self.text_columns = CategoryEncoder()
        self.document_labels, self.languages = CategoryEncoder(), CategoryEncoder()
        self.dates = None
        if columns.date is not None:
            self.dates = DateColumn(table.columns[columns.date], table.name)
        self.ratings = None
        if columns.rating is not None:
            name = table.columns[columns.rating].strip()
            self.ratings = RatingColumn(name, _split_column_name(name))
        self.row_hashes: list[int] = []
        """Identifies each text's input row, which is one respondent."""
        self.repeated_row_hashes: set[int] = set()
        """The input rows that repeat the id, date and text of another."""
        self._names_by_language: dict[str, set[str]] = defaultdict(set)
        self._opinion_hashes: set[int] = set()
        self._text_indices_by_hash: dict[int, int] = {}
        self._previous_text: tuple[tuple[int, str], int] = ((0, ""), -1)

    @property
    def has_named_targets(self) -> bool:
        """Whether the rows show that the user named the targets.

        Only a named target can be `not_found`. Failing that, most distinct targets must differ
        from their derived names, so that correcting one target does not change the result.
        """
        derived_count = sum(self._is_derived.values())
        return self._has_missing_target or 2 * derived_count < len(self._is_derived)

    def merge_inflected_targets(self) -> None:
        """Merge non-English targets that differ in number or case. Call it after the last row."""
        for language, names in sorted(self._names_by_language.items()):
            keys = find_lemma_keys(names, language)
            self.targets.merge_keys({fold_text(name): key for name, key in keys.items()})

    def add_row(self, row: Row) -> None:
        self.add_record(self.results.parse_row(row))

    def add_record(self, record: ResultRecord) -> None:
        result_columns = self.results.column_mapping.result_columns
        text_index, is_repeated_row = self._register_text(record)
        prediction = record.prediction
        self._has_missing_target |= prediction.status == "not_found"
        if prediction.label is None:
            return
        if self.columns.ids:
            # A repeated row may still add an opinion, if it has another target.
            position = record.text_column, prediction.start, prediction.phrase_start
            opinion = text_index, prediction.target, position
            if is_repeated_row and hash(opinion) in self._opinion_hashes:
                return
            self._opinion_hashes.add(hash(opinion))
        if self.columns.is_opinion_group:
            self._add_group(record)
        self.labels.add(prediction.label)
        record = sanitize_record(record)
        prediction, text = record.prediction, record.text
        if len(self.labels) > _MAX_LABELS:
            raise InputError(
                f"{self.results.table.name} has more than {_MAX_LABELS} different sentiments by "
                f"line {record.source.line}, which is the limit. "
                "Check that column for other content."
            )
        self.statuses[text_index] = ""
        self.text_indices.append(text_index)
        self.unsure_count += record.unsure
        if "topic" in result_columns:
            self.topics.add(_collapse_whitespace(prediction.topic or "") or OTHER_TOPIC)
        target = _collapse_whitespace(prediction.target or "")
        mention, start = record.mention, prediction.start or 0
        language = _get_non_english_language(
            (prediction.language or "") if "language" in result_columns else None, text, target
        )
        self.non_english_languages.append(language)
        if target and mention and not self._is_derived.get(target):
            self._is_derived[target] = _is_derived_name(target, mention, language)
        is_mid_sentence = text[max(0, start - 2) : start].rstrip().islower()
        # Capitalization suggests a proper noun, except in German, which capitalizes every noun.
        if mention[:1].isupper() and is_mid_sentence and language != "de":
            self.capitalized_counts[_get_target_key(target or mention)] += 1
        self._add_target(
            target, _collapse_whitespace(mention), language, is_optional="phrase" in result_columns
        )
        location = f"row {record.row_number or record.source.number}"
        if self.columns.file is not None:
            location = (
                mask_contacts(format_group(record.source.values[self.columns.file]))[-200:]
                or location
            )
        elif self.columns.source not in (None, self.columns.group):
            location = f"{mask_contacts(_get_cell(record.source, self.columns.source))}, {location}"
        phrase = record.phrase, prediction.phrase_start or 0
        confidence = record.confidence and round(record.confidence, 3)
        self.quotes.add(text, (mention, start), phrase, location, confidence)

    def _register_text(self, record: ResultRecord) -> tuple[int, bool]:
        """Return the index of the record's text, and whether another input row registered it.

        The rows of one text may be non-adjacent after sorting, or may hold different excerpts.
        """
        columns, row, prediction = self.columns, record.source, record.prediction
        group = "" if columns.is_opinion_group else _get_cell(row, columns.group)
        day, source = _get_cell(row, columns.date), _get_cell(row, columns.source)
        row_hash = hash((source, record.row_number or row.number, group, day))
        key = row_hash, record.text_column
        if key != self._previous_text[0]:
            ids = tuple(_get_cell(row, index).strip() for index in columns.ids)
            identity = (ids, group, day, record.text_column) if any(ids) else key
            text_hash = hash((identity, record.text))
            # A title is part of the row's text, so a review counts once.
            if row_hash in self._text_indices_by_hash and is_title_name(record.text_column):
                text_hash = row_hash
            text_index = self._text_indices_by_hash.setdefault(text_hash, len(self.statuses))
            if record.text_column:
                self._text_indices_by_hash.setdefault(row_hash, text_index)
            self._previous_text = key, text_index
        text_index = self._previous_text[1]
        if text_index == len(self.statuses):
            self.statuses.append(prediction.status or "ok")
            self.row_hashes.append(row_hash)
            if not columns.is_opinion_group:
                self._add_group(record)
            self.text_columns.add(_collapse_whitespace(record.text_column) or BLANK)
            self.languages.add(get_language_name(prediction.language))
            self.document_labels.add(prediction.text_sentiment or "")
            if self.dates is not None and columns.date is not None:
                self.dates.add(row.values[columns.date], row.line)
            if self.ratings is not None and columns.rating is not None:
                self.ratings.add(row.values[columns.rating])
        is_repeated_row = row_hash != self.row_hashes[text_index]
        if is_repeated_row and record.text.strip():
            self.repeated_row_hashes.add(row_hash)
        return text_index, is_repeated_row

    def _add_group(self, record: ResultRecord) -> None:
        index = self.columns.group
        name = "" if index is None else format_group(record.source.values[index])
        if index is not None and index == self.results.column_mapping.result_columns.get(
            "language"
        ):
            name = get_language_name(name)
        self.groups.add(name or BLANK, get_group_key(name or BLANK))

    def _add_target(self, target: str, mention: str, language: str, *, is_optional: bool) -> None:
        name = target or mention or ("" if is_optional else BLANK)
        key = fold_text(name) if language else _get_target_key(name)
        if language and name:
            self._names_by_language[language].add(name)
        # In other languages the mention may be inflected for case, so it must match exactly.
        is_same_name = (
            fold_text(mention) == fold_text(name) if language else _get_target_key(mention) == key
        )
        if name.islower() and is_same_name:  # `analyze` lowercases detected targets.
            name = mention
        self.targets.add(name, key, _LOWER_CASE_VOTES if name.islower() else 1)


def _get_non_english_language(cell: str | None, text: str, target: str) -> str:
    """Return the language code of `text`, or "" if it is English or unknown.

    `cell` is None if the table has no language column. The language is then detected only if
    `target` looks like a plural, because only plural handling depends on it.
    """
    if cell is None and target.endswith("s"):
        cell = detect_language(text)
    language = (cell or "").strip().lower()
    return "" if language == "en" else sys.intern(language)


def _is_derived_name(target: str, mention: str, language: str) -> bool:
    """Return whether `analyze` would name `mention` as `target`, without loading a dictionary."""
    folded = fold_text(mention)
    if language in S_PLURAL_LANGUAGES and folded.endswith(("s", "x")):
        return target.islower() and folded[:2] == target[:2] and len(target) <= len(folded)
    return target in (folded, canonicalize_target(mention, language or None))


def _get_cell(row: Row, index: int | None) -> str:
    return "" if index is None else format_cell(row.values[index])


def _collapse_whitespace(name: str) -> str:
    return " ".join(name.split())
