"""What a deployment tells the running master and its minions."""

import contextlib
import re
import socket
import time
from collections.abc import Collection, Mapping
from typing import Any

import salt.client
import salt.utils.event
from salt.exceptions import SaltException

from saltern.deploy.site import BASE

WAIT_SECONDS = 30
SILENCE_SECONDS = 10


def local_address(opts: Mapping[str, Any]) -> str:
    """Where this machine reaches its own master."""
    interface = opts.get("interface") or "0.0.0.0"
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(interface, interface)


def master_is_up(opts: Mapping[str, Any]) -> bool:
    with contextlib.suppress(OSError):
        socket.create_connection((local_address(opts), int(opts["ret_port"])), timeout=2).close()
        return True
    return False


def clear_file_lists(opts: Mapping[str, Any]) -> None:
    """Salt would otherwise miss new files for `fileserver_list_cache_time`."""
    # A refresh is how the fix for a changed Salt arrives. Status tells of the failure.
    with contextlib.suppress(Exception):
        from saltern.compat.master import file_lists

        file_lists.clear(opts)


def clear_pillar_cache(opts: Mapping[str, Any], envs: Collection[str]) -> None:
    if envs and opts.get("pillar_cache"):
        from saltern.compat.pillar import pillar_cache

        pillar_cache.clear(opts, envs)


def fire(opts: Mapping[str, Any], events: list[tuple[str, dict[str, Any]]]) -> None:
    if events and master_is_up(opts):
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=False) as bus:
            for kind, data in events:
                bus.fire_event(data, f"saltern/deploy/{kind}")


def refresh_pillar(opts: Mapping[str, Any], envs: list[str]) -> set[str] | None:
    """Have these environments' minions fetch pillar. Return the silent, or None if not asked."""
    if not master_is_up(opts):
        return None
    pinned = f"pillarenv:({'|'.join(map(re.escape, envs))})$"
    target, kind = ("*", "glob") if BASE in envs else (pinned, "grain_pcre")
    with contextlib.suppress(SaltException), salt.client.get_local_client(mopts=opts) as client:
        # Wait, so that `salt -I` is right after a deploy; but not for long, since minions are down.
        call = "saltutil.refresh_pillar", ["wait=True"]
        job = client.pub(target, *call, kind, timeout=15, listen=True)
        silent, deadline = set(job.get("minions") or ()), time.monotonic() + WAIT_SECONDS
        while silent and time.monotonic() < deadline:
            answer = client.event.get_event(SILENCE_SECONDS, f"salt/job/{job['jid']}/ret/")
            if not answer:
                break
            silent.discard(answer.get("id"))
        return silent
    return None
