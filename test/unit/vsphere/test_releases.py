"""Where vSphere 7, 8 and 9 differ."""

import hashlib

import pytest
from pyVmomi import vim

from saltern.errors import SalternError
from saltern.vsphere.client import wire
from support.simulator import NEW_HOST_CERTIFICATE, NEW_HOST_THUMBPRINT, Simulator, property_of
from support.vsphere import CLUSTER, DATACENTER, H0, writes

pytestmark = pytest.mark.one_salt


def test_a_ruleset_that_esxi_8_owns(loaded_minion):
    def apply(test=False, **value):
        return loaded_minion.apply(
            "vmware_esxi.firewall_config", "x", value=value, host_name=H0, test=test
        )

    only = {"allowed_hosts": {"ip_address": ["192.0.2.1"]}}
    with Simulator(release=8, hosts=1, vms=0) as sim:
        loaded_minion.use(sim.login)
        for test in (True, False):
            for value in ({"ntpClient": {"enabled": True}}, {"nfsClient": only}):
                state = apply(test, syslog={"enabled": True}, **value)
                assert state["result"] is False
                assert f"ESXi owns the ruleset {next(iter(value))!r}" in state["comment"]
        assert writes(sim.calls()) == {}
        assert apply(ntpClient={"enabled": False, **only})["result"] is True

        def enable(host):
            property_of(host, "configManager.firewallSystem").EnableRuleset("ntpClient")

        with pytest.raises(vim.fault.HostConfigFault):
            sim.using(H0, enable)


@pytest.mark.parametrize("release", [7, 9])
def test_a_new_hosts_certificate_is_checked(loaded_minion, release):
    def add(name, **more):
        state = loaded_minion.apply("vmware_esxi.present", name, **place | more)
        return state["result"] or state["comment"]

    place = {"cluster_name": CLUSTER, "password": "secret"}
    sha256 = hashlib.sha256(b"a new host").digest().hex(":").upper()
    with Simulator(release=release, hosts=1, vms=0) as sim:
        entry = {"user": "root", "password": "secret", "ssl_thumbprint": NEW_HOST_THUMBPRINT}
        loaded_minion.use({**sim.login, "esxi_host": {"d": entry}})
        assert (sha256 if release == 9 else NEW_HOST_THUMBPRINT) in add("x")
        assert "does not trust" in add("x", ssl_thumbprint="ab" * 20, verify_host_cert=False)
        other = NEW_HOST_CERTIFICATE.replace("YSBu", "YiBu")
        assert "does not trust" in add("x", ssl_certificate=other, verify_host_cert=False)
        assert "PEM" in add("x", ssl_certificate="junk", test=True)

        assert add("a", ssl_certificate=NEW_HOST_CERTIFICATE) is True
        assert add("b", ssl_thumbprint=NEW_HOST_THUMBPRINT) is True
        assert (
            add("c", verify_host_cert=False, cluster_name=None, datacenter_name=DATACENTER) is True
        )
        assert add("d", password=None) is True
        assert loaded_minion.call("vmware_esxi.list_hosts") == [H0, "a", "b", "c", "d"]
        if release == 9:
            assert add("e", ssl_thumbprint=sha256) is True
        else:
            assert "only a SHA-1" in add("e", ssl_thumbprint=sha256, test=True)


def test_a_field_that_the_server_is_too_old_for_is_not_dropped():
    spec = {"force": False, "sslCertificate": "text"}
    cluster = wire.Ref("ClusterComputeResource", "c1")
    with pytest.raises(SalternError, match=r"has no HostConnectSpec\.sslCertificate"):
        wire.request("vim.version.v7_0", cluster, "AddHost_Task", {"spec": spec})
