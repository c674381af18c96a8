classes:
  - salt_minion

applications:
  - salt.master
