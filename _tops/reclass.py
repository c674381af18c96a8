"""Top data from a reclass inventory, with no reclass installed. See docs/reclass.md."""

from typing import Any

from saltern.pillar import reclass


def top(opts: dict[str, Any], **_: Any) -> dict[str, list[str]]:
    """Return the node's applications as its states, beside those of any top file.

    .. code-block:: yaml

        master_tops:
          reclass:
            inventory_base_uri: /srv/salt/envs/__env__/reclass
    """
    return reclass.master_top(__opts__, opts)
