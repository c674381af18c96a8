"""A real master and minion in one folder, on loopback, without root."""
