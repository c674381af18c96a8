"""`${a:b}`: values that are worked out after all merging, for every dialect.

`syntax` parses a string, `resolver` evaluates a tree, and `watcher` finds the strings to evaluate
in the plain data of tower and stack.
"""

from saltern.pillar.references.watcher import References

__all__ = ["References"]
