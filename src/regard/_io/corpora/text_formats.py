"""Detectors and readers for text corpora: pipe-delimited, CoNLL, `.seg`, triplets, SemEval XML."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl, Locator

from defusedxml import DefusedXmlException
from defusedxml.sax import parseString

from regard._core.errors import InputError
from regard._io.corpora.builder import (
    CorpusBuilder,
    RawAnnotation,
    TokenizedText,
    get_first_line,
    normalize_category,
    parse_literal,
)
from regard._io.corpora.diagnostics import quote_text
from regard._io.corpora.labels import normalize_corpus_labels, parse_corpus_label

_TOKEN_RANGE_PATTERN = re.compile(r"\|\|\|\s*\d+\s+\d+\s*\|\|\|")


def is_pipe_delimited(head: str) -> bool:
    return bool(_TOKEN_RANGE_PATTERN.search(get_first_line(head)))


def read_pipe_delimited(content: str, builder: CorpusBuilder) -> None:
    """Read lines of `tokens ||| first last ||| label`, with 0-based, inclusive token indices."""
    for location, line in builder.iter_lines(content):
        with builder.catch_parse_errors(location):
            parts = [part.split() for part in line.rsplit("|||", 2)]
            if len(parts) != 3 or len(parts[1]) != 2 or not parts[2]:
                raise ValueError("expected tokens ||| first last ||| label")
            words, (first, last), label = parts
            tokens = TokenizedText(words)
            builder.add_example(
                location,
                tokens.text,
                [tokens.make_annotation(int(first), int(last), " ".join(label))],
            )
    builder.examples = normalize_corpus_labels(builder.examples)


_CONLL_LINE_PATTERN = re.compile(r"\s*(\S+)\s(?:.*\s)?(?:O|([BIEST])-(\S+))\s*", re.IGNORECASE)


def is_conll(head: str) -> bool:
    lines = [line for line in head.split("\n") if line.strip()][:2]
    return bool(lines) and all(_CONLL_LINE_PATTERN.fullmatch(line) for line in lines)


def read_conll(content: str, builder: CorpusBuilder) -> None:
    """Read one token and its tag per line, with a blank line after each text."""
    numbered_lines = enumerate(content.split("\n"), 1)
    for is_block, group in groupby(numbered_lines, key=lambda pair: bool(pair[1].strip())):
        if is_block:
            line_numbers, lines = zip(*group, strict=True)
            location = builder.format_location(line_numbers[0])
            with builder.catch_parse_errors(location):
                builder.add_example(location, *_parse_conll_block(lines))
    builder.examples = normalize_corpus_labels(builder.examples)


def _parse_conll_block(lines: tuple[str, ...]) -> tuple[str, list[RawAnnotation]]:
    tokens: list[str] = []
    token_ranges: list[tuple[int, int, str]] = []
    open_label = None
    for index, line in enumerate(lines):
        match = _CONLL_LINE_PATTERN.fullmatch(line)
        if not match:
            raise ValueError(f"{quote_text(line)} is not a token and a tag such as O or B-POS")
        token, prefix, label = match[1], (match[2] or "O").upper(), match[3]
        tokens.append(token)
        if label is not None:
            continues = prefix in "IET" and label == open_label
            token_ranges.append((token_ranges.pop()[0] if continues else index, index, label))
        open_label = label if prefix in "BIT" else None
    tokenized = TokenizedText(tokens)
    return tokenized.text, [tokenized.make_annotation(*token_range) for token_range in token_ranges]


_TARGET_PLACEHOLDER = "$T$"


def is_seg(head: str) -> bool:
    return _TARGET_PLACEHOLDER in get_first_line(head)


def read_seg(content: str, builder: CorpusBuilder) -> None:
    """Read three lines per record: a text with the placeholder `$T$`, the target, the label."""
    lines = list(builder.iter_lines(content))
    for index in range(0, len(lines), 3):
        location = lines[index][0]
        record = [line.strip() for _, line in lines[index : index + 3]]
        if [_TARGET_PLACEHOLDER in line for line in record] != [True, False, False]:
            raise InputError(
                f"{location}: a record must be three lines: a text with {_TARGET_PLACEHOLDER}, the "
                "target and the label. Add the line that is missing here, or remove the extra one."
            )
        template, target, label = record
        start = template.index(_TARGET_PLACEHOLDER)
        annotation = RawAnnotation(None, (start, start + len(target)), label)
        builder.add_example(location, template.replace(_TARGET_PLACEHOLDER, target), [annotation])
    builder.examples = normalize_corpus_labels(builder.examples)


def is_triplets(head: str) -> bool:
    return "####[" in get_first_line(head)


def read_triplets(content: str, builder: CorpusBuilder) -> None:
    """Read lines of `text####[triplet, ...]`, or of quadruples.

    ASTE and DMASTE use (target token indices, phrase token indices, label), with [-1] for an
    implicit target. M-ABSA uses [target, category, label], with "NULL" for an implicit target. OATS
    and Shoes-ACOSI append the phrase.
    """
    for location, line in builder.iter_lines(content):
        with builder.catch_parse_errors(location):
            text, separator, remainder = line.rpartition("####[")
            if not separator:
                raise ValueError("expected text####[triplets]")
            triplets, _, _domain = remainder.partition("####")
            tokens = TokenizedText(text.split(" "))
            builder.add_example(
                location,
                text,
                [_parse_triplet(triplet, tokens) for triplet in parse_literal("[" + triplets)],
            )


def _parse_triplet(fields: Sequence[Any], tokens: TokenizedText) -> RawAnnotation:
    target, phrase_or_category, label, *extra_fields = fields
    if isinstance(target, str):
        strings = [
            None if string.upper() == "NULL" else string
            for string in (target, *extra_fields, "NULL")
        ]
        return RawAnnotation(
            strings[0],
            None,
            parse_corpus_label(label),
            strings[1],
            topic=normalize_category(phrase_or_category),
        )
    span, phrase = (
        None if not indices or indices[0] == -1 else tokens.get_span(indices[0], indices[-1])
        for indices in (target, phrase_or_category)
    )
    return RawAnnotation(None, span, parse_corpus_label(label), phrase_span=phrase)


def is_semeval(head: str) -> bool:
    return head.lstrip().startswith(("<?xml", "<!", "<sentences", "<Reviews"))


def read_semeval(content: str, builder: CorpusBuilder) -> None:
    """Read `aspectTerm` elements (SemEval-2014, MAMS) or `Opinion` elements (2015, 2016)."""
    handler = _SemEvalHandler(builder, complete=builder.complete or "<aspectTerm" in content)
    try:
        parseString(_encode_xml(content), handler)
    except SAXParseException as error:
        raise InputError(
            f"{builder.format_location(error.getLineNumber() or 1)}: the XML is damaged "
            f"({error.getMessage()}). Repair the file or fetch it again."
        ) from None
    except DefusedXmlException:
        raise InputError(
            f"{builder.name} declares XML entities, which are not read. Remove its DOCTYPE."
        ) from None


def _encode_xml(content: str) -> bytes:
    """Encode `content` as UTF-8 without its outdated XML declaration, preserving line numbers."""
    declaration, terminator, body = content.partition("?>")
    if terminator and declaration.lstrip().startswith("<?xml"):
        content = "\n" * declaration.count("\n") + body
    return content.encode()


class _SemEvalHandler(ContentHandler):
    """A SAX handler, because ElementTree does not keep line numbers."""

    def __init__(self, builder: CorpusBuilder, *, complete: bool) -> None:
        super().__init__()
        self._builder = builder
        self._complete = complete
        self._locator = Locator()
        self._sentence_location: str | None = None
        self._in_text = False
        self._text_fragments: list[str] = []
        self._annotations: list[RawAnnotation] = []
        self._all_parsed = True

    def setDocumentLocator(self, locator: Locator) -> None:
        self._locator = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        location = self._builder.format_location(self._locator.getLineNumber() or 1)
        self._in_text = name == "text"
        if name == "sentence":
            self._sentence_location, self._text_fragments, self._annotations, self._all_parsed = (
                location,
                [],
                [],
                True,
            )
        target = attrs.get("term" if name == "aspectTerm" else "target", "NULL")
        topic = (
            normalize_category(attrs.get("category", "")) or None
            if self._builder.categories
            else None
        )
        if (
            self._sentence_location
            and name in ("aspectTerm", "Opinion")
            and (target != "NULL" or topic)
        ):
            try:
                annotation = RawAnnotation(
                    None, None, parse_corpus_label(attrs["polarity"]), topic=topic
                )
                if target != "NULL":
                    annotation = annotation._replace(
                        target=target, span=(int(attrs["from"]), int(attrs["to"]))
                    )
                self._annotations.append(annotation)
            except (KeyError, ValueError) as error:
                self._all_parsed = False
                self._builder.report_parse_error(location, error)

    def characters(self, content: str) -> None:
        if self._in_text:
            self._text_fragments.append(content)

    def endElement(self, name: str) -> None:
        self._in_text = False
        if name == "sentence" and self._sentence_location:
            complete = self._complete and self._all_parsed
            self._builder.add_example(
                self._sentence_location,
                "".join(self._text_fragments),
                self._annotations,
                complete=complete,
            )
            self._sentence_location = None
