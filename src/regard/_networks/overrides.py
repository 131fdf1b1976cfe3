"""Parsing of setting overrides (`--set`). The linear models use it too, so it imports no torch."""

from collections.abc import Mapping
from typing import Any, get_args

from regard._core.errors import InputError

_TYPE_DESCRIPTIONS = {bool: "true or false", int: "a whole number"}


def parse_settings(
    architecture_name: str, setting_types: Mapping[str, Any], overrides: Mapping[str, object]
) -> dict[str, Any]:
    """Convert each value in `overrides` to the type that `setting_types` declares for its name.

    Raises:
        InputError: A name is not in `setting_types`, or a value cannot be converted.
    """
    for name in overrides:
        if name not in setting_types:
            raise InputError(
                f"{architecture_name} has no setting {name!r}. "
                f"Choose from: {', '.join(setting_types)}."
            )
    return {
        name: _parse_value(name, value, setting_types[name]) for name, value in overrides.items()
    }


def create_setting_error(name: str, value: object, expected: str) -> InputError:
    """Return the error for an invalid `value` of the setting `name`. `expected` describes valid
    ones.
    """
    return InputError(f"The setting {name} cannot be {value!r}. Make it {expected}.")


def _parse_value(name: str, value: object, setting_type: Any) -> object:
    value_type, *other_types = (
        argument if isinstance(argument, type) else type(argument)
        for argument in get_args(setting_type) or (setting_type,)
    )
    text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    if type(None) in (value_type, *other_types) and text.lower() == "none":
        return None
    try:
        return (
            {"true": True, "false": False}[text.lower()] if value_type is bool else value_type(text)
        )
    except KeyError, ValueError:
        raise create_setting_error(
            name, value, _TYPE_DESCRIPTIONS.get(value_type, "a number")
        ) from None
