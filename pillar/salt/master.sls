# Only the master's own minion sees this file, so it may hold secrets.
# salt:
#   master:
#     repo:
#       # Whoever can push a served branch can run code on the master.
#       branches: [staging, 'feature/*']
#     # Any master option.
#     config:
#       worker_threads: 10
