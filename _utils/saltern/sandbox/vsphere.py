"""A simulated vCenter in the sandbox, with the proxy `vc1` for it."""

import json
import sys
from pathlib import Path
from typing import Any

from saltern.bootstrap import own_key
from saltern.common import config_files, disk
from saltern.compat.versions import require_working_proxy
from saltern.errors import SalternError
from saltern.sandbox import build, simulator, supervisor
from saltern.sandbox.folder import Sandbox, free_ports
from saltern.vsphere.client import wire

PARENT = "vc1"
PROXY, SIMULATOR = "salt-proxy", "simulator"
FORMAT = 1
START_SECONDS = 600


def hosts(sandbox: Sandbox) -> int:
    """How many hosts the sandbox was last given."""
    return disk.read_record(_folder(sandbox) / "size.json", FORMAT).get("hosts", 0)


def prepare(sandbox: Sandbox, checkout: Path, count: int) -> list[str]:
    """Before the sandbox starts: define the simulator, or take it away. Return whom to trust."""
    for daemon in (PROXY, SIMULATOR):
        (sandbox.daemons / f"{daemon}.json").unlink(missing_ok=True)
    (sandbox.root / "vsphere.json").unlink(missing_ok=True)
    folder = _folder(sandbox)
    if count:
        require_working_proxy()
        try:
            wire.schema()
        except SalternError:
            raise SalternError(
                f"install pyvmomi: {sys.executable} -m pip install pyvmomi"
            ) from None
        folder.mkdir(exist_ok=True)
        [port] = free_ports(1)
        sandbox.add_daemon(SIMULATOR, simulator.command(checkout, folder, port, count))
        disk.write_record(folder / "size.json", FORMAT, {"hosts": count, "port": port})
    elif hosts(sandbox):
        (folder / "size.json").unlink()
        (sandbox.config / "pki/master/minions" / PARENT).unlink(missing_ok=True)
    return [PARENT] if count else []


def start(sandbox: Sandbox) -> int:
    """Once the master is up: start the proxy. Return the number of identities, when all answer."""
    port = disk.read_record(_folder(sandbox) / "size.json", FORMAT)["port"]
    if not supervisor.wait_for(lambda: simulator.thumbprint(port), START_SECONDS):
        raise SalternError(f"the simulator does not serve: see {sandbox.logs}")
    login = {"host": "127.0.0.1", "port": port, "user": simulator.USER}
    login |= {"password": simulator.PASSWORD, "ssl_thumbprint": simulator.thumbprint(port)}
    disk.write_if_changed(sandbox.root / "vsphere.json", json.dumps(login, indent=2) + "\n")
    _add_proxy(sandbox, login)
    if not supervisor.wait_for(
        lambda: _answers(sandbox, PARENT, "identities.status"), START_SECONDS
    ):
        raise SalternError(f"{PARENT} does not answer: see {sandbox.logs}")
    # The simulator may have fewer hosts than it had the last time.
    report = _answers(sandbox, PARENT, "saltutil.refresh_identities", "confirm=True").get(PARENT)
    if not isinstance(report, dict):
        raise SalternError(f"{PARENT} has no identities: {report}")
    pings = _answers(sandbox, f"{PARENT}.*", "test.ping")
    if not pings or any(answer is not True for answer in pings.values()):
        raise SalternError(f"not all identities of {PARENT} answer: see {sandbox.logs}")
    return len(pings)


def _add_proxy(sandbox: Sandbox, login: dict[str, Any]) -> None:
    master = config_files.read(sandbox.config, "master")
    options = build.machine_options(sandbox, "proxy") | build.connection(master["ret_port"])
    options |= {
        "id": PARENT,
        "append_minionid_config_dirs": [],
        "pillarenv_from_saltenv": True,
        "proxy": {"proxytype": "vsphere", **login},
    }
    disk.write_if_changed(sandbox.config / "proxy", config_files.render(options))
    accepted = own_key.accepted(sandbox.config, options, test=False)
    if not accepted["result"]:
        raise SalternError(accepted["comment"])
    sandbox.add_daemon(PROXY, [PROXY, f"--proxyid={PARENT}"])


def _answers(sandbox: Sandbox, target: str, *call: str) -> dict[str, Any]:
    """What each minion returned. One that did not is left out if it is the only one."""
    # Not --static, with which 3008 gives up after 15 s even on a job that still runs.
    done = sandbox.run("salt", "--out=json", "--out-indent=-1", target, *call)
    lines = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    answers = {name: answer for line in lines for name, answer in line.items()}
    return {} if "did not return" in str(answers.get(target)) else answers


def _folder(sandbox: Sandbox) -> Path:
    return sandbox.root / "simulator"
