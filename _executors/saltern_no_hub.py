"""Keeps a proxy whose identity hub cannot start away from its machine, and says why."""

from typing import Any

from salt.exceptions import CommandExecutionError

_REPAIRS = ("saltutil.sync_", "saltutil.refresh_pillar", "saltutil.find_job", "saltern.status")


def execute(opts: Any, data: Any, func: Any, args: Any, kwargs: Any) -> Any:
    """Answer a ping, run a sync, and refuse the rest. The proxy chooses this executor by itself.

    .. code-block:: bash

        salt vc1 identities.status
    """
    if data["fun"] == "test.ping":
        return True
    if data["fun"].startswith(_REPAIRS):
        return func(*args, **kwargs)
    raise CommandExecutionError(f"{opts['no_hub']}. Restart the proxy once that is corrected.")
