"""On the master: the upkeep of identities' keys."""

from saltern.identities import sentry
from saltern.options import unwrap


def start() -> None:
    """Revoke a parent's identities when its key or its trust goes.

    .. code-block:: yaml

        engines:
          - identity_keys: {}
    """
    sentry.watch(unwrap(__opts__))
