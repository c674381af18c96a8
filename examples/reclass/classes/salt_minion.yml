classes:
  - common

# Each application is a state that the highstate runs.
applications:
  - salt.minion

parameters:
  salt:
    minion:
      config:
        log_level: warning
