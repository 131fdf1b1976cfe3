"""The options of an analysis, from which every interface derives its flags, keywords or fields.

To add an option, declare a field in `AnalysisOptions`, and repeat its name and type in
`CommonKeywords` or a subclass for type checkers. `regard --help` imports this module, so it must
not import third-party packages.
"""

# ruff: noqa: RUF009 (`to_field` returns a dataclass field)

import functools
import inspect
import os
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, dataclass, field, fields
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal, TypedDict, cast

from regard._core.errors import CallError, InputError, Option
from regard._core.types import TopicExampleSource

if TYPE_CHECKING:
    from regard._analysis.watchlist import Watchlist

type Column = str | int
"""A column's name, or its 1-based number."""
type TopicSource = Sequence[str] | Mapping[str, Sequence[str]] | str | os.PathLike[str]
"""Topic names, a mapping from names to keywords, or the path of a file in the watchlist format."""
type WatchlistSource = (
    Watchlist | str | os.PathLike[str] | Mapping[str, Iterable[str]] | Iterable[str]
)
type Interface = Literal["analyze", "frame", "report"]
"""`regard analyze`; `analyze_frame` and `analyze_spark`; `regard report` and `regard.report`."""


@dataclass(frozen=True)
class OptionSpec:
    """How the interfaces present an option. An option that defaults to `False` is a switch."""

    help: str
    metavar: str | None = None
    interfaces: tuple[Interface, ...] = ("analyze", "frame", "report")
    flags: tuple[str, ...] = ()
    """The command-line flags, if they are not the keyword with hyphens."""
    action: Literal["store", "append", "extend"] = "store"
    """The argparse action: one value, one value per repeated flag, or several values per flag."""
    value_count: int | None = None
    """For "extend", the exact number of values per flag, or None for one or more."""
    parse: Callable[[str], object] = str
    """Converts a flag's value. `bool` declares the pair `--name` and `--no-name` instead."""
    choices: tuple[str, ...] | None = None
    exclusive_group: str | None = None
    """At most one option of a group may be given."""
    file_help: str | None = None
    """The help of a second flag, named like the keyword, that reads the values from a file."""
    page_label: str | None = None
    """The option's label on the server's upload page, or None to omit it there.

    Never set it for an option that takes a path, because clients could then read server files.
    """

    def to_field(self, default: object = None) -> Any:
        return field(default=default, metadata={"spec": self})


