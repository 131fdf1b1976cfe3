"""The input of the linear models: a mention's surrounding words and their dependency parse.

A saved model refers to an installed spaCy pipeline by name, and contains a copy of a pipeline that
was given as a directory. It never stores a path.
"""

import threading
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.metadata import entry_points
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tokenizers

from regard._core.console import log
from regard._core.errors import InputError, ModelError, Option, require_extra
from regard._core.types import Span
from regard._text.tokenization import Tokenizer
from regard._text.windows import Document

NEXT_SENTENCE = "next"
"""The relation that attaches a sentence's root to the root of the previous sentence."""


@dataclass(frozen=True)
class DependencyTree:
    """A dependency parse with one entry per word. The root's head is -1."""

    tags: tuple[str, ...]
    """Penn Treebank parts of speech; empty strings from a pipeline without a tagger."""
    heads: tuple[int, ...]
    relations: tuple[str, ...]

    @cached_property
    def dependents(self) -> list[list[int]]:
        """The indices of each word's dependents, from left to right."""
        dependents: list[list[int]] = [[] for _ in self.heads]
        for word, head in enumerate(self.heads):
            if head >= 0:
                dependents[head].append(word)
        return dependents

    def get_dependents(self, word: int, *relations: str) -> list[int]:
        """Return the dependents of `word` whose relation is in `relations`."""
        return [index for index in self.dependents[word] if self.relations[index] in relations]


if TYPE_CHECKING:
    from spacy.language import Language
    from spacy.tokens import Doc

_ENGLISH_PIPELINES = ("en_core_web_lg", "en_core_web_md", "en_core_web_sm", "en_core_web_trf")
_UNUSED_COMPONENTS = ["ner", "lemmatizer", "senter"]
_CONFIG_FILE, _WEIGHTS_FILE = "parser.cfg", "parser.bin"


class Parser:
    """A thread-safe spaCy dependency parser. `package` is None for a pipeline from a directory."""

    def __init__(self, pipeline: Language, package: str | None) -> None:
        self._pipeline, self._package = pipeline, package
        self._lock = threading.Lock()
        meta = pipeline.meta
        self.name = f"spaCy {meta['lang']}_{meta['name']} {meta['version']}"

    def parse(self, sentences: Sequence[Sequence[str]]) -> list[DependencyTree]:
        """Return one tree per list of words, even if the parser finds several sentences in it."""
        from spacy.tokens import Doc

        # The memory zone frees the strings of unknown words, which spaCy would otherwise retain.
        with self._lock, self._pipeline.memory_zone():
            docs = (Doc(self._pipeline.vocab, list(words)) for words in sentences)
            return [_build_tree(doc) for doc in self._pipeline.pipe(docs, batch_size=64)]

    def get_description(self) -> dict[str, Any]:
        """Return the manifest entry that `load_saved_parser` needs besides the files of `save`."""
        return {"name": self.name, "package": self._package}

    def save(self, directory: Path) -> None:
        if self._package is None:
            self._pipeline.config.to_disk(directory / _CONFIG_FILE)
            (directory / _WEIGHTS_FILE).write_bytes(self._pipeline.to_bytes())


def list_installed_pipelines() -> list[str]:
    return [entry.name for entry in entry_points(group="spacy_models")]


def open_parser(name: str | None) -> Parser:
    """Load the installed pipeline or directory `name`, or by default an installed English pipeline.

    Raises:
        InputError: The pipeline is missing, cannot be loaded or has no parser.
    """
    require_extra("parse", "A model that reads dependency parses", "spacy")
    installed = list_installed_pipelines()
    name = name or next(
        (candidate for candidate in _ENGLISH_PIPELINES if candidate in installed), None
    )
    if name in installed:
        return _load_pipeline(name)
    if name is None or not Path(name).expanduser().is_dir():
        cause = f"{name} is neither installed nor a directory" if name else "none is installed"
        raise InputError(
            t"This architecture needs a spaCy pipeline with a parser, and {cause}. Run "
            t"`python -m spacy download en_core_web_lg`, or name one with parser=NAME_OR_DIR in "
            t"{Option('settings')}."
        )
    return _load_pipeline(Path(name).expanduser().resolve())


def load_saved_parser(directory: Path, description: Mapping[str, Any]) -> Parser:
    """Load the parser of the model in `directory`. Raises `ModelError` if it is not installed."""
    require_extra("parse", f"The model at {directory}", "spacy")
    from spacy import util

    package, name = description["package"], description["name"]
    if package is None:
        pipeline = util.load_model_from_config(util.load_config(directory / _CONFIG_FILE))
        return Parser(pipeline.from_bytes((directory / _WEIGHTS_FILE).read_bytes()), None)
    if package not in list_installed_pipelines():
        raise ModelError(
            f"The model at {directory} reads parses from {name}, which is not installed. "
            f"Run: python -m spacy download {package}"
        )
    parser = _load_pipeline(package)
    if parser.name != name:
        log.warning("%s was trained with %s, and now runs with %s.", directory, name, parser.name)
    return parser


