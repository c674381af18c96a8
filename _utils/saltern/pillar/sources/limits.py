"""What one compile accepts. Each limit is far above real use; docs/pillar.md lists them."""

# Bytes in one file, and characters that one template or one string with references expands to.
FILE_SIZE = 16 * 2**20
# Mappings and lists inside each other.
NESTING = 100
# Files that include each other, and classes that inherit from each other.
INCLUDE_DEPTH = 50
# Files rendered for one minion, counting each `!include` of the same file.
FILES = 20_000
# Values in one document with its aliases expanded, or added to one pillar by references.
VALUES = 1_000_000
# Characters of text in those values.
EXPANDED_SIZE = 64 * 2**20
