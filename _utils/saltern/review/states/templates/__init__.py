"""Salt's Jinja, with only those functions and filters that need nothing from the minion itself."""
