"""Labelled corpora: readers for each format, label normalization, validation and splitting."""
