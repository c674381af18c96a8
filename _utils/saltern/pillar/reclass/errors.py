"""The failures that callers tell apart. Any other is a plain PillarError: a fault in the data."""

from saltern.pillar.errors import PillarError


class ConfigError(PillarError):
    """An option has a value that cannot work."""


class NotFoundError(PillarError):
    """A folder or a file of the inventory does not exist."""


class UnknownNodeError(NotFoundError):
    """No node file has the name."""
