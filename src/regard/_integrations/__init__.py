"""Integrations with pandas, Polars, Spark and spaCy."""

from pathlib import Path

from regard._inference.model_store import CARD_FILE, MANIFEST_FILE, read_manifest


def list_model_files(model_directory: Path) -> list[Path]:
    """List the files to copy with a model, excluding a user's other files in `model_directory`."""
    names = (*read_manifest(model_directory).files, CARD_FILE, MANIFEST_FILE)
    return [path for name in names if (path := model_directory / name).is_file()]
