"""The providers for AWS, Google Cloud, NSX, vROps and VMC, beside one ordinary minion."""

import json
import os
import re
import subprocess
import sys
import urllib.request

import pytest

from support import PEERS, REPO, eventually, write_tree
from support.clouds import PASSWORD, THROTTLED, TOKEN, USER, Clouds, instance
from support.estate import free_port, listens
from support.identities import HubEstate
from support.providers import certificate, start_parent

pytestmark = pytest.mark.one_salt

REGION, SEGMENT = "site.aws_region.prod.eu-west-1", "site.nsx_segment.m1.web"
SDDC = "site.vmc_sddc.acme.s-1"
FIXED = {
    *(
        "site.aws.prod",
        REGION,
        "site.gcp.shop",
        "site.gcp_instance.shop.1",
        "site.gcp_instance.shop.2",
    ),
    *("site.nsx.m1", "site.nsx_tier0.m1.edge", "site.nsx_tier1.m1.apps", "site.nsx_segment.m1.db"),
    *("site.vrops.m2", "site.vrops_adapter.m2.a-1", "site.vrops_collector.m2.1"),
    *(SEGMENT, "site.vmc.acme", SDDC),
}
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}


@pytest.fixture(scope="module")
def clouds(tmp_path_factory):
    port = free_port()
    environment = os.environ | NO_METADATA | {"PYTHONPATH": str(PEERS / "vendors")}
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    environment["MOTO_EC2_LOAD_DEFAULT_AMIS"] = "false"
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as moto:
        try:
            with Clouds(tmp_path_factory.mktemp("clouds"), port) as clouds:
                eventually(lambda: listens(port))
                yield clouds
        finally:
            moto.kill()


def launch(clouds, name):
    """Make an EC2 instance behind the hub's back, and return its identity's id."""
    tag = "TagSpecification.1"
    body = "Action=RunInstances&Version=2016-11-15&ImageId=ami-1&MinCount=1&MaxCount=1"
    body += f"&{tag}.ResourceType=instance&{tag}.Tag.1.Key=Name&{tag}.Tag.1.Value={name}"
    scope = "AWS4-HMAC-SHA256 Credential=a/20260101/eu-west-1/ec2/aws4_request"
    request = urllib.request.Request(clouds.moto, body.encode(), {"Authorization": scope})
    with urllib.request.urlopen(request) as answer:
        return "site.aws_instance.prod." + re.search(r">(i-\w+)<", answer.read().decode())[1]


@pytest.fixture(scope="module")
def estate(clouds):
    with HubEstate(["site"]) as estate, pytest.MonkeyPatch.context() as patch:
        for name, value in NO_METADATA.items():
            patch.setenv(name, value)
        estate.start_master()
        estate.web, estate.db = launch(clouds, "web"), launch(clouds, "db")
        keygen = subprocess.run(["openssl", "genrsa", "2048"], capture_output=True, text=True)
        key = {"private_key": keygen.stdout, "client_email": "a@shop.invalid"}
        key["token_uri"] = f"{clouds.url}/token"
        host = f"127.0.0.1:{clouds.port}"
        manager = {"host": "127.0.0.1", "port": clouds.port, "user": USER, "password": PASSWORD}
        account = {"access_key_id": "made-up", "secret_access_key": PASSWORD}
        account |= {"role_arn": "arn:aws:iam::123456789012:role/salt", "regions": ["eu-west-1"]}
        org = {"org_id": "org-1", "refresh_token": PASSWORD, "host": host}
        estate.providers = {
            "aws": {"accounts": {"prod": account | {"endpoint_url": clouds.url}}},
            "gcp": {"projects": {"shop": {"service_account": key, "endpoint_url": clouds.url}}},
            "nsx": {"managers": {"m1": manager}},
            "vrops": {"managers": {"m2": manager}},
            "vmc": {"orgs": {"acme": org | {"authorization_host": host}}},
        }
        give(estate, clouds.crt)
        engines = [{"identities": {"pillar": f"identity_providers:{n}"}} for n in estate.providers]
        start_parent(estate, "site", engines, ["clouds", "saltext-clouds", "saltext-vmware"])
        everyone = {"site", estate.web, estate.db, *FIXED}
        eventually(lambda: estate.accepted() == everyone or print(estate.status("site")), 60, 2)
        yield estate


def give(estate, ca_file):
    providers = {
        name: {"proxytype": name, "defaults": {"ca_file": str(ca_file)}, **own}
        for name, own in estate.providers.items()
    }
    pillar = json.dumps({"identity_providers": providers})
    write_tree(estate.pillar, {"top.sls": "base: {'*': [all]}", "all.sls": pillar})


def ask(estate, one, *call):
    return estate.call(one, *call)[one]


def refresh(estate, provider):
    return ask(
        estate, "site", "saltutil.refresh_identities", f"provider={provider}", "confirm=True"
    )


def results(estate, one, *state):
    """Of a state with test=True, then in earnest, and once more."""
    runs = [ask(estate, one, "state.single", *state, f"test={t}") for t in (True, False, False)]
    assert all(isinstance(run, dict) for run in runs), runs
    assert [own for run in runs for own in run.values() if own["result"] is False] == []
    return [(own["result"], bool(own["changes"])) for run in runs for own in run.values()]


def test_the_vendors_sdks_read_the_server(clouds):
    trust = {"REQUESTS_CA_BUNDLE": str(clouds.crt), "PYTHONPATH": str(PEERS / "vendors")}
    done = subprocess.run(
        [
            sys.executable,
            "-P",
            REPO / "test/support/clouds_sdks.py",
            clouds.url,
            USER,
            PASSWORD,
            TOKEN,
        ],
        env=os.environ | NO_METADATA | trust,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "gcp": [[n, f"web{n}", "RUNNING", {"role": f"r{n}"}, "10.0.0.1"] for n in (1, 2)],
        "nsx": ["4.2.1", 2, "dmz"],
        "nsx objects": ["db", "web", "edge", "apps"],
        "vrops": "VCF Operations 9.0.0",
        "adapters": [["a-1", "VMWARE"]],
        "collectors": [["1", "UP"]],
    }


