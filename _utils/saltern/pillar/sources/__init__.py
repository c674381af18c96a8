"""Reading the files of a pillar tree: safe paths, limits, and caches by content."""
