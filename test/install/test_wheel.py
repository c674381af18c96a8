"""The wheel, installed outside the checkout."""

import json
import tempfile

import pytest

from support import write_tree
from support.manual import examples
from support.repository import git

# What a site does not need. Anything else in the repository has to reach it.
FOR_CONTRIBUTORS = (
    *(".ci/", "test/", "examples/", "bin/test"),
    *("Gemfile", "kitchen.yml", "pyproject.toml", "__builtins__.pyi"),
)


@pytest.fixture(params=["by_wheel", "by_git_url"])
def installed(request):
    return request.getfixturevalue(request.param)


def entries(repository):
    """Each file's mode and content."""
    lines = git(repository, "ls-tree", "-r", "HEAD").splitlines()
    return {path: facts for facts, path in (line.split("\t") for line in lines)}


def test_ext_pillar_is_served_with_no_sync(installed, tmp_path):
    config = {
        "id": "web1",
        "root_dir": str(tmp_path),
        "file_client": "local",
        "master": "127.0.0.1",
        "enable_fqdns_grains": False,
        "file_roots": {"base": []},
        "pillar_roots": {"base": []},
        "saltern.references": True,
        "ext_pillar": [{"tower": str(tmp_path / "tower.sls")}],
    }
    files = {
        "minion": json.dumps(config),
        "tower.sls": "base:\n  - web.sls\n",
        "web.sls": "host: {{ minion_id }}\nurl: https://${host}/\n",
    }
    write_tree(tmp_path, files)
    found = installed.run("salt-call -c . -l quiet --out=json pillar.raw", cwd=tmp_path)
    assert json.loads(found)["local"] == {"host": "web1", "url": "https://web1/"}
    assert not list(tmp_path.glob("**/extmods/*/*.py"))


def test_reclass_commands_answer(installed, tmp_path):
    files = {
        "classes/web.yml": "applications: [nginx]\nparameters: {port: 80}\n",
        "nodes/web1.yml": "classes: [web]\nparameters: {listen: '${port}'}\n",
    }
    write_tree(tmp_path, files)
    node = installed.run("reclass -b . -o json --nodeinfo web1", cwd=tmp_path)
    assert json.loads(node)["parameters"]["listen"] == 80
    top = installed.run("reclass-salt -b . -o json --top", cwd=tmp_path)
    assert json.loads(top) == {"base": {"web1": ["nginx"]}}


def test_init_commits_the_release_though_git_knows_no_author(installed, source, tmp_path):
    site = tmp_path / "my site"
    installed.run("saltern init 'my site'", cwd=tmp_path)
    release = {
        path: facts
        for path, facts in entries(source).items()
        if not path.startswith(FOR_CONTRIBUTORS)
    }
    release[".github/workflows/saltern.yml"] = release["config/ci/github.yml"]
    release[".gitlab-ci.yml"] = release["config/ci/gitlab.yml"]
    assert entries(site) == release
    assert git(site, "log", "--format=%an, on %D") == "Saltern, on HEAD -> main"
    assert git(site, "status", "--porcelain") == ""


def test_the_wheel_adds_one_package(by_wheel):
    added = {path.name.partition("-")[0] for path in by_wheel.packages.iterdir()}
    assert added == {"borrowed.pth", "saltern"}
    assert not list(by_wheel.packages.glob("saltern/tree/**/_utils"))


def test_init_leaves_a_folder_with_files_alone(by_wheel, tmp_path):
    write_tree(tmp_path, {"notes": "mine"})
    assert "not an empty folder" in by_wheel.run("saltern init .", cwd=tmp_path, status=2)
    assert [path.name for path in tmp_path.iterdir()] == ["notes"]


def test_init_without_git_leaves_nothing_in_the_way(by_wheel, tmp_path):
    output = by_wheel.run("PATH=${PATH%%:*} saltern init site", cwd=tmp_path, status=2)
    assert "git is not installed" in output
    assert not list(tmp_path.glob("site/*"))


def test_both_ways_install_the_same_files(by_wheel, by_git_url):
    def files(environment):
        found = environment.packages.glob("saltern/**/*")
        return {
            path.relative_to(environment.packages): (path.stat().st_mode, path.read_bytes())
            for path in found
            if path.is_file() and path.suffix != ".pyc"
        }

    assert files(by_wheel) and files(by_wheel) == files(by_git_url)


def test_the_sandbox_serves_a_branch_of_a_new_site(by_wheel, tmp_path):
    [script] = examples("docs/install.md", "Start a site from the wheel")
    site = tmp_path / "site"
    with tempfile.TemporaryDirectory(prefix="box") as folder:
        sandbox = {"SALTERN_SANDBOX": f"{folder}/box"}
        try:
            by_wheel.run(script, cwd=tmp_path, **sandbox)
            write_tree(site, {"states/hello.sls": "# platforms: [any]\nhello: test.nop\n"})
            git(site, "add", "states/hello.sls")
            git(site, "commit", "--message", "Say hello")
            git(site, "push", f"{folder}/box/origin.git", "HEAD:refs/heads/greeting")
            by_wheel.run("saltern sandbox exec salt-run saltern.refresh", cwd=site, **sandbox)
            apply = "saltern sandbox exec salt -t 300 salt state.apply hello saltenv=greeting"
            assert "Succeeded: 1" in by_wheel.run(apply, cwd=site, **sandbox)
        finally:
            by_wheel.run("saltern sandbox down", cwd=tmp_path, **sandbox)
