"""vSphere: configuration, the session, the inventory and what can be done to it."""
