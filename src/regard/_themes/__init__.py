"""Themes: topics that are discovered in the opinions of one file."""
