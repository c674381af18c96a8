"""What a deployment tells the running master and its minions."""

import socket
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import salt.client
import salt.exceptions
import salt.utils.args
import salt.utils.event
import salt.utils.minions

from saltern.deploy.site import BASE

WAIT_SECONDS = 30
SILENCE_SECONDS = 10


def local_address(opts: Mapping[str, Any]) -> str:
    """Where this machine reaches its own master."""
    interface = opts.get("interface") or "0.0.0.0"
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(interface, interface)


def master_is_up(opts: Mapping[str, Any]) -> bool:
    try:
        socket.create_connection((local_address(opts), int(opts["ret_port"])), timeout=2).close()
    except OSError:
        return False
    return True


def clear_file_lists(opts: Mapping[str, Any]) -> None:
    """Salt would otherwise miss new files for `fileserver_list_cache_time`."""
    for cached in Path(opts["cachedir"], "file_lists", "roots").glob("*.p"):
        cached.unlink(missing_ok=True)


def fire(opts: Mapping[str, Any], events: Iterator[tuple[str, dict[str, Any]]]) -> None:
    if (pending := list(events)) and master_is_up(opts):
        with salt.utils.event.get_master_event(opts, opts["sock_dir"], listen=False) as bus:
            for tag, data in pending:
                bus.fire_event(data, tag)


def refresh_pillar(opts: Mapping[str, Any], envs: list[str]) -> set[str] | None:
    """Have the minions of these environments fetch their pillar.

    Return those that did not answer, or None if they could not be asked.
    """
    if not master_is_up(opts):
        return None
    targets = [("*", "glob")] if BASE in envs else [(f"pillarenv:{env}", "grain") for env in envs]
    known, silent = salt.utils.minions.CkMinions(opts), set()
    try:
        for target, kind in targets:
            if meant := set(known.check_minions(target, kind, greedy=False)["minions"]):
                with salt.client.get_local_client(mopts=opts) as client:
                    silent |= meant - _ask_and_wait(client, target, kind)
    except salt.exceptions.SaltException:
        return None
    return silent


def _ask_and_wait(client: Any, target: str, kind: str) -> set[str]:
    """Wait, so that `salt -I` is right after a deploy; but not for long, since minions are down."""
    wait = salt.utils.args.condition_input([], {"wait": True})
    job = client.pub(target, "saltutil.refresh_pillar", wait, kind, timeout=15, listen=True)
    asked, deadline = set(job.get("minions") or ()), time.monotonic() + WAIT_SECONDS
    answered: set[str] = set()
    while not asked <= answered and time.monotonic() < deadline:
        answer = client.event.get_event(SILENCE_SECONDS, f"salt/job/{job['jid']}/ret/")
        if not answer:
            break
        answered.add(answer.get("id"))
    return answered
