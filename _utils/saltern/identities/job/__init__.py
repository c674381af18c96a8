"""A job's process: one function, run for each identity that may run it."""
