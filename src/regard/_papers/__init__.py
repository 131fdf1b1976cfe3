"""The networks and linear models of the papers, their catalog, and the reproduction of results."""
