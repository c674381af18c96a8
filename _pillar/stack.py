"""PillarStack, in the place of Salt's own. See docs/stack.md."""

from typing import Any

from saltern.pillar import Request
from saltern.pillar.stacks import stack


def ext_pillar(
    minion_id: str, pillar: dict[str, Any], *configs: str, **selectors: Any
) -> dict[str, Any]:
    """Merge the files that each stack config lists.

    .. code-block:: yaml

        ext_pillar:
          - stack: /srv/salt/envs/__env__/stack/stack.cfg
          - stack:
              grains:os_family:
                Debian: /srv/stack/debian.cfg
    """
    request = Request(minion_id, pillar, __opts__, __grains__, __salt__, __context__)
    return stack.compile(request, configs, selectors)
