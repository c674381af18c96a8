"""What a refresh finds out about a commit, and about where pillar lies."""
