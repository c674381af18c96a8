"""Pillar from a reclass inventory, with no reclass installed. See docs/reclass.md."""

from typing import Any

from saltern.pillar import Request, reclass


def ext_pillar(
    minion_id: str, pillar: dict[str, Any], *extra: Any, **options: Any
) -> dict[str, Any]:
    """Return the node's parameters, with its classes and applications under ``__reclass__``.

    .. code-block:: yaml

        ext_pillar:
          - reclass:
              inventory_base_uri: /srv/salt/envs/__env__/reclass
    """
    request = Request(minion_id, pillar, __opts__, __grains__, context=__context__)
    # A bare `- reclass:` arrives as one None. Anything else that is no mapping is refused.
    return reclass.compile(request, extra[0] if len(extra) == 1 else extra or options)