@lru_cache(maxsize=1)
def _load_pipeline(source: str | Path) -> Parser:
    import spacy

    try:
        pipeline = spacy.load(source, exclude=_UNUSED_COMPONENTS)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot load the spaCy pipeline {source}: {error}. "
            "Name an installed pipeline, or the directory that contains its config.cfg."
        ) from error
    if not any("token.dep" in pipeline.get_pipe_meta(name).assigns for name in pipeline.pipe_names):
        raise InputError(
            f"The spaCy pipeline {source} has no parser. Use one that has, such as en_core_web_lg."
        )
    return Parser(pipeline, source if isinstance(source, str) else None)


def _build_tree(doc: Doc) -> DependencyTree:
    heads, relations = [token.head.i for token in doc], [token.dep_ for token in doc]
    previous_root = -1
    for root in [word for word, head in enumerate(heads) if head == word]:
        if previous_root >= 0:
            relations[root] = NEXT_SENTENCE
        heads[root], previous_root = previous_root, root
    return DependencyTree(tuple(token.tag_ for token in doc), tuple(heads), tuple(relations))


_EMOTICON_PATTERN = r"[:;=]-?(?:[()]|[DPp]\b)|<3|[\x{1F300}-\x{1FAFF}\x{2600}-\x{27BF}]"
_TARGET_TOKEN = "$t$"
"""The placeholder for the target in models that treat it as one word."""

# Penn Treebank tokenization, which parsers and word vectors expect.
_WORD_PATTERN = (
    rf"https?://\S+|-[LR]RB-|{_EMOTICON_PATTERN}|(?i:n['’]t|['’](?:s|m|d|re|ve|ll))\b"
    r"|\d+(?:[.,:]\d+)+|\w{1,20}?(?=(?i:n['’]t)\b)|\w+|\.\.\.|--|``|''|\S"
)
_WORD_REPLACEMENTS = {"-LRB-": "(", "-RRB-": ")", "``": '"', "''": '"', "“": '"', "”": '"'}
_MAX_WORD_LENGTH = 50
_PARSE_BATCH_SIZE = 512


@dataclass(frozen=True)
class MentionContext:
    """The lowercased words of a mention and of its left and right context."""

    left: tuple[str, ...]
    target: tuple[str, ...]
    right: tuple[str, ...]
    tree: DependencyTree | None = None
    """The parse of `collapsed`, in which the target has the index `len(left)`."""

    @cached_property
    def collapsed(self) -> tuple[str, ...]:
        return (*self.left, _TARGET_TOKEN, *self.right)


def extract_contexts(
    mentions: Iterable[tuple[str, Sequence[Span]]], parser: Parser | None
) -> Iterator[MentionContext]:
    """Yield the context of each span of each text, limited to the span's window."""
    splits = (split for text, spans in mentions for split in _split_around_spans(text, spans))
    for batch in batched(splits, _PARSE_BATCH_SIZE, strict=False):
        trees: Sequence[DependencyTree | None] = [None] * len(batch)
        if parser:  # The target is reduced to its last word, which is usually its head.
            trees = parser.parse([[*left, target[-1], *right] for left, target, right in batch])
        for words, tree in zip(batch, trees, strict=True):
            left, target, right = (tuple(word.lower() for word in part) for part in words)
            yield MentionContext(left, target, right, tree)


def tokenize_words(text: str) -> list[str]:
    """Return the words of `text`, normalized as in a `MentionContext`."""
    tokens = _TOKENIZER.encode(text)
    spans = zip(tokens.starts.tolist(), tokens.ends.tolist(), strict=True)
    return [_normalize_word(text[start:end]).lower() for start, end in spans]


def _split_around_spans(
    text: str, spans: Sequence[Span]
) -> Iterator[tuple[list[str], list[str], list[str]]]:
    document = Document(text, _TOKENIZER)
    starts, ends = document.tokens.starts.tolist(), document.tokens.ends.tolist()
    words = [_normalize_word(text[start:end]) for start, end in zip(starts, ends, strict=True)]
    for span in spans:
        (first, last), (start, end) = document.get_window_for_span(span)
        yield words[first:start], words[start:end], words[end:last]


def _normalize_word(word: str) -> str:
    word = word[:_MAX_WORD_LENGTH].encode(errors="replace").decode().replace("’", "'")
    return _WORD_REPLACEMENTS.get(word) or unicodedata.normalize("NFKC", word)


def _build_tokenizer() -> Tokenizer:
    """Return a tokenizer without a vocabulary, because only its offsets are used."""
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, "?"))
    pattern = tokenizers.Regex(_WORD_PATTERN)
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Split(pattern, "removed", invert=True)
    return Tokenizer(backend)


_TOKENIZER = _build_tokenizer()
