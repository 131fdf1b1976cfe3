"""Watchlists: matching a list of names and aliases in texts, and parsing one from its sources.

A source is a text file of lines such as `Acme Corp: Acme, ACME Inc.`, a table, or a mapping.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from regard._analysis.options import WatchlistSource
from regard._core.console import log
from regard._core.errors import CallError, InputError
from regard._io.tables.columns import normalize_column_name
from regard._io.tables.reader import has_table_extension, open_table
from regard._io.tables.source import get_extension, open_text
from regard._io.tables.table import Table, format_cell
from regard._text.matching import Match, Word, filter_spans, fold_text, is_blank, split_words
from regard._text.variants import VariantMatcher

MAX_NAME_WORDS = 200


class Alias(NamedTuple):
    """One surface form, `text`, that is reported as the target `name`."""

    name: str
    text: str
    case_sensitive: bool = False
    location: str = ""
    """The file and line of the entry, for error messages."""


class Watchlist:
    """Matches all names in one pass over a text, in time nearly independent of their number."""

    def __init__(self, aliases: Iterable[Alias]) -> None:
        self._key_prefixes: set[str] = set()
        self._word_keys: set[str] = set()
        self._caseless_aliases: dict[str, Alias] = {}
        self._exact_aliases: dict[str, Alias] = {}
        self._exact_keys: set[str] = set()
        # Entries whose names differ only in case are merged, unless they are case-sensitive.
        names: dict[str, str] = {}
        for name, group in groupby(aliases, key=lambda alias: alias.name):
            entry = list(group)
            canonical_name = names.setdefault(
                fold_text(name, keep_case=entry[0].case_sensitive), name
            )
            for alias in entry:
                self._add_alias(
                    alias if canonical_name == name else alias._replace(name=canonical_name)
                )

    def find_matches(
        self, text: str, *, variants: bool = False, language: str | None = None
    ) -> list[Match]:
        """Return the mentions in `text`, sorted by offset. Of two that overlap, keep the longer."""
        words = [
            word._replace(key=word.select_key(self._word_keys)) if word.shortened_keys else word
            for word in split_words(text)
        ]
        matches = []
        for first_index, word in enumerate(words):
            key, last_index = word.key, first_index
            while word.can_start and key in self._key_prefixes:
                start, end = word.start, words[last_index].end
                if words[last_index].can_end and (alias := self._get_alias(key, text[start:end])):
                    matches.append(Match(start, end, alias.name))
                last_index += 1
                if last_index == len(words):
                    break
                key = _extend_key(key, words[last_index])
        if variants:
            matches += (
                Match(*variant[:2], self._aliases[variant.string_index].name)
                for variant in self._variant_matcher.find_variants(text, language)
            )
        return filter_spans(matches)

    def get_contents(self) -> list[list[tuple[str, str]]]:
        """Return the sorted (key, name) pairs, which do not depend on the source's layout."""
        tables = (self._caseless_aliases, self._exact_aliases)
        return [sorted((key, alias.name) for key, alias in table.items()) for table in tables]

    @cached_property
    def _aliases(self) -> list[Alias]:
        return [*self._exact_aliases.values(), *self._caseless_aliases.values()]

    @cached_property
    def _variant_matcher(self) -> VariantMatcher:
        return VariantMatcher((alias.text, alias.case_sensitive) for alias in self._aliases)

    def _get_alias(self, key: str, surface_form: str) -> Alias | None:
        if key in self._exact_keys and (
            exact_alias := self._exact_aliases.get(fold_text(surface_form, keep_case=True))
        ):
            return exact_alias
        return self._caseless_aliases.get(key)

    def _add_alias(self, alias: Alias) -> None:
        key = ""
        words = split_words(alias.text)
        if len(words) > MAX_NAME_WORDS:
            raise InputError(
                f"A name in {alias.location} has {len(words):,} words and signs; the limit is "
                f"{MAX_NAME_WORDS}. Give one name a line, with any aliases after a colon."
            )
        for word in words:
            key = _extend_key(key, word)
            self._key_prefixes.add(key)
            self._word_keys.add(word.key)
        if alias.case_sensitive:
            self._exact_keys.add(key)
            existing = self._exact_aliases.setdefault(fold_text(alias.text, keep_case=True), alias)
        else:
            existing = self._caseless_aliases.setdefault(key, alias)
        if existing.name != alias.name and fold_text(existing.name) != fold_text(alias.name):
            raise InputError(
                f"{alias.text!r} stands for both {existing.name!r} ({existing.location}) and "
                f"{alias.name!r} ({alias.location}). Remove it from one of them."
            )


