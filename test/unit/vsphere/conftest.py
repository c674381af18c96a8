import pytest
from pyVmomi import VmomiSupport

from saltern.vsphere.client.session import Session
from support.simulator import Simulator
from support.vsphere import Minion


@pytest.fixture(autouse=True)
def _no_login_in_the_environment(monkeypatch):
    for name in ("HOST", "USER", "PASSWORD"):
        monkeypatch.delenv(f"SALTEXT_VMWARE_{name}", raising=False)


@pytest.fixture(autouse=True)
def _only_paths_that_the_api_has(monkeypatch):
    """The simulator follows any path that its Go types allow; a vCenter is stricter."""
    collect = Session.collect

    def checked(session, objects, paths):
        steps = [(step["type"], [step["path"]]) for step in objects[0].get("selectSet", [])]
        for name, wanted in [*paths.items(), *steps]:
            for path in wanted:
                kind = VmomiSupport.GetWsdlType("urn:vim25", name)
                for part in path.split("."):
                    kind = kind._GetPropertyInfo(part).type
        return collect(session, objects, paths)

    monkeypatch.setattr(Session, "collect", checked)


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
