"""What a formula needs to run parents as salt-proxy services."""

from collections.abc import Mapping
from typing import Any

from saltern.errors import SalternError
from saltern.identities import trust
from saltern.identities.internals.versions import plain, require_working_proxy
from saltern.identities.settings import require_supported

_LIKE_THE_MINION = (
    *("master", "master_finger", "master_port", "publish_port", "transport"),
    *("enable_fqdns_grains", "pillarenv_from_saltenv"),
)


def settings(formula: str, pillar: Mapping[str, Any], opts: Mapping[str, Any]) -> dict[str, Any]:
    """The ids of this machine's proxies, and the options that they share."""
    given = plain(pillar.get(formula) or {})
    own = given.get("proxy_config") or {} if isinstance(given, dict) else None
    if not isinstance(own, dict):
        raise SalternError(
            f"Pillar {formula} must read like {{proxies: [vc1], proxy_config: {{}}}}"
        )
    proxies = given.get("proxies") or []
    config = {name: plain(opts[name]) for name in _LIKE_THE_MINION if name in opts} | own
    if proxies:
        require_working_proxy()
        require_supported(config)
    listed = proxies if isinstance(proxies, list) else [proxies]
    return {
        "proxies": [trust.parent_id(one, f"{formula}:proxies") for one in listed],
        "config": config,
    }