def _extend_key(key: str, word: Word) -> str:
    return f"{key} {word.key}" if key and word.has_leading_space else key + word.key


_CASE_SENSITIVE_MARKER = re.compile(r"[(\[]\s*case[- _]?sensitive\s*[)\]]\s*$", re.IGNORECASE)
_QUOTED = r'"[^"]*"|“[^”]*”'
_QUOTED_STRING = re.compile(_QUOTED)
_ENTRY = re.compile(rf"\s*((?:{_QUOTED})?[^:\t]*)[:\t]?(.*)", re.DOTALL)
# The comma in "Acme, Inc." is not a separator. Otherwise "Inc." would be an alias of Acme.
_NAME_SUFFIX = r",\s*(?i:inc|ltd|llc|llp|plc|corp|co|jr|sr)\.?\s*(?=[,;|(\[]|$)"
_ALIAS = re.compile(rf"\s*((?:{_QUOTED})?(?:{_NAME_SUFFIX}|[^,;|\t\r\n])*)")

_TABLE_ONLY_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".json", ".jsonl")
_NAME_COLUMNS = ("name", "names", "target", "entity", "company", "firm", "person", "brand")
_ALIAS_COLUMN = re.compile(r"(?:alias(?:es)?|synonyms?|variants?|othernames?|alsoknownas|aka)\d*")
_TRUE_VALUES = {"yes", "y", "true", "1", "1.0", "x"}
_FALSE_VALUES = {"no", "n", "false", "0", "0.0", ""}


def load_watchlist(source: WatchlistSource) -> Watchlist:
    """Load a watchlist.

    Args:
        source: A file path, a mapping from names to aliases, a list of lines in the text file
            format, or a `Watchlist`, which is returned unchanged.

    Raises:
        InputError: The source is empty or malformed, or an alias belongs to two names.
        CallError: A name or alias is not a string.
    """
    if isinstance(source, Watchlist):
        return source
    description = "The watchlist"
    if isinstance(source, str | os.PathLike):
        description = f"The watchlist {source}"
        aliases = read_aliases(Path(source))
    elif isinstance(source, Mapping):
        aliases = [
            alias
            for key, alias_texts in source.items()
            for alias in _parse_entry(key, _require_strings(alias_texts), f"the entry {key!r}")
        ]
    else:
        aliases = list(_parse_lines(_require_strings(source), "the watchlist"))
    if not aliases:
        raise InputError(f"{description} has no names. Give one a line: Acme Corp: Acme, ACME Inc.")
    return Watchlist(aliases)


def _require_strings(values: Iterable[str]) -> list[str]:
    values = values.to_pylist() if hasattr(values, "to_pylist") else values
    strings = list(values) if isinstance(values, Iterable) else [values]
    if isinstance(values, str) or not all(isinstance(value, str) for value in strings):
        raise CallError(
            'A watchlist is a path, a list of names, or such as {"Acme": ["ACME Inc"]}.'
        )
    return strings


def read_aliases(path: Path) -> list[Alias]:
    """Parse the file at `path` as a table if it has a header, and otherwise as lines."""
    if get_extension(path) not in _TABLE_ONLY_EXTENSIONS:
        with open_text(path) as stream:
            lines = stream.readlines()
        is_delimited = has_table_extension(path)
        if not _has_header(lines, is_delimited):
            if is_delimited:
                log.warning("%s has no header 'name', so its first line is a name too.", path)
            return list(_parse_lines(lines, str(path), is_delimited))
    with open_table(path, header=True, text_column="name") as table:
        return list(_parse_table(table))


