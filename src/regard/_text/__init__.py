"""Text processing shared by training and inference: normalization, tokenization and matching."""
