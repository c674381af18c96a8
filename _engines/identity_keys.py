"""On the master: the upkeep of identities' keys."""

from saltern.common.options import unwrap
from saltern.identities.master import revocation


def start() -> None:
    """Revoke a parent's identities when its key or its trust goes.

    .. code-block:: yaml

        engines:
          - identity_keys: {}
    """
    revocation.watch(unwrap(__opts__))
