"""Scoring a model on labelled files, and selecting predictions for a user to review."""
