import pytest

from saltern.vsphere.objects import rolling_maintenance

pytestmark = pytest.mark.one_salt

PROD = {"parent": "vc1", "cluster": "prod"}


def plan(settings, **changed):
    hosts = {
        f"vc1.esxi.{name}": {
            "name": name,
            "cluster": cluster,
            "datacenter": "ams",
            "connection_state": "connected",
            "maintenance_mode": False,
            **changed.get(name, {}),
        }
        for name, cluster in [("b", "prod"), ("a", "prod"), ("c", "test"), ("lone", None)]
    }
    return rolling_maintenance.plan(settings, lambda parent: hosts)


def test_each_host_finishes_before_the_next_begins():
    steps = plan(PROD | {"sls": "patch", "reboot": True})["steps"]
    each = ["enters maintenance", "takes its states", "reboots", "leaves maintenance"]
    assert [step["id"] for step in steps] == [f"vc1.esxi.{h} {what}" for h in "ab" for what in each]


def test_a_host_that_is_out_may_be_skipped():
    steps = plan(PROD | {"skip": ["a"]}, a={"maintenance_mode": True})["steps"]
    assert {step["minion"] for step in steps} == {"vc1.esxi.b"}


@pytest.mark.parametrize(
    ("settings", "changed", "refusal"),
    [
        (None, {}, "Pass pillar="),
        (PROD | {"rebot": True}, {}, "Did you mean 'reboot'"),
        (PROD | {"cluster": "prd"}, {}, "Did you mean 'prod'"),
        (PROD | {"datacenter": "fra"}, {}, "no host in the cluster"),
        (PROD, {"a": {"datacenter": "fra"}}, "ambiguous"),
        (PROD, {"b": {"maintenance_mode": True}}, "not connected: b"),
        (PROD, {"b": {"connection_state": "notResponding"}}, "not connected: b"),
        (PROD | {"skip": ["c"]}, {}, "not in prod"),
        (PROD | {"skip": ["a", "b"]}, {}, "leaves no host"),
    ],
)
def test_refusals(settings, changed, refusal):
    found = plan(settings, **changed)
    assert found["steps"] == []
    assert refusal in found["refusal"]
