"""A master's file lists and top data, and the commands salt-cloud and salt-ssh."""
