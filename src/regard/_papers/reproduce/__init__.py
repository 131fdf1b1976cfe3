"""Running the experiments of the AEN and TAN papers, and reporting them."""
