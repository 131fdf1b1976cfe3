"""Data types, errors, logging, atomic writes and metrics, shared by every layer."""
