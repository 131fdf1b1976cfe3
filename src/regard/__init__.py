"""Targeted sentiment analysis: classify the sentiment of a text towards each target in it.

>>> import regard
>>> model = regard.load()
>>> mentions = model.predict("The price is fair but the food is poor.", ["price", "food"])
>>> [mention.label for mention in mentions]
['positive', 'negative']

The names in `__all__` are the public interface. Modules that start with an underscore are not.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from regard._core.errors import RegardError
from regard._core.types import Extraction, Mention, Opinion
from regard._version import __version__

if TYPE_CHECKING:
    from regard._evaluation.evaluator import evaluate
    from regard._evaluation.review_sheet import review
    from regard._inference.model import Model, load
    from regard._integrations.dataframes import analyze_frame, report
    from regard._integrations.spark import analyze_spark
    from regard._training.train import train

__all__ = [
    "Extraction",
    "Mention",
    "Model",
    "Opinion",
    "RegardError",
    "__version__",
    "analyze_frame",
    "analyze_spark",
    "evaluate",
    "load",
    "report",
    "review",
    "train",
]

# Imported on first use, so that `regard --help` does not wait for NumPy and ONNX Runtime.
_LAZY_MODULES = {
    "Model": "regard._inference.model",
    "analyze_frame": "regard._integrations.dataframes",
    "analyze_spark": "regard._integrations.spark",
    "evaluate": "regard._evaluation.evaluator",
    "load": "regard._inference.model",
    "review": "regard._evaluation.review_sheet",
    "report": "regard._integrations.dataframes",
    "train": "regard._training.train",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'regard' has no attribute {name!r}")
    return getattr(_import_module(_LAZY_MODULES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)
