# Layered pillar (docs/tower.md). `base` here serves every branch, each from its own files.
base:
  - site/common
  # A file for one minion, if there is one.
  - site/{{ minion_id }}
