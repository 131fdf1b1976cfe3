"""Shadows the real package, which only the `multilingual` fixture makes importable."""

raise ImportError("hidden by tests/conftest.py")
