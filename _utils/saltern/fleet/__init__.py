"""The fleet day to day: a record of each minion's last highstate, the report, and rollouts."""
