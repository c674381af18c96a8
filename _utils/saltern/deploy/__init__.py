"""From the branches of a remote to validated environments."""
