"""From a Salt call to operations on objects: selection, bulk reads, changes and tasks."""
