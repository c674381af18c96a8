import copy
import functools
import getpass

import pytest
import yaml

from saltern.bootstrap import config_check, master_config, settings
from saltern.common import config_files
from saltern.errors import SalternError
from support import REPO, write_tree
from support.manual import examples
from support.repository import git
from support.review import GatedMaster

DEFAULTS = yaml.safe_load((REPO / "states/salt/defaults.yaml").read_text())


@pytest.fixture
def opts(tmp_path):
    write_tree(tmp_path, {"clone/states/top.sls": ""})
    git(tmp_path / "clone", "init", "-q", "-b", "trunk")
    return {
        "id": "m1",
        "conf_file": str(tmp_path / "etc/minion"),
        "file_client": "local",
        "file_roots": {"base": [str(tmp_path / "clone/states")]},
    }


def layered(opts, pillar=None, family="Debian"):
    return settings.layer(DEFAULTS, opts, {"os_family": family}, {"salt": pillar})


def master(opts, **pillar):
    return master_config.derive(layered(opts, {"master": pillar}), opts)


def test_layers_win_in_order(opts):
    opts["saltern.overrides"] = {"minion": {"config": {"b": "machine"}}}
    result = layered(opts, {"minion": {"config": {"a": "pillar", "b": "pillar"}}}, "RedHat")
    assert result["common_package"] == "salt"
    assert result["minion"]["config"] == {
        "pillarenv_from_saltenv": True,
        "a": "pillar",
        "b": "machine",
    }


def test_section_with_every_line_commented_out_changes_nothing(opts):
    assert layered(opts, {"minion": {"config": None}, "master": None}) == layered(opts)


@pytest.mark.parametrize(
    ("pillar", "message"),
    [
        ({"verison": 3008}, "salt:verison is not a setting. Did you mean 'version'?"),
        ({"master": {"worker_threads": 9}}, "options go under salt:master:config"),
        ({"master": {"repo": "git@host:x"}}, "salt:master:repo must be a mapping"),
        ({"packages": "no"}, "salt:packages must be true or false"),
        ({"minion": {"service": {"enabled": None}}}, "enabled must be true or false"),
        ({"version": 3006.10}, "salt:version must be in quotes"),
        ({"master": {"webhook": {"port": "http"}}}, "webhook:port must be a port number"),
        ({"master": {"repo": {"url": ["a"]}}}, "salt:master:repo:url must be text"),
        ({"master": {"repo": {"branches": [{"a": 1}]}}}, "must be text, or a list of texts"),
        ({"master": {"repo": {"branches": [1.10]}}}, "branches must be in quotes"),
        ({"minion": {"config": ["a"]}}, "salt:minion:config must be a mapping"),
    ],
)
def test_misplaced_settings_are_refused(opts, pillar, message):
    with pytest.raises(SalternError, match=message):
        layered(opts, pillar)


@pytest.mark.parametrize("defaults", [None, {}, {"default": None}])
def test_emptied_defaults_are_named(opts, defaults):
    with pytest.raises(SalternError, match=r"defaults\.yaml has lost"):
        settings.layer(defaults, opts, {}, {})


def paths(section, above=()):
    for key, value in section.items():
        yield (*above, key), value
        if isinstance(value, dict) and key != "config":
            yield from paths(value, (*above, key))


def test_each_deleted_or_blank_default_is_named(opts):
    for (*sections, key), usual in paths(DEFAULTS["default"]):
        defaults, name = copy.deepcopy(DEFAULTS), ":".join(["default", *sections, key])
        section = functools.reduce(dict.get, sections, defaults["default"])
        for blank in (None, "") if usual is not None else ():
            section[key] = blank
            with pytest.raises(SalternError, match=f"yaml has no value for {name}: restore"):
                settings.layer(defaults, opts, {}, {})
        del section[key]
        with pytest.raises(SalternError, match=f"yaml has lost {name}: restore"):
            settings.layer(defaults, opts, {}, {})


@pytest.mark.one_salt
def test_check_and_the_gate_see_a_wrong_option_and_a_lost_default(tmp_path):
    defaults = (REPO / "states/salt/defaults.yaml").read_text()
    files = {"pillar/top.sls": "base: {'*': [a]}", "pillar/a.sls": "a: 1"}
    gated = GatedMaster(tmp_path, files | {"states/salt/defaults.yaml": defaults}, {"m1": {}})
    changes = {
        "pillar/a.sls": "salt: {master: {config: {worker_threads: many, ret_port: }}}",
        "states/salt/defaults.yaml": defaults.replace("  user: root\n", ""),
    }
    causes = [
        "states/salt/defaults.yaml has lost default:user: restore it",
        "salt:master:config:ret_port: Salt does not take this NoneType here",
        "salt:master:config:worker_threads: Salt does not take this str here",
    ]
    objection = gated.objection(changes)
    assert [cause for cause in causes if cause not in objection] == []
    write_tree(gated.current, changes)
    assert [error["message"] for error in gated.check()["errors"]] == causes


def test_manual_examples_are_valid_settings(opts):
    for heading in ("Options", "The firewall", "Minions", "A private repository"):
        for example in examples("docs/setup.md", heading):
            if example.startswith("salt:"):
                result = layered(opts, yaml.safe_load(example)["salt"])
                assert result != layered(opts)
                master_config.derive(result, opts)


def test_manual_lists_every_setting():
    def keys(section, path):
        for key, value in section.items():
            is_section = isinstance(value, dict) and value and key != "config"
            yield from keys(value, f"{path}:{key}") if is_section else [f"{path}:{key}"]

    page = (REPO / "docs/settings.md").read_text()
    assert [key for key in keys(DEFAULTS["default"], "salt") if f"`{key}`" not in page] == []


