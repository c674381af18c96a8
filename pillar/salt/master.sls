# Only the master's own minion sees this file, so it may hold secrets.
salt:
  master:
    repo:
      # Whoever can push a served branch can run code on the master.
      branches: ['*']
    # Any master option.
    config:
      schedule:
        saltern_refresh: {function: saltern.refresh, seconds: 60}
