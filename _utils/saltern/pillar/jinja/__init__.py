"""Jinja for the dialects: compiled once, with failures told by file and line."""
