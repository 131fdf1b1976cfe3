"""Streaming readers and writers for tables, with detection of formats, headers and columns."""
