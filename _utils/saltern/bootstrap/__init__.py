"""What the states under states/salt need to build a master or a minion."""
