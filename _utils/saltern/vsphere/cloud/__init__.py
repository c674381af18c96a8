"""The salt-cloud driver: its settings, its lists, and what it does to a VM."""
