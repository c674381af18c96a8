import functools

import pytest
from pyVmomi import VmomiSupport

from saltern.vsphere.client import wire
from support.simulator import Simulator
from support.vsphere import Minion

RELEASES = ["vim.version.v7_0", "vim.version.v8_0_0_0", "vim.version.v9_0_0_0"]


@pytest.fixture(autouse=True)
def _no_login_in_the_environment(monkeypatch):
    for name in ("HOST", "USER", "PASSWORD"):
        monkeypatch.delenv(f"SALTEXT_VMWARE_{name}", raising=False)


@pytest.fixture(autouse=True)
def _only_what_the_api_has(monkeypatch):
    """The simulator takes whatever its Go types allow. Hold each request against VMware's schema
    of every supported release too: methods, fields, required fields, enums and property paths."""
    request = wire.request

    def checked(version, this, method, arguments):
        for spec in arguments.get("specSet", []):
            steps = spec["objectSet"][0].get("selectSet", [])
            paths = [(one["type"], path) for one in spec["propSet"] for path in one["pathSet"]]
            for name, path in paths + [(step["type"], step["path"]) for step in steps]:
                check_path(name, path)
        # What only version 9 has, it alone is sent.
        if version != RELEASES[-1] and "specSet" not in arguments:
            for release in RELEASES:
                request(release, this, method, arguments)
        return request(version, this, method, arguments)

    monkeypatch.setattr(wire, "request", checked)


@functools.cache
def check_path(name, path):
    kind = VmomiSupport.GetWsdlType("urn:vim25", name)
    for part in path.split("."):
        info = kind._GetPropertyInfo(part)
        assert VmomiSupport.IsChildVersion(RELEASES[0], info.version), (name, path)
        kind = info.type


@pytest.fixture(scope="package")
def loaded_minion(tmp_path_factory):
    return Minion(tmp_path_factory.mktemp("minion"))


@pytest.fixture
def sim():
    with Simulator() as simulator:
        yield simulator


@pytest.fixture
def minion(loaded_minion, sim):
    """An ordinary minion with the simulator as its default profile."""
    loaded_minion.use(sim.login)
    return loaded_minion
