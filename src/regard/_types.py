"""Compatibility alias: release 0.1 pickled `Mention` under this module path."""

from regard._core.types import Mention

__all__ = ["Mention"]
