"""Layered pillar from a Salt Tower tree. See docs/tower.md."""

from typing import Any

from saltern.pillar import Request
from saltern.pillar.tower import compiler


def ext_pillar(minion_id: str, pillar: dict[str, Any], *tops: str, **_: Any) -> dict[str, Any]:
    """Apply one or more tower top files to the pillar so far.

    .. code-block:: yaml

        ext_pillar:
          - tower: /srv/salt/envs/__env__/pillar/tower.sls
    """
    request = Request(minion_id, pillar, __opts__, __grains__, __salt__, __context__)
    return compiler.compile(request, tops)
