"""PillarStack, from folders and from git repositories."""
