"""The hub's process on a parent: discovery, pillars, schedules, and starting jobs."""
