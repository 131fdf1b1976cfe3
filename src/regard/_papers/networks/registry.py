"""The registry of network architectures.

It contains Regard's own architecture and the `ARCHITECTURES` of every module in this package.
"""

import pkgutil
from functools import cache
from importlib import import_module

from regard._networks.base import Architecture
from regard._networks.regard_network import REGARD_ARCHITECTURE
from regard._papers import networks


@cache
def get_network_architectures() -> dict[str, Architecture]:
    """Return every network architecture by name. Raises `RuntimeError` for a duplicate name."""
    architectures = {REGARD_ARCHITECTURE.name: REGARD_ARCHITECTURE}
    for module_info in pkgutil.iter_modules(networks.__path__):
        module = import_module(f"{networks.__name__}.{module_info.name}")
        for architecture in getattr(module, "ARCHITECTURES", ()):
            if architecture.name in architectures:
                raise RuntimeError(f"two architectures are named {architecture.name}")
            architectures[architecture.name] = architecture
    return architectures
