"""Salt's own `gpg` external pillar, without its cost of a loader for each compile."""

import functools
from typing import Any

import salt.loader

from saltern.common.options import unwrap
from saltern.pillar.sources import secrets


def ext_pillar(minion_id: str, pillar: dict[str, Any], *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Decrypt each GPG message in the pillar that has been gathered so far. List it last.

    .. code-block:: yaml

        ext_pillar:
          - stack: /srv/salt/envs/__env__/pillar/stack.cfg
          - gpg: {}
    """
    renderers = functools.cache(lambda: salt.loader.render(unwrap(__opts__), unwrap(__salt__)))
    return secrets.render(pillar, lambda message: renderers()["gpg"](message), globals(), {})
