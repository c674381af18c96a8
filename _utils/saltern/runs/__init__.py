"""A state run from one commit and in few requests, and a cheaper pillar compile: docs/runs.md."""
