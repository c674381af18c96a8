"""A pillar compile: its steps, its cache, and what it hides from an external pillar."""
