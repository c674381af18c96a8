import re

import pytest
import salt.config
import yaml

from saltern.errors import SalternError
from saltern.identities import identity
from saltern.identities.hub import require_supported
from saltern.identities.job import policy
from saltern.identities.master import trust
from saltern.identities.settings import HubSettings
from support import REPO
from support.manual import examples


@pytest.mark.parametrize("value", [0, -1, "5", True, None, float("nan"), float("inf")])
def test_an_interval_is_a_positive_number(value):
    with pytest.raises(SalternError, match="proxy:refresh_interval must be a number"):
        HubSettings.of({"proxytype": "vsphere", "refresh_interval": value})


def test_failover_is_refused_with_the_way_out():
    with pytest.raises(SalternError, match="leave master_type out"):
        require_supported({"master_type": "failover"})


def test_an_identity_gets_none_of_the_parents_secrets():
    holders = ["proxy", "saltext.vmware", "mysql.pass", "proxy_password", "gitfs_password"]
    holders += ["engines", "schedule", "pillar", "grains", "mine_functions", "saltern.overrides"]
    opts = {**salt.config.DEFAULT_MINION_OPTS, **{name: {"x": "SECRET"} for name in holders}}
    opts |= {"id": "vc1", "saltenv": "dev", "saltern": {"undeclared": "error", "token": "SECRET"}}
    shared = identity.shared_options(opts)
    assert "SECRET" not in repr(shared)
    assert (shared["saltenv"], shared["saltern.undeclared"]) == ("dev", "error")


@pytest.mark.parametrize("source", ["grains", "pillar"])
@pytest.mark.parametrize("whitelist", [["test.ping"], "test.ping"])
def test_a_blackout_allows_its_whitelist_and_the_way_out(source, whitelist):
    blackout = {"minion_blackout": True, "minion_blackout_whitelist": whitelist}
    data = {"grains": {}, "pillar": None, source: blackout}
    names = ["test.ping", "saltutil.refresh_pillar", "test.p", "state.apply"]
    assert [name for name in names if policy.blackout(name, **data)] == ["test.p", "state.apply"]


def test_the_manual_lists_exactly_the_harmless_functions():
    page = (REPO / "docs/vsphere.md").read_text()
    for kind, heading in (("module", "| Module |"), ("state", "| State module |")):
        rows = page.partition(heading)[2].partition("\n\n")[0].splitlines()[2:]
        listed = [re.findall(r"`(\w+)`", row) for row in rows]
        assert {f"{row[0]}.{name}" for row in listed for name in row[1:]} == policy.HARMLESS[kind]


def test_the_manual_gives_the_master_config_that_the_state_writes():
    by_hand = yaml.safe_load(examples("docs/vsphere.md", "Keys and trust")[0])
    assert by_hand == trust.master_options(["vc1"])