@dataclass(frozen=True, kw_only=True)
class AnalysisOptions:
    text_column: Column | Sequence[Column] | None = OptionSpec(
        "the column that contains the texts, by name or 1-based number; repeat the option to "
        "analyse several columns (default: detected)",
        "COLUMN",
        action="append",
        page_label="Text columns",
    ).to_field()
    target_column: Column | None = OptionSpec(
        "the column that contains each row's target, by name or 1-based number",
        "COLUMN",
        exclusive_group="targets",
    ).to_field()
    targets: Sequence[str] | None = OptionSpec(
        "words or phrases to use as targets in every text",
        "TARGET",
        flags=("-t", "--target"),
        action="extend",
        exclusive_group="targets",
        page_label="Targets",
    ).to_field()
    watchlist: WatchlistSource | None = OptionSpec(
        "a file of names to use as targets, one per line with optional aliases, such as "
        "'Acme Corp: Acme, ACME Inc.'",
        "FILE",
        exclusive_group="targets",
    ).to_field()
    find_targets: bool = OptionSpec(
        "detect targets with the model, and ignore the input's target, start and end columns",
        exclusive_group="targets",
    ).to_field(False)
    variants: bool = OptionSpec(
        "also match a named target's plural, singular, hyphenated, spaced and joined forms"
    ).to_field(False)
    per_text: bool = OptionSpec(
        "write one row for each text and named target, combining all of the target's mentions, "
        "including short names and pronouns",
        interfaces=("analyze", "frame"),
    ).to_field(False)
    opinions: bool = OptionSpec(
        "write one row for each opinion, with its phrase, its topic and the sentiment of the "
        "whole text",
        interfaces=("analyze", "frame"),
    ).to_field(False)
    topics: TopicSource | None = OptionSpec(
        "topic names to use instead of the built-in topics; implies --opinions",
        "NAME",
        flags=("--topic",),
        action="extend",
        exclusive_group="topics",
        file_help="a file of topics, one per line with optional keywords, such as "
        "'delivery: shipping, courier'",
        page_label="Topics",
    ).to_field()
    topic_examples: TopicExampleSource | None = OptionSpec(
        "a table of texts and their topics to learn from, with the columns text and topic, such "
        "as a corrected results file; implies --opinions",
        "FILE",
    ).to_field()
    ignore: Sequence[str] | None = OptionSpec(
        "names to exclude as targets, such as your own company's; opinions about them are kept "
        "without a target",
        "NAME",
        action="extend",
    ).to_field()
    min_confidence: float | None = OptionSpec(
        "add a column `unsure` that is true where the confidence is below P (0 to 1)",
        "P",
        parse=float,
    ).to_field()
    excerpts: bool = OptionSpec(
        "write the sentence that contains each mention instead of the whole text; offsets are "
        "then relative to that sentence"
    ).to_field(False)
    sheet: str | None = OptionSpec(
        "the workbook sheet to read, by name or 1-based number",
        "NAME",
        ("analyze", "report"),
        page_label="Sheet",
    ).to_field()
    encoding: str | None = OptionSpec(
        "the character encoding of a text file, such as cp1252 (default: detected)",
        "NAME",
        ("analyze", "report"),
        page_label="Encoding",
    ).to_field()
    header: bool | None = OptionSpec(
        "whether the first row of a table holds column names (default: detected)",
        interfaces=("analyze", "report"),
        parse=bool,
        page_label="First row",
    ).to_field()
    verbatim: bool = OptionSpec(
        "in CSV output, do not escape cells that look like formulas with a leading apostrophe",
        interfaces=("analyze", "report"),
    ).to_field(False)
    resume: bool = OptionSpec(
        "continue an interrupted run that has the same input, model and options",
        interfaces=("analyze", "report"),
    ).to_field(False)

    def __post_init__(self) -> None:
        """Validate the options that depend on neither the table nor the model."""
        for option in fields(self):
            choices, value = get_spec(option).choices, getattr(self, option.name)
            if choices and value not in (None, *choices):
                reference = Option(option.name, choices=choices)
                raise InputError(t"{reference} must be one of {choices}, not {value!r:.60}.")
        if not isinstance(self.header, bool | None):
            raise CallError(
                t"{Option('header')} must be True, False or None, not {self.header!r:.60}."
            )
        sources = (self.target_column, self.targets, self.watchlist, self.find_targets or None)
        if sum(source is not None for source in sources) > 1:
            raise InputError(
                t"Give only one of {Option('target_column')}, {Option('targets')}, "
                t"{Option('watchlist')} and {Option('find_targets')}."
            )
        threshold = self.min_confidence
        if self.per_text and any(
            (self.opinions, self.has_codebook, self.find_targets, threshold is not None)
        ):
            raise InputError(
                t"{Option('per_text')} gives one row for each named target. Leave out "
                t"{Option('opinions')}, {Option('topics')}, {Option('topic_examples')}, "
                t"{Option('find_targets')} and {Option('min_confidence')}, or make a second run "
                t"with them."
            )
        if threshold is not None and not (
            isinstance(threshold, Real) and 0 <= float(threshold) <= 1
        ):
            raise InputError(
                t"{Option('min_confidence')} must be a number from 0 to 1, not {threshold!r}."
            )

    @classmethod
    def get_fields(cls, interface: Interface) -> list[Field[Any]]:
        return [option for option in fields(cls) if interface in get_spec(option).interfaces]

    @property
    def text_columns(self) -> list[str]:
        """`text_column` as a list of strings."""
        from regard._inference.target_resolution import require_list

        value = self.text_column
        if value is None:
            return []
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        columns = require_list(value, "text_column") if is_list else [value]
        return [parse_column(column, "text_column") for column in columns]

    @property
    def named_columns(self) -> list[str]:
        """Every column that an option names. A name may be a dotted path into nested values."""
        target_column = self.get_column("target_column")
        return self.text_columns + ([] if target_column is None else [target_column])

    @property
    def has_named_targets(self) -> bool:
        sources = (self.targets, self.watchlist, self.target_column)
        return any(source is not None for source in sources)

    @property
    def has_codebook(self) -> bool:
        """Whether the user provides the topics, as names or as examples."""
        return self.topics is not None or self.topic_examples is not None

    @property
    def input_paths(self) -> list[str]:
        """The paths of the watchlist, topics and examples, which no output may overwrite."""
        sources = (self.watchlist, self.topics, self.topic_examples)
        return [os.fspath(source) for source in sources if isinstance(source, str | os.PathLike)]

    def get_column(self, option_name: str) -> str | None:
        """Return the value of an option of type `Column | None` as a string."""
        value = getattr(self, option_name)
        return None if value is None else parse_column(value, option_name)


class CommonKeywords(TypedDict, total=False):
    """The keywords shared by `analyze_frame`, `analyze_spark` and `report`, for type checkers."""

    text_column: Column | Sequence[Column] | None
    target_column: Column | None
    targets: Sequence[str] | None
    watchlist: WatchlistSource | None
    find_targets: bool
    variants: bool
    topics: TopicSource | None
    topic_examples: TopicExampleSource | None
    ignore: Sequence[str] | None
    min_confidence: float | None
    excerpts: bool


class FrameKeywords(CommonKeywords, total=False):
    per_text: bool
    opinions: bool


def get_spec(option: Field[Any]) -> OptionSpec:
    return cast(OptionSpec, option.metadata["spec"])


def parse_column(value: object, option_name: str) -> str:
    if not isinstance(value, str | Integral) or isinstance(value, bool):
        raise CallError(
            t"{Option(option_name)} must be a column's name or number, not {value!r:.60}."
        )
    return str(value)


def expand_keywords[Function: Callable[..., object]](
    options: Sequence[Field[Any]],
) -> Callable[[Function], Function]:
    """Replace a function's final `**keywords` with `options` in its signature, and enforce it."""

    def decorate(function: Function) -> Function:
        original = inspect.signature(function, annotation_format=Format.FORWARDREF)
        kind = inspect.Parameter.KEYWORD_ONLY
        keywords = [
            inspect.Parameter(option.name, kind, default=option.default, annotation=option.type)
            for option in options
        ]
        signature = original.replace(parameters=[*original.parameters.values()][:-1] + keywords)

        @functools.wraps(function)
        def call_function(*args: object, **kwargs: object) -> object:
            for name in kwargs:
                if name not in signature.parameters:
                    raise TypeError(
                        f"{function.__name__}() got an unexpected keyword argument {name!r}"
                    )
            return function(*args, **kwargs)

        vars(call_function)["__signature__"] = signature
        return cast(Function, call_function)

    return decorate