def test_masterless_minion_reads_the_clone(opts, tmp_path):
    config = layered(opts, {"minion": {"masterless": True}})["minion"]["config"]
    assert (config["file_client"], config["master_type"]) == ("local", "disable")
    assert config["pillar_roots"] == {"base": [str(tmp_path / "clone/pillar")]}


def test_remote_is_the_origin(opts, tmp_path):
    git(tmp_path / "clone", "remote", "add", "origin", "git@example.org:salt.git")
    assert master(opts)["config"]["saltern.remote"] == "git@example.org:salt.git"


def test_clone_without_origin_is_the_remote_and_its_base_stays_put(opts, tmp_path):
    config = master(opts)["config"]
    assert config["saltern.remote"] == str(tmp_path / "clone")
    write_tree(tmp_path, {"etc/master.d/master.conf": config_files.render(config)})
    git(tmp_path / "clone", "symbolic-ref", "HEAD", "refs/heads/experiment")
    assert master(opts)["config"]["saltern.base_branch"] == "trunk"


def test_master_runs_as_salt_unless_it_already_runs_as_root(opts, tmp_path):
    assert master(opts)["user"] == "salt"
    write_tree(tmp_path, {"etc/master": "# nothing set\n"})
    assert master(opts)["user"] == "root"


def test_secrets_stay_out_of_the_options(opts):
    result = master(opts, repo={"token": "hunter2"}, webhook={"port": 1, "secret": "hunter2"})
    assert "hunter2" not in str(result)
    assert result["secrets"][result["config"]["saltern.token_file"]] == "salt:master:repo:token"


def test_empty_allow_list_allows_no_side_branch(opts):
    assert master(opts, repo={"branches": []})["config"]["saltern.branches"] == ["base"]


def test_further_roots_come_after_the_branch(opts):
    result = master(opts, config={"file_roots": {"base": ["/srv/formulas"]}})
    assert result["roots"]["file_roots"]["base"] == ["/srv/salt/envs/base/states", "/srv/formulas"]
    assert "file_roots" not in result["config"]


def test_a_branch_has_the_further_roots_of_base(opts):
    roots = {"base": ["/srv/formulas", "/srv/salt/envs/base/vendor"], "__env__": ["/srv/formulas"]}
    inherited = master(opts, config={"file_roots": roots})["roots"]["file_roots"]["__env__"]
    assert inherited[1:] == ["/srv/formulas", "/srv/salt/envs/__env__/vendor"]


@pytest.mark.parametrize("tags", [None, [], ["v*"]])
def test_the_setting_for_tags_reaches_the_master(opts, tags):
    assert master(opts, repo={"tags": tags})["config"].get("saltern.tags") == tags


@pytest.mark.parametrize(
    ("daemon", "options", "message"),
    [
        ("master", {"worker_threads": "many"}, "worker_threads: Salt does not take this str"),
        ("master", {"user": "no-such-user"}, "there is no user"),
        ("master", {"ret_port": 70000}, "ret_port: not a port"),
        ("minion", {"transport": "pigeon"}, "transport: use one of"),
    ],
)
def test_config_that_cannot_work_is_not_written(tmp_path, daemon, options, message):
    written = []
    path = tmp_path / f"{daemon}.d/x.conf"
    result = config_check.managed(
        str(path), {"interface": "127.0.0.1"} | options, written.append, test=False
    )
    assert (result["result"], written) == (False, [])
    assert message in result["comment"]


def test_other_file_that_sets_the_roots_is_named(tmp_path):
    options = {"user": getpass.getuser()}
    files = {
        "master.d/master.conf": config_files.render(options),
        "master.d/old.conf": b"\xef\xbb\xbffile_roots:\r\n  base: [/srv/salt]",
    }
    path = write_tree(tmp_path, files) / "master.d/master.conf"
    result = config_check.managed(str(path), options, lambda _: {"changes": {}}, test=False)
    assert [warning.split()[:3] for warning in result["warnings"]] == [
        [str(tmp_path / "master.d/old.conf"), "sets", "file_roots"]
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"a: 1\nb:\n\tc: hunter2\n", ":3: not valid YAML"),
        (b"hunter2: 1\nhunter2: 2\n", ":2: not valid YAML"),
        (b"master=hunter2\n", ": not a mapping of options"),
        ("a: hunter2\n".encode("utf-16"), ": not UTF-8 text"),
    ],
)
def test_no_restart_is_caused_while_another_file_does_not_parse(tmp_path, content, cause):
    def manage(options, write):
        return config_check.managed(str(tmp_path / "minion.d/own.conf"), options, write, test=False)

    files = {"minion.d/own.conf": "a: 1", "minion.d/old.conf": content, "minion": "# Empty"}
    write_tree(tmp_path, files | {"minion.d/_schedule.conf": "{"})
    fault = f"{tmp_path}/minion.d/old.conf{cause}"
    unchanged = manage({"a": 1}, lambda _: {"changes": {}})
    assert unchanged["warnings"] == [f"{fault}. Mend it before a restart"]
    refused = manage({"a": 2}, pytest.fail)
    assert refused["result"] is False
    assert refused["comment"].endswith(f"is mended: {fault}")


def test_trust_is_added_to_the_sites_own_options(opts):
    own = {"peer_run": {"web1": ["manage.up"]}, "engines": [{"mine": {}}]}
    config = master(opts, identity_parents=["vc1"], config=own)["config"]
    assert list(config["peer_run"]) == ["web1", "^vc1$"]
    assert [name for engine in config["engines"] for name in engine] == [
        "mine",
        "saltern_master",
        "identity_keys",
    ]
