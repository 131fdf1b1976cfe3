"""Querying and overriding how a model routes texts by language."""

import os
from pathlib import Path

from regard._core.errors import Message, Option
from regard._inference.model import Model, get_router, load
from regard._inference.model_store import (
    BUNDLED_DIRECTORY,
    MULTILINGUAL_INSTALL_HINT,
    find_multilingual_directory,
)
from regard._inference.router import Router
from regard._inference.supported_languages import NON_ENGLISH_LANGUAGES
from regard._inference.target_resolution import build_text_input


def load_routed_model(
    path: Model | str | os.PathLike[str] | None = None,
    *,
    threads: int | None = None,
    device: str = "cpu",
) -> Model:
    """Like `regard.load`, but a `Model` is returned unchanged."""
    return path if isinstance(path, Model) else load(path, threads=threads, device=device)


def get_supported_languages(model: Model) -> tuple[str, ...]:
    """Return the languages that `model` supports. The result is empty if they are unknown."""
    return get_router(model).languages


def get_model_directories(model: Model) -> list[Path]:
    """Return the directory of `model`, and that of the multilingual model if it is routed to."""
    multilingual_directory = get_router(model).multilingual_directory
    return [model.path, multilingual_directory] if multilingual_directory else [model.path]


def select_model(model: Model, text: str) -> Model:
    """Return the model that `text` is routed to, with its language check disabled."""
    predictor, _ = get_router(model).route_text(build_text_input(text, []))
    return Model(Router(predictor, checks_language=False))


def disable_language_check(model: Model) -> Model:
    """Return `model` without routing, so that its `predict` labels a text in any language."""
    return Model(Router(get_router(model).primary, checks_language=False))


def needs_multilingual_model(model: Model, language: str | None) -> bool:
    """Return whether `model` is the bundled one and only the multilingual one has `language`."""
    return language in NON_ENGLISH_LANGUAGES and model.path == BUNDLED_DIRECTORY.resolve()


def create_multilingual_hint() -> Message:
    """Return instructions to install the multilingual model, or to select it if it is installed."""
    if find_multilingual_directory():
        return Message(t"Give {Option('model', 'multilingual')}.")
    return Message(MULTILINGUAL_INSTALL_HINT)
