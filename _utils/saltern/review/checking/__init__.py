"""`check`: the errors and warnings of a tree."""
