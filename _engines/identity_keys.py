"""On the master: revoke a parent's identities when its key or its trust goes.

.. code-block:: yaml

    engines:
      - identity_keys: {}
"""

from saltern.identities import sentry
from saltern.options import unwrap


def start() -> None:
    """Watch the keys. The module's docstring has an example."""
    sentry.watch(unwrap(__opts__))