def test_all_pages_become_minions_that_answer(estate):
    assert estate.call("site.*", "test.ping") == dict.fromkeys(
        {estate.web, estate.db, *FIXED}, True
    )
    for grain, expected in (
        ("tags:Name:db", [estate.db]),
        ("labels:role:r2", ["site.gcp_instance.shop.2"]),
        ("tags:zone:dmz", ["site.nsx_segment.m1.db", SEGMENT]),
    ):
        assert sorted(estate.call(grain, "test.true", tgt_type="grain")) == expected


def test_aws_modules_act_on_the_identitys_region_or_instance(estate):
    runs = results(estate, REGION, "boto3_sqs.present", "orders")
    assert [result for result, _ in runs] == [None, True, True] and runs[2] == (True, False)
    assert "orders" in str(ask(estate, "site.aws.prod", "boto3_sqs.list", "region=eu-west-1"))
    assert "orders" not in str(ask(estate, "site.aws.prod", "boto3_sqs.list", "region=us-east-2"))
    tags = estate.call("site.aws_instance.*", "boto3_ec2.get_tags")
    assert tags == {estate.web: [{"Name": "web"}], estate.db: [{"Name": "db"}]}


def test_vmwares_modules_run_with_the_identitys_login(estate):
    assert ask(estate, SEGMENT, "vcf_nsx_segment.get")["id"] == "web"
    runs = results(estate, "site.nsx.m1", "vcf_nsx_segment.present", "new")
    assert runs == [(None, False), (True, True), (True, False)]
    assert refresh(estate, "nsx")["added"] == ["site.nsx_segment.m1.new"]
    assert ask(estate, "site.vrops.m2", "vcf_vcfops_collector.list_")["collector"][0]["id"] == "1"
    assert (
        ask(estate, "site.vrops_adapter.m2.a-1", "vcf_vcfops_resource.get")["identifier"] == "a-1"
    )
    assert [one["id"] for one in ask(estate, "site.vmc.acme", "vmc_sddc.list")] == ["s-1", "s-2"]
    assert ask(estate, SDDC, "vmc_networks.get_by_id", "web")["id"] == "web"
    [run] = ask(estate, SDDC, "state.single", "vmc_networks.absent", "web", "test=True").values()
    assert run["result"] is None, run


def test_no_identity_reaches_past_its_own_object(estate):
    for one, call, expected in (
        (estate.web, ["boto3_ec2.run", "ami-1"], "failure_invalid_platform"),
        (estate.web, ["boto3_ec2.terminate", "name=db"], "with name"),
        (estate.web, ["boto3_ec2.get_tags", "instance_id=i-1"], "instance_id"),
        (REGION, ["boto3_sqs.list", "profile=default"], "with profile"),
        (REGION, ["boto3_ec2.create_key", "a", str(estate.root)], "with save_path"),
        (SEGMENT, ["vcf_nsx_segment.get", "segment=db"], "segment"),
        (SEGMENT, ["vcf_nsx_segment.create", "a"], "failure_invalid_platform"),
        (SDDC, ["vmc_sddc.get_by_id", "hostname=127.0.0.2"], "hostname"),
    ):
        answer = estate.call(one, *call, full=True)[one]
        assert answer["retcode"] and expected in answer["ret"], call


def test_no_login_is_seen(estate):
    seen = [estate.call("site.*", name) for name in ("pillar.raw", "grains.items", "config.items")]
    everything = str(seen) + estate.log("site")
    assert [one for one in (PASSWORD, TOKEN, "PRIVATE KEY") if one in everything] == []


@pytest.mark.parametrize(
    ("provider", "words", "throttled", "broken"),
    [
        ("aws", "NextToken", (503, THROTTLED), (403, b"")),
        (
            "gcp",
            "pageToken",
            (403, {"reason": "rateLimitExceeded"}),
            (200, {"unreachables": ["z1"]}),
        ),
        ("nsx", "cursor", (429, {}), (200, {"results": []})),
        ("vrops", "/collectors", (503, {}), (200, {})),
        ("vmc", "/sddcs", (429, {}), (500, {})),
    ],
)
def test_throttling_is_outlasted_and_a_partial_list_removes_nothing(
    estate, clouds, provider, words, throttled, broken
):
    clouds.faults[:] = [(words, *throttled)]
    assert refresh(estate, provider) == {"added": [], "changed": [], "removed": []}
    assert clouds.faults == []
    clouds.faults[:] = [(words, *broken)]
    report = refresh(estate, provider)
    assert (report["removed"], len(report["errors"]), clouds.faults) == ([], 1, [])


def test_instances_come_and_go(estate, clouds):
    new = launch(clouds, "new")
    assert ask(estate, estate.db, "boto3_ec2.terminate") is True
    assert refresh(estate, "aws") == {"added": [new], "changed": [], "removed": [estate.db]}
    clouds.instances[1:] = [instance(3)]
    report = refresh(estate, "gcp")
    assert [report[key][0][-1] for key in ("added", "removed")] == ["3", "2"]


def test_a_certificate_of_another_signer_is_refused(estate, tmp_path):
    give(estate, certificate(tmp_path)[0])
    report = ask(estate, "site", "saltutil.refresh_identities", "confirm=True")
    assert report["removed"] == []
    assert ["certificate verify failed" in why for why in report["errors"].values()] == [True] * 5
