"""What can be read from an ESXi host, and set on it."""
