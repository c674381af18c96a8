"""Runs inside the master. `salt.master` turns it on."""

from saltern import master
from saltern.common.options import unwrap


def start() -> None:
    """Record which code this master runs, and serve the webhook if one is configured.

    .. code-block:: yaml

        engines:
          - saltern_master: {}
    """
    master.attend(unwrap(__opts__))
