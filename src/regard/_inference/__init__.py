"""Loading and running a saved model. Nothing in this package imports torch."""
