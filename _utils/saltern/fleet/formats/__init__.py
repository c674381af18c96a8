"""The report as text, CSV, metrics or a page. In each, what a minion claims stays text."""
