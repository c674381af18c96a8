"""The manual's provider with two masters over TCP: beside a minion, and under salt-proxy."""

import pytest
import yaml

from support import eventually, write_tree
from support.identities import HubEstate
from support.manual import examples

PAGE = "docs/providers.md"
PARENTS = ["host", "proxy"]
TCP = {"transport": "tcp", "order_masters": True, "syndic_wait": 0}


def reaching(*masters):
    # With the default publish_port, a minion asks each master for its own.
    addresses = [f"127.0.0.1:{estate.port}" for estate in masters]
    return {"transport": "tcp", "master": addresses, "publish_port": 4506}


@pytest.fixture(scope="module")
def masters():
    with HubEstate(PARENTS, **TCP) as first, HubEstate(PARENTS, **TCP) as second:
        modules = {
            "_proxy/folder.py": examples(PAGE, "The contract")[0],
            "_modules/file_identity.py": examples(PAGE, "Functions for identities")[0],
        }
        config = yaml.safe_load(examples(PAGE, "Beside an ordinary minion")[0])
        config["engines"][0]["identities"]["path"] = str(first.root / "files")
        write_tree(first.root / "files", {"One": "1", "two": "22"})
        for estate in (first, second):
            write_tree(estate.states, modules)
        first.start_master()
        second.share_key(first)
        second.start_master()
        first.start_hub("host", proxy=False, options=config | reaching(first, second))
        eventually(lambda: second.status_if_up("host"))
        yield first, second


def test_each_master_has_the_identities(masters):
    for estate in masters:
        assert estate.call("host.*", "file_identity.size") == {
            "host.file.one": 1,
            "host.file.two": 2,
        }


def test_the_minion_keeps_its_machine_and_the_identities_stay_off_it(masters):
    answers = masters[0].call("*", "cmd.run", "echo here")
    assert answers.pop("host") == "here"
    assert ["failure_invalid_platform" in answer for answer in answers.values()] == [True, True]
    run = masters[0].call("host.file.one", "state.single", "test.nop", "a")["host.file.one"]
    assert [state["result"] for state in run.values()] == [True]


def test_a_refresh_reaches_the_hub_of_each_master(masters):
    first, second = masters
    write_tree(first.root / "files", {"three": "333"})
    report = second.call("host", "saltutil.refresh_identities")["host"]
    assert report == {"added": ["host.file.three"], "changed": [], "removed": []}
    for estate in masters:
        assert estate.call("host.file.three", "test.ping") == {"host.file.three": True}


def test_a_proxy_serves_both_masters_and_outlives_one(masters):
    first, second = masters
    first.stop("host")
    block = {"proxytype": "folder", "path": str(first.root / "files")}
    first.start_hub("proxy", proxy=True, options={"proxy": block, **reaching(first, second)})
    eventually(lambda: second.status_if_up("proxy"))
    second.stop("master")
    assert first.call("proxy.file.two", "file_identity.size") == {"proxy.file.two": 2}
    second.start_master()
    eventually(lambda: second.status_if_up("proxy"), seconds=240)
    assert second.call("proxy.file.two", "file_identity.size") == {"proxy.file.two": 2}
