"""The adapters through Salt's loader, and what the deploy asks about inventories."""

import json
from pathlib import Path

import pytest
import salt.config
import salt.loader
import salt.pillar
import salt.utils.minions

from saltern.deploy.checks import exposure
from saltern.pillar import reclass
from saltern.pillar.reclass.master import FAILED
from support import write_tree
from support.pillar import master_options


@pytest.fixture
def master(tmp_path):
    def configure(options):
        return master_options(
            tmp_path,
            file_roots={"base": [str(tmp_path / "inventory")]},
            ext_pillar=[{"reclass": options}],
            master_tops={"reclass": options},
        )

    return configure


def pillar(opts, pillarenv=None):
    return salt.pillar.Pillar(opts, {}, "n", "base", pillarenv=pillarenv).compile_pillar()


def top(opts, **minion):
    return salt.loader.tops(opts)["reclass"](opts={"id": "n", **minion}, grains={})


@pytest.mark.parametrize("options", [None, {}, {"reclass_source_path": "/x", "unknown": 1}])
def test_the_first_file_root_is_the_default(site, master, options):
    site.write(n="{applications: [a], parameters: {k: 1}, environment: lab}")
    assert pillar(master(options))["k"] == 1
    assert top(master(options), saltenv="base") == {"lab": ["a"]}


def test_a_broken_inventory_stops_states(site, master):
    site.write(n="classes: [gone]")
    assert "class 'gone' has no file" in pillar(master({}))["_errors"][0]
    assert top(master({})) == {"base": [FAILED]}
    assert top(master({}), id="stranger") == {}
    for options in ("/srv/reclass", [{"nodes_uri": "nodes"}, {"class_mappings": ["* a"]}]):
        assert "takes a mapping" in pillar(master(options))["_errors"][0]


def test_a_propagated_pillar_can_be_extended_and_overwritten(site, master, tmp_path):
    write_tree(tmp_path / "roots", {"top.sls": "base: {n: [a]}", "a.sls": "{l: [1], m: {old: 1}}"})
    site.write(n="parameters: {l: [2], ~m: {new: 1}}")
    result = pillar(master({"propagate_pillar_data_to_reclass": True}))
    assert (result["l"], result["m"]) == ([1, 2], {"new": 1})


def test_an_inventory_in_a_file_root_is_exposed(site, master, tmp_path):
    def report(opts):
        return " ".join(exposure.exposed(opts, map(Path, reclass.folders(opts))))

    assert str(site.root / "nodes") in report(master(None))
    assert report(master({"inventory_base_uri": str(tmp_path / "apart")})) == ""


def test_branches(master, tmp_path):
    for name, value in (("base", "one"), ("feature/x", "two")):
        node = f"{{applications: [{value}], parameters: {{k: {value}}}}}"
        write_tree(tmp_path / "envs" / name, {"nodes/n.yml": node, "classes/c.yml": ""})
    opts = master({"base_inventory_uri": f"{tmp_path}/envs/__env__"})
    assert [pillar(opts, name)["k"] for name in (None, "feature/x")] == ["one", "two"]
    assert "unknown pillar environment" in pillar(opts, "gone")["_errors"][0]
    assert top(opts) == {"base": ["one"]}
    assert top(opts, pillarenv="feature/x") == {"base": ["two"]}
    assert top(opts, saltenv="feature/x") == {"feature/x": ["two"]}
    assert top(opts, saltenv="../envs/base") == {"base": [FAILED]}
    expected = [f"{tmp_path}/envs/feature/x/{name}" for name in ("nodes", "classes")]
    assert reclass.folders(opts, "feature/x") == expected


def test_the_minion_may_choose_the_environment_only_if_allowed(site, master):
    site.write(n="applications: [a]")
    assert top(master({}), saltenv="lab") == {"base": ["a"]}
    assert top(master({"allow_adapter_env_override": True}), saltenv="lab") == {"lab": ["a"]}


def test_nodegroups_match_their_members_exactly(site, tmp_path):
    odd = ["a,b", "c or *", "d(1)", "not", "wéb"]
    site.write({f"nodes/{name}.yml": "classes: [web]" for name in [*odd, "w.1", "keyless.1"]})
    site.write(
        {"nodes/broken.yml": "classes: [gone]"}, web="classes: [base]", base="", db="", spare=""
    )
    accepted = [*odd, "w.1", "db1", "a", "keylessx1", "a,b\n", "\n", "broken"]
    options = site.options(class_mappings=["db* db"], ignore_node_notfound=True)
    written = {"root_dir": str(tmp_path), "id": "master", "interface": "127.0.0.1"}
    (tmp_path / "master").write_text(json.dumps(written | {"master_tops": {"reclass": options}}))
    opts = salt.config.master_config(str(tmp_path / "master"))
    opts["nodegroups"] = reclass.nodegroups(opts, accepted)
    assert list(opts["nodegroups"]) == ["base", "db", "spare", "web"]
    keys = Path(opts["pki_dir"]) / "minions"

    def members(name):
        checker = salt.utils.minions.CkMinions(opts)
        found = checker.check_minions(name, "nodegroup")
        return sorted(found["minions"]), found["missing"]

    write_tree(keys, dict.fromkeys(accepted, "key"))
    assert members("base") == (sorted([*odd, "w.1"]), [])
    assert members("db") == (["db1"], [])
    assert members("spare") == ([], [])
    write_tree(keys, {"keyless.1": "key"})
    assert "keyless.1" in members("web")[0]


def test_a_master_without_reclass():
    assert reclass.nodegroups({"ext_pillar": [{"stack": "/x"}]}, ["a"]) == {}
    assert reclass.folders({}) == []
