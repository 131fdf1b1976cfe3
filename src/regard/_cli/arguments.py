"""Arguments that several subcommands share, and the mapping between options and flags."""

import argparse
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import Field, fields
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from regard._analysis.options import AnalysisOptions, Interface, get_spec
from regard._core.errors import Option

if TYPE_CHECKING:
    from regard._inference.model import Model

_OPTIONS = {option.name: option for option in fields(AnalysisOptions)}
_IRREGULAR_FLAGS = {"from_model": "--from", "output": "-o", "settings": "--set", "targets": "-t"}


def format_flag(option: Option) -> str:
    """Format `option` as it is typed in a shell, with its suggested value."""
    flag = _IRREGULAR_FLAGS.get(option.name, f"--{option.name.replace('_', '-')}")
    if option.value is False:
        return flag.replace("--", "--no-", 1)
    if option.value is None or option.value is True:
        return flag
    return f"{flag} {shlex.quote(str(option.value))}"


def parse_positive_integer(value: str) -> int:
    if not value.isdecimal() or int(value) < 1:
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number of at least 1")
    return int(value)


def parse_probability(value: str) -> float:
    with suppress(ValueError):
        if 0 <= float(value) <= 1:
            return float(value)
    raise argparse.ArgumentTypeError(f"{value!r} is not a number from 0 to 1, such as 0.8")


def _parse_setting(text: str) -> tuple[str, str]:
    key, separator, value = text.partition("=")
    if not separator:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, such as dropout=0.3")
    return key.strip().replace("-", "_"), value.strip()


def add_threads_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--threads",
        metavar="N",
        type=parse_positive_integer,
        help="the number of CPU threads to use (default: one for each core)",
    )


def add_model_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        metavar="DIR",
        help="a model directory, or 'multilingual' (default: the installed model for each text's "
        "language)",
    )
    add_threads_flag(parser)
    parser.add_argument(
        "--device",
        default="cpu",
        help="cpu (the default), or cuda, directml or coreml if ONNX Runtime was built for it; "
        "int8 models, including the bundled model, are no faster on cuda",
    )


def load_model(arguments: argparse.Namespace) -> Model:
    """Load the model that the flags of `add_model_flags` select."""
    from regard._inference.model import load

    return load(arguments.model, threads=arguments.threads, device=arguments.device)


def add_option_flags(parser: argparse.ArgumentParser, options: Iterable[Field[Any]]) -> None:
    """Add the flags of declared `options`. Each stores its value under the option's name."""
    get_group = cache(lambda name: parser.add_mutually_exclusive_group() if name else parser)
    for option in options:
        spec, default_flag = get_spec(option), f"--{option.name.replace('_', '-')}"
        settings: dict[str, Any] = {"action": "store_true"}
        if spec.parse is bool:
            settings = {"action": argparse.BooleanOptionalAction}
        elif option.default is not False:
            settings = {
                "action": spec.action,
                "nargs": (spec.value_count or "+") if spec.action == "extend" else None,
                "type": spec.parse,
                "choices": spec.choices,
                "metavar": spec.metavar,
                "default": option.default,
            }
        add_argument = partial(get_group(spec.exclusive_group).add_argument, dest=option.name)
        add_argument(*spec.flags or [default_flag], help=spec.help, **settings)
        if spec.file_help:
            add_argument(default_flag, metavar="FILE", help=spec.file_help)


def add_flags_by_name(parser: argparse.ArgumentParser, *option_names: str) -> None:
    """Add the flags of the `AnalysisOptions` fields called `option_names`."""
    add_option_flags(parser, [_OPTIONS[name] for name in option_names])


def read_options[OptionsT: AnalysisOptions](
    arguments: argparse.Namespace, options_class: type[OptionsT], interface: Interface
) -> OptionsT:
    """Build `options_class` from the parsed values of the options that `interface` offers."""
    names = [option.name for option in options_class.get_fields(interface)]
    return options_class(**{name: getattr(arguments, name) for name in names})


def add_labelled_file_flags(parser: argparse.ArgumentParser) -> None:
    add_flags_by_name(parser, "sheet", "encoding", "header")
    for role, contents in (("text", "texts"), ("target", "targets"), ("label", "true labels")):
        parser.add_argument(
            f"--{role}-column",
            metavar="C",
            help=f"the column of {contents}, by name or number (default: detected)",
        )


def add_settings_flag(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--set",
        dest="settings",
        metavar="KEY=VALUE",
        type=_parse_setting,
        action="append",
        default=[],
        help=f"{purpose}, such as dropout=0.3; may be repeated",
    )
