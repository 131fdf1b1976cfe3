"""Reading and writing a model directory: a versioned manifest and files with checksums."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from regard._core.errors import ModelError, OutputError
from regard._core.files import atomic_write_directory, check_replaceable
from regard._core.types import deserialize, get_stored_keys, serialize, stored_as
from regard._text.normalization import NORMALIZATION_V1, NORMALIZATION_V2

_FORMAT_NAME = "regard-model"
_FORMAT_VERSION = 1
GENERAL_TOPICS_FILE = "topics.safetensors"
MANIFEST_FILE = "manifest.json"
CARD_FILE = "README.md"
BUNDLED_DIRECTORY = Path(__file__).parents[1] / "_bundled"
MULTILINGUAL_INSTALL_HINT = (
    "Install the model in a checkout of Regard, with: pip install ./models/multilingual"
)

_MULTILINGUAL_NAME = "multilingual"


@stored_as(
    "Manifest",
    "architecture runtime labels config finds_targets temperature language training files",
)
@dataclass(frozen=True)
class Manifest:
    """The settings that inference needs, and a record of how the model was trained."""

    architecture: str
    runtime: str
    """The runtime that executes the model: "encoder", "network" or "linear"."""
    labels: tuple[str, ...]
    config: dict[str, Any] = field(default_factory=dict)
    finds_targets: bool = False
    temperature: float = 1.0
    """Logits are divided by this before the softmax."""
    language: str | None = None
    training: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    """File name to SHA-256."""

    def __post_init__(self) -> None:
        labels = self.labels
        if len(set(labels)) < max(2, len(labels)) or not all(
            isinstance(label, str) for label in labels
        ):
            raise ValueError("'labels' must be two or more different names")
        if not self.temperature > 0:
            raise ValueError("'temperature' must be above zero")
        if not all(isinstance(value, dict) for value in (self.config, self.training, self.files)):
            raise ValueError("'config', 'training' and 'files' must be objects")
        if any(Path(name).name != name for name in self.files):
            raise ValueError("'files' may name only files in the model directory itself")

    @property
    def finds_opinions(self) -> bool:
        """Whether the model has opinion heads, whose settings are in `config["opinions"]`."""
        return "opinions" in self.config

    @property
    def languages(self) -> tuple[str, ...]:
        """The supported languages, or an empty tuple if they are unknown."""
        return tuple(self.config.get("languages") or filter(None, [self.language]))

    @property
    def is_user_trained(self) -> bool:
        """Whether `regard train` wrote the model. Only it records training files."""
        return "files" in self.training

    @property
    def normalization_version(self) -> int:
        """The version of text normalization that the model was trained with."""
        return int(self.config.get("reading", NORMALIZATION_V1))


def resolve_model_directory(model: str | os.PathLike[str] | None) -> Path:
    """Return the directory that a user's `model` argument refers to.

    None and "default" refer to the bundled model. "multilingual" refers to the model in the
    `regard_multilingual` package, unless a directory of that name exists.
    """
    if model is None or model == "default":
        return BUNDLED_DIRECTORY
    directory = Path(model).expanduser()
    if model == _MULTILINGUAL_NAME and not directory.is_dir():
        return find_multilingual_directory() or directory
    return directory


def find_multilingual_directory() -> Path | None:
    """Return the directory of the multilingual model, or None if it is not installed."""
    try:
        from regard_multilingual import FOLDER
    except ImportError:
        return None
    return Path(FOLDER) if (FOLDER / MANIFEST_FILE).is_file() else None


def read_manifest(directory: Path) -> Manifest:
    """Read the manifest in `directory` and verify the checksums of the files that it lists.

    Raises:
        ModelError: The model is missing, damaged or written by a newer release.
    """
    path = directory / MANIFEST_FILE
    if directory == Path(_MULTILINGUAL_NAME) and not directory.is_dir():
        raise ModelError(f"The multilingual model is not installed. {MULTILINGUAL_INSTALL_HINT}")
    if not path.is_file():
        cause = f"has no {MANIFEST_FILE}" if directory.is_dir() else "is not a directory"
        raise ModelError(
            f"No model at {directory}: it {cause if directory.exists() else 'does not exist'}. "
            "Pass a directory that `regard train` wrote, or omit it to use the bundled model."
        )
    try:
        fields = json.loads(path.read_text(encoding="utf-8-sig"))
        if not isinstance(fields, dict) or fields.pop("format", None) != _FORMAT_NAME:
            raise ValueError("it is not a Regard manifest")
        version = fields.pop("version")
        if version > _FORMAT_VERSION:
            raise _create_upgrade_error(
                directory, f"format version {version}", f"reads up to version {_FORMAT_VERSION}"
            )
        fields["labels"] = tuple(fields["labels"])
        if unknown_keys := sorted(fields.keys() - get_stored_keys(Manifest)):
            raise _create_upgrade_error(
                directory,
                f"the key {unknown_keys[0]!r:.60} in its {MANIFEST_FILE}",
                "does not support it",
            )
        manifest = deserialize(Manifest, fields)
        if manifest.normalization_version not in (NORMALIZATION_V1, NORMALIZATION_V2):
            raise _create_upgrade_error(
                directory,
                f"normalization version {manifest.normalization_version}",
                f"supports up to {NORMALIZATION_V2}",
            )
    except (OSError, ValueError, TypeError, KeyError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else str(error)
        raise create_damaged_model_error(
            directory, f"{MANIFEST_FILE} cannot be read ({cause})"
        ) from error
    for name, expected_checksum in manifest.files.items():
        try:
            if _compute_checksum(directory / name) != expected_checksum:
                raise create_damaged_model_error(directory, f"{name} is truncated or modified")
        except OSError as error:
            raise create_damaged_model_error(
                directory, f"{name} cannot be read ({error.strerror})"
            ) from error
    # The general topics may change between releases: they are in the same encoder's space.
    shared_files = dict(manifest.config.get("borrowed", {}))
    shared_files.pop(GENERAL_TOPICS_FILE, None)
    if shared_files and not shared_files.items() <= read_manifest(BUNDLED_DIRECTORY).files.items():
        raise ModelError(
            f"The model at {directory} uses the topic encoder of another release of Regard. "
            "Install the two from the same release."
        )
    return manifest


def get_topics_directory(directory: Path, manifest: Manifest) -> Path:
    """Return the directory of the topic files. The multilingual model uses the bundled model's."""
    return BUNDLED_DIRECTORY if manifest.config.get("borrowed") else directory


