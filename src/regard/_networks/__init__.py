"""Regard's own network, and the PyTorch layers that it shares with the papers' networks."""
