"""AEN, TAN and their neural baselines. `registry` collects each module's `ARCHITECTURES`."""
