"""The state `vsphere.baseline`, on a host's identity."""

import pytest
import yaml

from saltern.vsphere.hosts import baseline as sections
from support import REPO
from support.manual import examples
from support.vsphere import H0, writes
from support.vsphere_site import KEY

PAGE = "docs/vsphere_functions.md"
THE_REST = {
    "license": {"key": KEY},
    "acceptance": {"level": "vmware_accepted"},
    "dvswitches": {"dvs1": None},
    "vmotion": {"enabled": True},
    "services": {"DCUI": {"running": False}},
    "nfs": {"isos": {"remote_host": "nas", "remote_path": "/isos"}},
    "vsan": {"enabled": True},
    "permissions": {"audit": {"role": "ReadOnly"}},
    "tags": {"env": "prod"},
    "attributes": {"owner": "ops"},
}


@pytest.fixture
def baseline(minion):
    """Render vsphere.baseline as a host's identity does, and return its states."""

    def render(settings):
        minion.set("__pillar__", vsphere={"baseline": settings})
        return minion.render(REPO / "states/vsphere/baseline.sls")

    return render


def test_the_manuals_baseline_and_every_other_section(sim, minion, baseline):
    first, second = map(yaml.safe_load, examples(PAGE, "The host baseline")[:2])
    settings = first["vsphere"]["baseline"] | second["vsphere"]["baseline"]
    minion.call("vmware_dvswitch.configure", None, "dvs1")
    minion.call("vmware_tag.create_category", "env")
    minion.call("vmware_tag.create", "prod", "env")
    minion.call("vmware_custom_attribute.create", "owner")
    assert {*settings, *THE_REST} == set(sections._ORDER)
    with minion.as_identity(sim.login, H0):
        states = baseline(settings | THE_REST)
        *others, last = states
        assert (last, states[last][2].pop("require")) == ("esxi_lockdown", others)
        runs = [
            {
                name: minion.apply(*state[:2], test=test, **state[2])["result"]
                for name, state in states.items()
            }
            for test in (True, False, True)
        ]
    assert runs[0] == dict.fromkeys(states) | {"esxi_ssh": True}
    assert runs[1] == runs[2] == dict.fromkeys(states, True)
    assert writes(sim.calls())["UpdateServicePolicy"] == 1


def test_every_state_for_a_hosts_setting_has_a_section(loaded_minion):
    named = {
        *sections._WHOLE.values(),
        *(one for pair in sections._BY_NAME.values() for one in pair),
    }
    left_out = {
        name.partition(".")[2]
        for name in loaded_minion.states
        if name.startswith("vmware_esxi.") and name not in named
    }
    life = {"present", "absent", "in_cluster", "connected", "disconnected", "maintenance_mode"}
    life |= {"power_state", "rebooted"}
    other_names = {"firewall_configs", "password_present"}
    assert left_out == life | other_names | {"role_present", "role_absent"}


@pytest.mark.parametrize(
    ("settings", "result", "comment"),
    [
        (None, True, "has no vsphere:baseline"),
        ({"ntp": None}, True, "has no vsphere:baseline"),
        ({"npt": {"servers": ["a"]}, "ssh": {"running": True}}, False, "look at: npt"),
        ({"ntp": ["a"]}, False, "look at: ntp"),
        ({"ssh": False}, False, "look at: ssh"),
        ({"users": {"audit": "secret"}}, False, "look at: users:audit"),
        ({"services": {"ntpd": "absent"}}, False, "look at: services:ntpd"),
        (["ntp"], False, "to a mapping"),
    ],
)
def test_a_baseline_that_says_nothing_or_is_wrong(minion, baseline, settings, result, comment):
    ((function, name, arguments),) = baseline(settings).values()
    state = minion.apply(function, name, **arguments)
    assert state["result"] is result
    assert comment in state["comment"]
