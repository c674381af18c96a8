"""Which file set each value, for `explain`, `diff` and `check`."""
