"""Runs inside the master. `salt.master` turns it on."""

from saltern import master
from saltern.common.options import unwrap


def start() -> None:
    """Say which code this master runs, record highstates, and serve any webhook.

    .. code-block:: yaml

        engines:
          - saltern_master: {}
    """
    master.attend(unwrap(__opts__))
