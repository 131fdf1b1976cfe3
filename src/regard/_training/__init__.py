"""Training a model on labelled text, and saving it as a model directory."""
