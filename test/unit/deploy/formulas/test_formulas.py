"""Formulas in a commit: as the master serves them, and as a clone adds and reviews them."""

import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

from saltern.common.git import Remote
from saltern.deploy.formulas import submodules
from saltern.errors import SalternError
from support import write_tree
from support.manual import examples
from support.repository import commit_all, git
from support.review import saltern

pytestmark = pytest.mark.one_salt

STATE = "nginx:\n  test.nop:\n    - name: {}\n"
NGINX = {
    "nginx/init.sls": STATE.format("one"),
    "nginx/files/nginx.conf": "",
    "_modules/nginx_sites.py": "def names():\n    return []\n",
    "_modules/__init__.py": "",
    "_returners/nginx_log.py": "",
    "test/salt/pillar/nginx.sls": "password: sample",
    "pillar.example": "",
    "top.sls": "",
    "bin/kitchen": "",
}


@pytest.fixture
def upstream(tmp_path):
    """A formula's repository, with the tag v1 and a later commit."""
    folder = write_tree(tmp_path / "nginx-formula", NGINX)
    (folder / "test/root").symlink_to("..")
    git(folder, "init", "-q", "-b", "master")
    commit_all(folder)
    git(folder, "tag", "v1")
    commit_all(write_tree(folder, {"nginx/init.sls": STATE.format("two")}))
    return folder


