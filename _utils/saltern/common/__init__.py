"""Plumbing that every area may use: git, files, options, and the names of environments."""
