"""Secrets in git: GPG messages, the keys that they are for, and moving them to other keys."""
