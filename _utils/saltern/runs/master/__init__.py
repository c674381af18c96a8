"""The master's side of a run: manifests, files by commit, and the library as one file."""
