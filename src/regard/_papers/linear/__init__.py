"""The three feature-based SVMs and AdaRNN. Only `trainers` imports scikit-learn."""
