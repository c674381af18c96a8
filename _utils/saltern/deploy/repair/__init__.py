"""Noticing a damaged store, failing closed meanwhile, and staying able to rebuild it."""
