"""What the master can tell of each trusted parent, even of one that has not started."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import salt.client

from saltern.compat.versions import plain
from saltern.errors import suggestion
from saltern.identities.master import trust


def of_parents(
    opts: Mapping[str, Any], runners: Mapping[str, Callable[..., Any]], timeout: float
) -> dict[str, dict[str, Any]]:
    """Each hub's own status, or `errors` with the likeliest reason why there is none."""
    parents = sorted(trust.trusted(opts))
    if not parents:
        return {}
    with salt.client.get_local_client(mopts=dict(opts)) as client:
        answers = client.cmd(parents, "identities.status", tgt_type="list", timeout=timeout)
    report = {}
    for parent in parents:
        answer = answers.get(parent)
        if not answer or str(answer).startswith("Minion did not return"):
            pillar = plain(runners["pillar.show_pillar"](parent))
            files = runners["fileserver.file_list"]()
            types = {name[7:].removesuffix(".py") for name in files if name.startswith("_proxy/")}
            answer = _mistake(pillar, types) or "It does not answer. See its key and its log."
        report[parent] = answer if isinstance(answer, dict) else {"errors": {"start": answer}}
    return report


def _mistake(pillar: Mapping[str, Any], types: Collection[str]) -> str | None:
    """What in its pillar makes salt-proxy give up as it starts."""
    if "_errors" in pillar:
        return "Its pillar does not compile. See the master's log."
    if "proxy" not in pillar:
        return None
    name = pillar["proxy"].get("proxytype") if isinstance(pillar["proxy"], Mapping) else None
    if not isinstance(name, str):
        return "Its pillar has no proxy:proxytype."
    if name not in types:
        return f"Its proxy:proxytype is {name!r}, which _proxy/ lacks.{suggestion(name, types)}"
    return None
