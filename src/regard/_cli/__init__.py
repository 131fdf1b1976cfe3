"""The `regard` command. The docstring of each `run_*` function is its subcommand's help text."""
