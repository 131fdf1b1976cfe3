"""Analysis of a table of texts, which produces one result row for each mention or opinion.

`plan` resolves the `options` against a table and a model. `pipeline` converts input rows to output
rows, and `file_analysis` runs it on a file, with a `journal` for resuming.
"""
