"""One module for each kind of system, but vSphere, that the hub makes identities of."""