def _create_upgrade_error(directory: Path, feature: str, limitation: str) -> ModelError:
    return ModelError(
        f"The model at {directory} has {feature}, and this Regard {limitation}. Upgrade Regard."
    )


def create_damaged_model_error(directory: Path, cause: str) -> ModelError:
    """Return the error for a model `directory` that is unusable because of `cause`."""
    return ModelError(
        f"The model directory {directory} is damaged: {cause}. "
        "Copy it again from its source, or train the model again."
    )


def check_destination(directory: Path) -> None:
    """Raise `OutputError` unless `directory` can be created, is empty or contains a model."""
    if not directory.exists():
        parent = next(ancestor for ancestor in directory.resolve().parents if ancestor.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise OutputError(f"Cannot create {directory}: {parent} is not a writable directory.")
        return
    if not directory.is_dir() or (
        any(directory.iterdir()) and _list_model_files(directory) is None
    ):
        raise OutputError(
            f"{directory} exists and is not a Regard model, so it is not overwritten. "
            "Choose a new or empty directory."
        )
    check_replaceable(directory)


def save_model(
    directory: Path, manifest: Manifest, write_files: Callable[[Path], None], card: str
) -> None:
    """Write a model to `directory` atomically, keeping files that are not the old model's.

    Args:
        directory: The destination: new, empty, or containing a model to replace.
        manifest: The manifest. Its `files` are replaced by the checksums of the written files.
        write_files: Writes the model's files into the staging directory that it is passed.
        card: The model card, in Markdown.

    Raises:
        OutputError: `check_destination` rejects `directory`, or writing fails.
    """
    check_destination(directory)
    with atomic_write_directory(directory) as staging_directory:
        write_files(staging_directory)
        checksums = {
            file.name: _compute_checksum(file) for file in sorted(staging_directory.iterdir())
        }
        fields = {"format": _FORMAT_NAME, "version": _FORMAT_VERSION} | serialize(
            replace(manifest, files=checksums)
        )
        manifest_json = json.dumps(fields, indent=2, ensure_ascii=False)
        (staging_directory / MANIFEST_FILE).write_text(manifest_json + "\n", encoding="utf-8")
        (staging_directory / CARD_FILE).write_text(card, encoding="utf-8")
        if old_model_files := _list_model_files(directory):
            for entry in directory.iterdir():
                if entry.name not in old_model_files and entry.name not in checksums:
                    copy = shutil.copytree if entry.is_dir() else shutil.copy2
                    copy(entry, staging_directory / entry.name)


def _list_model_files(directory: Path) -> set[str] | None:
    """Return the names of the model's files in `directory`, or None if it contains no model."""
    try:
        fields = json.loads((directory / MANIFEST_FILE).read_text(encoding="utf-8-sig"))
        return (
            {MANIFEST_FILE, CARD_FILE, *fields["files"]}
            if fields["format"] == _FORMAT_NAME
            else None
        )
    except OSError, ValueError, TypeError, KeyError:
        return None


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
