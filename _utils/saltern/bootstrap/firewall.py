"""Whether firewalld lets minions reach the master."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from saltern.bootstrap import failure, outcome

# firewalld's own service `salt-master` stands for these.
USUAL_PORTS = {"publish_port": 4505, "ret_port": 4506}


def ports_open(
    name: str, options: Mapping[str, Any], zone: str | None, *, test: bool
) -> dict[str, Any]:
    """Open the ports in the zone. Which network may reach a master is not ours to guess."""
    if not shutil.which("firewall-cmd") or _firewall("--state").returncode:
        return outcome(name, "firewalld is not running")
    ports = [int(options.get(key, usual)) for key, usual in USUAL_PORTS.items()]
    if zone is None:
        return _warn_if_closed(name, ports)
    changes: dict[str, list[str]] = {}
    for scope, flags in (("now", []), ("permanent", ["--permanent"])):
        for port in (f"{port}/tcp" for port in ports):
            done = _firewall(f"--zone={zone}", *flags, f"--query-port={port}")
            if is_closed := done.stdout.strip() == "no":
                done = done if test else _firewall(f"--zone={zone}", *flags, f"--add-port={port}")
            if done.returncode and not (test and is_closed):
                return failure(name, f"firewalld: {done.stderr.strip()}") | {"changes": changes}
            if is_closed:
                changes.setdefault(scope, []).append(port)
    state = "would be" if test and changes else "are"
    return outcome(name, f"The master's ports {state} open in {zone}", changes, test=test)


def _warn_if_closed(name: str, ports: list[int]) -> dict[str, Any]:
    words = set(re.findall(r"salt-master|\d+", _firewall("--list-all-zones").stdout))
    if "salt-master" in words:
        words |= set(map(str, USUAL_PORTS.values()))
    result = outcome(name, "firewalld is left as it is")
    if closed := [str(port) for port in ports if str(port) not in words]:
        result["warnings"] = [
            f"No zone of firewalld names the TCP port {' or '.join(closed)}, so minions may not "
            "reach this master. Set salt:master:firewalld_zone to the zone that they are in."
        ]
    return result


def _firewall(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["firewall-cmd", *arguments], capture_output=True, text=True)