def _has_header(lines: list[str], is_delimited: bool) -> bool:
    """Return whether the first `lines` contain a table header.

    A name column such as "Target" or "Brand" counts only in a delimited file, because in a text
    file it could be a name to match.
    """
    first_rows = [
        list(map(normalize_column_name, re.split("[,;\t|]", line)))
        for line in lines[:20]
        if not is_blank(line)
    ]
    if any(any(map(_is_attribute_column, keys[1:])) for keys in first_rows):
        return True
    return is_delimited and any(
        "name" in keys or (row_index == 0 and not set(keys).isdisjoint(_NAME_COLUMNS))
        for row_index, keys in enumerate(first_rows)
    )


def _is_attribute_column(key: str) -> bool:
    return key == "casesensitive" or _ALIAS_COLUMN.fullmatch(key) is not None


def _parse_lines(
    lines: Iterable[str], source_name: str, is_delimited: bool = False
) -> Iterator[Alias]:
    for line_number, line in enumerate(lines, 1):
        # "# A comment" is skipped, but "#hashtag" is a name.
        if not is_blank(line) and not re.match(r"\s*#+(?:\s|$)", line):
            if is_delimited and ":" not in line:
                name, *alias_texts = _ALIAS.findall(line)
            else:
                name, remainder = _ENTRY.findall(line)[0]
                alias_texts = _ALIAS.findall(remainder)
            yield from _parse_entry(name, alias_texts, f"{source_name}, line {line_number}")


def _parse_table(table: Table) -> Iterator[Alias]:
    keys = list(map(normalize_column_name, table.columns))
    name_index = next((keys.index(key) for key in _NAME_COLUMNS if key in keys), None)
    alias_indices = [
        index
        for index, key in enumerate(keys)
        if (index and not key) or _ALIAS_COLUMN.fullmatch(key)
    ]
    if name_index is None and any(map(_is_attribute_column, keys[1:])):
        name_index = 0
    if name_index is None:
        raise InputError(
            f"The watchlist {table.name} has no column 'name'. Start it with the header "
            "name,aliases or save it as a .txt file of lines such as Acme Corp: Acme, ACME Inc."
        )
    if keys[name_index] != "name":
        log.info("%s: taking the names from the column %r.", table.name, table.columns[name_index])
    for _, line, values in table:
        location = f"{table.name}, line {line}"
        flag = format_cell(values[keys.index("casesensitive")]) if "casesensitive" in keys else ""
        if flag.strip().lower() not in _TRUE_VALUES | _FALSE_VALUES:
            raise InputError(f"{location}: case_sensitive is {flag!r}. Write yes or no.")
        alias_texts = [
            alias
            for index in alias_indices
            if index != name_index
            for alias in _split_aliases(values[index])
        ]
        yield from _parse_entry(
            format_cell(values[name_index]),
            alias_texts,
            location,
            flag.strip().lower() in _TRUE_VALUES,
        )


def _split_aliases(cell: object) -> list[str]:
    return (
        list(map(format_cell, cell))
        if isinstance(cell, list)
        else _ALIAS.findall(format_cell(cell))
    )


def _parse_entry(
    name: str, alias_texts: list[str], location: str, case_sensitive: bool = False
) -> Iterator[Alias]:
    """Yield an `Alias` for `name` itself and for each of `alias_texts` that is not blank."""
    clean_name = _strip_syntax(name)
    if is_blank(clean_name):
        raise InputError(f"A name is missing in {location}. Put one before its aliases.")
    for raw_text in (name, *alias_texts):
        if not is_blank(text := _strip_syntax(raw_text)):
            is_case_sensitive = (
                case_sensitive or _CASE_SENSITIVE_MARKER.search(raw_text) is not None
            )
            yield Alias(clean_name, text, is_case_sensitive, location)


def _strip_syntax(text: str) -> str:
    """Remove the "(case-sensitive)" marker and enclosing quotes from `text`."""
    text = _CASE_SENSITIVE_MARKER.sub("", text).strip()
    return text[1:-1].strip() if _QUOTED_STRING.fullmatch(text) else text
