"""Reports: statistics on a results table, written as a web page or a summary table.

`build` is the entry point. Rows pass through `accumulator` into the arrays of `report_data`.
`aggregation` counts them, `summary` ranks the counts, and `report_page` renders the page.
"""
