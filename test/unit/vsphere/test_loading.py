"""What a minion makes of the files: with and without pyvmomi, and beside saltext.vmware."""

import json
import os
import re
import subprocess
import sys

import yaml

from support import PEERS, REPO, write_tree
from support.estate import BIN
from support.vsphere import H0, H1, H2, minion_options, ours

PAGE = "docs/vsphere_functions.md"
# Runs in a process of its own, since entry points and imports cannot be taken back.
SCRIPT = """
import json, sys
import salt.config, salt.loader
opts = salt.config.minion_config(sys.argv[1])
opts["grains"] = {"id": "admin1", "kernel": "Linux", "platform": "linux"}
functions = salt.loader.minion_mods(opts, utils=salt.loader.utils(opts))
states = salt.loader.states(opts, functions, {}, {})
"""


def run_script(root, path, code, **options):
    (root / "minion").write_text(json.dumps(minion_options(root, **options)))
    settings = {"PYTHONPATH": os.pathsep.join(map(str, (path, REPO / "_utils")))}
    argv = [sys.executable, "-c", SCRIPT + code, root / "minion"]
    done = subprocess.run(argv, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_the_reference_is_whole(loaded_minion):
    functions, states = loaded_minion.functions, loaded_minion.states
    for name, text in functions["sys.doc"]("vmware_*", "storage_policy").items():
        assert re.search(rf"salt .* {name}\b", text), name
    for name in ours(states):
        example = states[name].__doc__.partition("Example:\n")[2].rpartition("\n\n")[0]
        (state,) = yaml.safe_load(re.sub(r"{{.*}}", "x", example)).values()
        assert name in state

    spec = functions["sys.argspec"]("vmware_esxi.service_start")["vmware_esxi.service_start"]
    filters = ["datacenter_name", "cluster_name", "host_name", "profile", "all_hosts"]
    assert spec["args"] == ["service_name", *filters]


def test_the_manuals_table_lists_everything(loaded_minion):
    listed = {"functions": set(), "states": set()}
    for row in re.findall(
        r"^\| `(?:vmware_\w+|storage_policy)` .*", (REPO / PAGE).read_text(), re.M
    ):
        (module,), reads, changes, states = (re.findall(r"`(\w+)`", c) for c in row.split("|")[1:5])
        listed["functions"] |= {f"{module}.{name}" for name in reads + changes}
        listed["states"] |= {f"{module}.{name}" for name in states}
    assert listed == {
        "functions": ours(loaded_minion.functions),
        "states": ours(loaded_minion.states),
    }


def test_without_pyvmomi_all_loads_quietly_and_a_call_says_what_to_install(sim, tmp_path):
    write_tree(tmp_path, {"hidden/pyVmomi.py": "raise ImportError('not installed')"})
    code = """
try:
    functions["vmware_esxi.list_hosts"]()
except Exception as error:
    print(json.dumps([str(error), states["vmware_datacenter.present"]("ams")["comment"]]))
"""
    messages, errors = run_script(
        tmp_path, tmp_path / "hidden", code, **{"saltext.vmware": sim.login}
    )
    assert all("salt-pip install pyvmomi" in message for message in messages)
    assert "vmware" not in errors


def test_beside_saltext_vmware_ours_win_and_its_others_work(sim, tmp_path):
    login = {**sim.login, "host": f"127.0.0.1:{sim.port}"}
    code = """
import inspect
def owner(loader, name):
    return "saltext" if "saltext" in inspect.unwrap(loader[name]).__code__.co_filename else "ours"
theirs = ["vmware_esxi.reset_config", "vmware_vsphere.list_networks"]
shared = ["vmware_esxi.get_dns_config", "vmware_esxi.remove", "vmware_vm.info"]
from saltext.vmware.utils import connect
instance = connect.get_service_instance(config=opts, profile="lab")
print(json.dumps([
    [owner(functions, name) for name in theirs + shared],
    [owner(states, name) for name in ("nsxt_license.present", "vmware_esxi.lockdown_mode")],
    list(functions["vmware_vsphere.list_ssds"](service_instance=instance)),
    functions["vmware_esxi.list_hosts"](service_instance=instance),
]))
"""
    config = {
        "saltext.vmware": {"lab": login, "other": {**login, "host": "127.1", "port": sim.port}}
    }
    found, _ = run_script(tmp_path, PEERS / "saltext-vmware", code, **config)
    hosts = [H0, H1, H2]
    assert found == [["saltext"] * 2 + ["ours"] * 3, ["saltext", "ours"], hosts, hosts]


def test_a_fault_fails_salt_call(sim, tmp_path):
    options = minion_options(tmp_path, utils_dirs=[str(REPO / "_utils")])
    (tmp_path / "minion").write_text(json.dumps(options))
    pillar = {"pillar/top.sls": "base: {'*': [login]}"}
    write_tree(tmp_path, pillar | {"pillar/login.sls": json.dumps({"saltext.vmware": sim.login})})
    sim.inject("StartService", on=H1, fault="refused")
    call = ["vmware_esxi.service_start", "ssh", "all_hosts=True"]
    argv = [BIN / "salt-call", "-c", tmp_path, "--out=json", "-l", "info", *call]
    done = subprocess.run(argv, capture_output=True, text=True)
    refused = {"result": False, "error": f"{H1}: refused"}
    assert json.loads(done.stdout)["local"] == {H0: True, H1: refused, H2: True}
    assert done.returncode == 1
    assert sim.login["password"] not in done.stdout + done.stderr
