"""The name, citation and size of each architecture, stored as JSON so that listing needs no torch.

`python -m regard._training.count_parameters` regenerates the file.
"""

import json
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from pathlib import Path

from regard._core.errors import InputError
from regard._core.types import deserialize, stored_as

CATALOG_PATH = Path(__file__).with_name("architectures.json")


@stored_as("Entry", "name summary citation parameters needs")
@dataclass(frozen=True)
class CatalogEntry:
    name: str
    summary: str
    citation: str
    parameter_count: int
    """The count at the paper's sizes, including a pretrained encoder and excluding word vectors."""
    requirements: str
    """The resource that training requires besides labelled examples, such as word vectors."""


@cache
def read_catalog() -> tuple[CatalogEntry, ...]:
    return tuple(
        deserialize(CatalogEntry, fields)
        for fields in json.loads(CATALOG_PATH.read_text(encoding="utf-8"))
    )


def validate_architecture_name(name: str) -> None:
    """Raise `InputError` if `name` is not in the catalog."""
    names = [entry.name for entry in read_catalog()]
    if name not in names:
        close_matches = get_close_matches(name.lower().replace("_", "-"), names, n=1)
        hint = f" Did you mean {close_matches[0]!r}?" if close_matches else ""
        raise InputError(
            f"There is no architecture named {name!r}.{hint} Choose one of: {', '.join(names)}. "
            "`regard models` describes them."
        )
