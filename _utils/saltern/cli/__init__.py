"""The commands: `saltern`, `reclass` and `reclass-salt`."""
