"""YAML as Salt reads it, within the limits and with errors that quote no data."""
