"""PillarStack from git repositories, which it fetches by itself. See docs/stack.md."""

from typing import Any

from saltern.pillar import Request
from saltern.pillar.stacks import gitstack


def ext_pillar(
    minion_id: str, pillar: dict[str, Any], *remotes: Any, **single: Any
) -> dict[str, Any]:
    """Merge the stack configs of each remote, in order, into one stack.

    .. code-block:: yaml

        ext_pillar:
          - gitstack:
              - __env__ https://git.example.org/ops/pillar.git:
                  - stack: stack.cfg
                  - base: main
    """
    request = Request(minion_id, pillar, __opts__, __grains__, __salt__, __context__)
    return gitstack.compile(request, remotes, single)
