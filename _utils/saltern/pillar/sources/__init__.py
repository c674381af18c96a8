"""Reading the files of a pillar tree, within limits, and caches by content."""
