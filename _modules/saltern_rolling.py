"""What the orchestration `vsphere.rolling_maintenance` needs on the master."""

from typing import Any

from saltern.errors import SalternError
from saltern.platforms import declare
from saltern.vsphere import loader

__virtualname__ = "saltern"

declare("linux")


def __virtual__() -> str:
    return __virtualname__


def rolling_maintenance(settings: Any = None) -> dict[str, Any]:
    """Return the `steps` of a rolling maintenance, or a `refusal`. It runs on the master.

    CLI Example:

        salt-run salt.cmd saltern.rolling_maintenance '{parent: vc1, cluster: prod}'
    """
    return loader.rolling_maintenance.plan(settings, _hosts_of)


def _hosts_of(parent: str) -> dict[str, Any]:
    runner = __salt__["saltutil.runner"]
    refresh = {"tgt": [parent], "fun": "saltutil.refresh_identities", "tgt_type": "list"}
    answer = runner("salt.execute", kwarg={**refresh, "timeout": 60})
    if not isinstance(answer, dict) or not isinstance(answer.get(parent), dict):
        raise SalternError(f"{parent} could not refresh its identities: {answer}")
    return runner("cache.grains", kwarg={"tgt": f"{parent}.esxi.*"})
