"""`explain`: why a key has its value."""
