import pytest

from support.simulator import Simulator
from support.vsphere import Minion


@pytest.fixture(autouse=True)
def _no_login_in_the_environment(monkeypatch):
    for name in ("HOST", "USER", "PASSWORD"):
        monkeypatch.delenv(f"SALTEXT_VMWARE_{name}", raising=False)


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
