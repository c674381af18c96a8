# A node's file is named after its minion id.
classes:
  - salt_minion

parameters:
  site:
    name: Tallinn
