"""Bringing an existing estate into a site, and proving that its minions get what they got."""