def pin(deployment, branch, url, commit):
    author = deployment.author
    author.push(branch, {".gitmodules": f'[submodule "n"]\npath = formulas/nginx\nurl = {url}\n'})
    git(author.folder, "update-index", "--add", "--cacheinfo", f"160000,{commit},formulas/nginx")
    git(author.folder, "commit", "-qm", "Pin")
    git(author.folder, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")


def copy(files, name="f"):
    return {f"formulas/{name}/{path}": content for path, content in files.items()}


def test_each_environment_serves_the_version_that_it_pins(deployment, upstream):
    own = {"states/nginx/files/web1/nginx.conf": ""}
    deployment.author.push("main", own | copy({"ntp/init.sls": "", "ntp/l": Path("init.sls")}))
    pin(deployment, "main", "../nginx-formula", git(upstream, "rev-parse", "v1"))
    pin(deployment, "newer", "../nginx-formula", git(upstream, "rev-parse", "master"))
    report = deployment.refresh()
    assert report["result"] and "refused" not in report, report
    for env, version in ("base", "one"), ("newer", "two"):
        states = deployment.envs / env / ".states"
        assert (states / "nginx/init.sls").read_text() == STATE.format(version)
        for name in "_modules/nginx_sites.py", "_returners/nginx_log.py", "ntp/l":
            assert (states / name).is_file()
        assert {"nginx.conf", "web1"} == {path.name for path in states.glob("nginx/files/*")}
        for name in "test", "bin", "pillar.example", "_modules/__init__.py":
            assert not (states / name).exists()
    assert [*deployment.site.code.glob("*/_modules/nginx_sites.py")]

    # A repair needs no server.
    shutil.rmtree(upstream)
    (deployment.envs / "base/states/nginx/init.sls").unlink()
    assert deployment.refresh()["repaired"]
    assert (deployment.envs / "base/states/nginx/init.sls").exists()


OUT = "the link leads out of"
UNFIT = {
    "ours": (copy({"salt/init.sls": ""}), "f/salt/init.sls: the SLS salt is taken by states/salt/"),
    "spelling": (copy({"salt/minion/init.sls": ""}), "the SLS salt.minion is taken"),
    "twice": (copy({"a.sls": ""}) | copy({"a/init.sls": ""}, "g"), "taken by formulas/f/a.sls"),
    "renderer": (copy({"_renderers/yaml/__init__.py": ""}), "the module _renderers/yaml is taken"),
    "library": (copy({"_utils/saltern/new.py": ""}), "the module _utils/saltern is taken"),
    "hiding": (copy({"_modules/saltern.py": ""}), "it would load as 'saltern'"),
    "posing": (copy({"_pillar/a.py": "__virtualname__ = 'tower'"}), "it would load as 'tower'"),
    "pillar": (copy({"f/p": Path("../../pillar")}), f"formulas/f/f/p: {OUT} the served"),
    "as_shipped": (copy({"f/p": Path("../../../pillar")}), f"formulas/f/f/p: {OUT}"),
    "whole": ({"formulas/f": Path("../pillar")}, "formulas/f: a formula is a folder"),
    "behind": ({"states/f": Path("../pillar")} | copy({"f/a.sls": ""}), "the name f is taken"),
    "linked": ({"_output": Path("pillar")} | copy({"_output/a.py": ""}), "_output is not a folder"),
    "syntax": (copy({"_states/a.py": "def ("}), "formulas/f/_states/a.py:1: Python syntax error"),
    "flat": (copy({"init.sls": ""}), "formulas/f: it is one folder of states"),
    "nothing": (copy({"README": ""}), "formulas/f: the formula has no folder of states"),
}


def test_unfit_formulas_are_refused_by_file(deployment):
    for name, (files, _) in UNFIT.items():
        deployment.author.push(name, files)
    refused = deployment.refresh()["refused"]
    for name, (_, reason) in UNFIT.items():
        assert reason in refused[name]
    assert list(deployment.site.deployed()) == ["base"]


def test_a_formula_that_cannot_be_fetched_is_tried_again(deployment, upstream):
    good, commit = deployment.site.deployed(), git(upstream, "rev-parse", "v1")
    pin(deployment, "unpushed", upstream, "1" * 40)
    pin(deployment, "program", "ext::touch% x", commit)
    pin(deployment, "main", "../later", commit)
    report = deployment.refresh()
    assert not report["result"] and deployment.site.deployed() == good
    assert report["refused"]["base"].startswith("formulas/nginx: cannot fetch")
    assert "has the commit 111111111111" in report["refused"]["unpushed"]
    assert "its URL must be" in report["refused"]["program"]
    upstream.rename(upstream.with_name("later"))
    assert deployment.refresh()["result"]
    assert (deployment.envs / "base/states/nginx/init.sls").exists()


@pytest.mark.parametrize(
    ("origin", "url", "fetched", "has_token"),
    [
        ("https://git.test/a/site.git", "../f.git", "https://git.test/a/f.git", True),
        ("https://u:p@git.test/a", "https://git.test/f", "https://u:p@git.test/f", True),
        ("https://git.test/a", "https://git.test.other.test/f", None, False),
        ("https://git.test/a", "https://git.test@other.test/f", None, False),
        ("https://git.test/a", "https://git.test:8443/f", None, False),
        ("https://git.test/a", "http://git.test/f", None, False),
        ("git@git.test:a/site.git", "../f.git", "git@git.test:a/f.git", False),
        ("file:///git/site", "../f", "file:///git/f", False),
    ],
)
def test_the_token_stays_with_the_sites_server(origin, url, fetched, has_token):
    remote = submodules.remote_for(url, Remote(origin, password="token", private_key="key"))
    assert (remote.url, bool(remote.password)) == (fetched or url, has_token)
    assert remote.private_key == "key"


@pytest.mark.parametrize("url", ["/srv/secrets", "file:///srv/secrets", "srv/secrets", "-u:x"])
@pytest.mark.parametrize("origin", ["https://git.test/a", "git@git.test:a"])
def test_a_remote_site_has_no_local_submodule(origin, url):
    with pytest.raises(SalternError):
        submodules.remote_for(url, Remote(origin))


def test_the_manuals_commands_add_review_and_remove(deployment, upstream, tmp_path):
    site = deployment.author.folder

    def follow(heading):
        """The page's commands. Returns what each of Saltern's printed."""
        printed = []
        for line in examples("docs/formulas.md", heading)[0].splitlines():
            program, *args = shlex.split(re.sub(r"https:\S+", str(upstream), line))
            if program == "git":
                git(site, *args)
            else:
                printed.append(saltern(*(a.replace("v2.8.1", "v1") for a in args), cwd=site))
        return printed

    write_tree(site, {"states/top.sls": "{{ saltenv }}:\n  '*': [nginx]\n"})
    git(site, "add", "states")
    [added] = follow("Formulas")
    assert "serves _modules/nginx_sites.py, _returners/nginx_log.py, nginx\n" in added.stdout
    updated, diff = follow("Try a newer version on a branch")
    assert "Updated from v1 to nginx v1-1-" in updated.stdout
    assert diff.returncode == 1 and "formulas/nginx/nginx/init.sls" in diff.stdout, diff
    assert set(deployment.refresh()["changes"]) == {"base", "newer-nginx"}

    # As in CI, which has not checked out the submodule.
    git(tmp_path, "clone", "-q", deployment.origin, "ci")
    report = json.loads(saltern("check", "--json", cwd=tmp_path / "ci").stdout)
    assert report["errors"] == []
    assert not [each for each in report["warnings"] if "nginx" in str(each)]

    refused = saltern("formula", "add", upstream, "--name", "again", cwd=site)
    assert refused.returncode == 2 and "is taken by formulas/again/" in refused.stderr
    assert git(site, "status", "--porcelain") == ""
    assert saltern("formula", "list", cwd=site).stdout.startswith("nginx v1-1-")
    assert saltern("formula", "remove", "nginx", cwd=site).returncode == 0
    assert git(site, "status", "--porcelain") == "D  .gitmodules\nD  formulas/nginx"
