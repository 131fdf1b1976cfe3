"""The files of Regard's multilingual model. Load it with `regard.load("multilingual")`."""

from pathlib import Path

FOLDER = Path(__file__).parent / "model"
